//! Starting sandboxes, and what concerns a whole one.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use settle_proxy::Control;
use settle_sandbox::{DUMMY_KEY, REGION, State};
use tokio::process::Command;

use crate::{Aws, Deployment, Outcome, unique};

const LOG_ALL_CALLS: &str = "--log-all-calls";
const KEEP_LOGS: Duration = Duration::from_secs(3600);

/// A running sandbox. Its clients belong to the runtime of one test, so each test gets a handle of its own.
#[derive(Debug, Clone)]
pub struct Sandbox {
    pub state: State,
    /// Straight to the emulator: the account as it is, with no faults, checks or log.
    pub direct: Aws,
    /// Through the fault proxy, as the functions call.
    pub proxied: Aws,
    /// The proxy's settings, rules and log, for all deployments at once.
    pub proxy: Control,
    /// Whether the test asked for DynamoDB's calls and the like. A recording must not change what a test sees.
    pub(crate) shows_all_calls: bool,
    /// The access key and the region of its clients.
    scope: (String, String),
    http: reqwest::Client,
    stopper: Option<Arc<Stopper>>,
}

impl Sandbox {
    /// The calm sandbox that all tests of this process share.
    pub fn shared() -> Self {
        static SHARED: OnceLock<Result<State, String>> = OnceLock::new();
        let state = SHARED.get_or_init(|| match std::env::var_os("SETTLE_E2E_SANDBOX") {
            Some(dir) => State::of(Path::new(&dir)).map_err(|error| error.to_string()),
            None => start(&["--faults", "calm"]),
        });
        Self::connect(state.clone().unwrap_or_else(|error| panic!("{error}")))
    }

    /// A sandbox for one test, stopped when its last handle goes. `flags` are those of `settle sandbox up`, such as
    /// `["--faults", "hostile", "--seed", "7"]` or `["--parameter", "Paused=true"]`. Without `--faults` it is calm.
    pub fn private(flags: &[&str]) -> Self {
        let calm: &[&str] = if flags.contains(&"--faults") { &[] } else { &["--faults", "calm"] };
        let state = start(&[flags, calm].concat()).unwrap_or_else(|error| panic!("{error}"));
        let stopper = Some(Arc::new(Stopper(state.dir.clone())));
        Self { stopper, shows_all_calls: flags.contains(&LOG_ALL_CALLS), ..Self::connect(state) }
    }

    fn connect(state: State) -> Self {
        Self {
            direct: Aws::at(&state.emulator),
            proxied: Aws::at(&state.proxy),
            proxy: Control::new(&state.proxy).expect("an HTTP client"),
            http: reqwest::Client::builder()
                .no_proxy()
                .pool_idle_timeout(Duration::from_secs(20))
                .build()
                .expect("an HTTP client"),
            shows_all_calls: false,
            scope: (DUMMY_KEY.into(), REGION.into()),
            stopper: None,
            state,
        }
    }

    /// The same sandbox, whose clients, and so whose snapshots and existing things, are in another account and region.
    pub fn in_scope(&self, account: &str, region: &str) -> Self {
        let [direct, proxied] = [&self.state.emulator, &self.state.proxy].map(|at| Aws::in_scope(at, account, region));
        Self { direct, proxied, scope: (account.into(), region.into()), ..self.clone() }
    }

    /// A fresh name in this sandbox.
    pub fn deployment(&self, label: &str) -> Deployment {
        Deployment::named(self.clone(), unique(label))
    }

    /// A name as it is given, for files that must be applied unchanged.
    pub fn deployment_named(&self, name: &str) -> Deployment {
        assert!(self.stopper.is_some(), "a fixed name would collide with other tests: use Sandbox::private");
        Deployment::named(self.clone(), name.to_owned())
    }

    /// An output of the installation's stack, such as `TableName` or `StateMachineArn`.
    pub fn output(&self, name: &str) -> &str {
        self.state.outputs.get(name).unwrap_or_else(|| panic!("the stack has no output {name}"))
    }

    /// Runs `settle --json ARGS` with `input` on its standard input.
    pub async fn settle(&self, args: &[&str], input: &str) -> Outcome {
        let mut command = self.command(settle_binary());
        command.arg("--json").args(args);
        Outcome::of(command, input.as_bytes()).await
    }

    /// Any program, with the sandbox's environment and nothing of the user's but `PATH`.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.state.environment()).env("HOME", &self.state.dir).kill_on_drop(true);
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }

    /// A request to the HTTP API, with a `path` such as `/v1/info`.
    pub fn http(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.output("Endpoint")));
        request.header("authorization", authorization(DUMMY_KEY, REGION, "execute-api"))
    }

    /// Calls a JSON service of the emulator that has no client in [`Aws`], such as `("sqs", "AmazonSQS.ReceiveMessage")`.
    pub async fn call_json(&self, service: &str, target: &str, body: Value) -> Value {
        let request = self
            .http
            .post(&self.state.emulator)
            .header("authorization", authorization(&self.scope.0, &self.scope.1, service))
            .header("x-amz-target", target);
        let response = request.header("content-type", "application/x-amz-json-1.1").body(body.to_string()).send().await;
        response.and_then(reqwest::Response::error_for_status).expect(target).json().await.expect(target)
    }

    /// The lines that the functions have logged and that contain `text`.
    pub async fn logs(&self, text: &str) -> Vec<String> {
        let (mut lines, mut query) = (Vec::new(), json!({"logGroupName": self.output("LogGroupName")}));
        loop {
            let page = self.call_json("logs", "Logs_20140328.FilterLogEvents", query.clone()).await;
            let messages =
                page["events"].as_array().into_iter().flatten().filter_map(|event| event["message"].as_str());
            lines.extend(messages.flat_map(str::lines).filter(|line| line.contains(text)).map(str::to_owned));
            if page["nextToken"].is_null() {
                return lines;
            }
            query["nextToken"] = page["nextToken"].clone();
        }
    }

    /// Kills this sandbox's processes of a function such as `settle-fn-create-role`, and counts them. Hold one of its
    /// calls first, to catch it in mid-step. Linux only.
    pub fn kill_function(&self, function: &str) -> usize {
        assert!(self.stopper.is_some(), "killing a function would disturb other tests: use Sandbox::private");
        let executable = self.state.functions_dir().join(function).canonicalize().expect("a function's link");
        let processes = fs::read_dir("/proc").expect("a list of processes").flatten();
        let ours =
            processes.filter(|process| fs::read_link(process.path().join("exe")).is_ok_and(|exe| exe == executable));
        let mut killed = 0;
        for id in ours.filter_map(|process| process.file_name().to_str()?.parse().ok()) {
            if kill(Pid::from_raw(id), Signal::SIGKILL).is_ok() {
                killed += 1;
            }
        }
        killed
    }
}

/// The emulator reads the key and the scope, and checks no signature.
fn authorization(key: &str, region: &str, service: &str) -> String {
    format!("AWS4-HMAC-SHA256 Credential={key}/20260101/{region}/{service}/aws4_request, Signature=0")
}

/// The `settle` under test.
pub fn settle_binary() -> PathBuf {
    std::env::var_os("SETTLE_BIN").map_or_else(|| output_dir().join("settle"), PathBuf::from)
}

/// A path in the repository, such as `examples/web-fleet.yaml`.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Test executables lie in its `deps`.
fn output_dir() -> PathBuf {
    let test = std::env::current_exe().expect("the test's own path");
    test.ancestors().nth(2).expect("Cargo's output directory").to_owned()
}

fn start(flags: &[&str]) -> Result<State, String> {
    let recording = std::env::var_os("SETTLE_E2E_RECORDING").map(PathBuf::from);
    let sandboxes = recording.clone().unwrap_or_else(|| output_dir().join("e2e-sandboxes"));
    remove_old_logs(&sandboxes);
    let dir = sandboxes.join(unique(&std::process::id().to_string()));
    let mut up = std::process::Command::new(settle_binary());
    up.args(["sandbox", "up", "--owner", &std::process::id().to_string(), "--dir"]).arg(&dir).args(flags);
    up.args((recording.is_some() && !flags.contains(&LOG_ALL_CALLS)).then_some(LOG_ALL_CALLS));
    let build = "build it with `cargo build --workspace --bins`";
    let output = up.output().map_err(|error| format!("cannot run {:?} ({error}): {build}", settle_binary()))?;
    let state = State::of(&dir).map_err(|_| String::from_utf8_lossy(&output.stderr).into_owned())?;
    fs::write(dir.join("installation.json"), json!(state).to_string()).map_err(|error| error.to_string())?;
    Ok(state)
}

fn remove_old_logs(sandboxes: &Path) {
    for dir in fs::read_dir(sandboxes).into_iter().flatten().flatten() {
        let age = dir.metadata().and_then(|dir| dir.modified()).ok().and_then(|modified| modified.elapsed().ok());
        if age.is_some_and(|age| age > KEEP_LOGS) && State::of(&dir.path()).is_err() {
            // Another test process may be removing it too.
            let _ = fs::remove_dir_all(dir.path());
        }
    }
}

#[derive(Debug)]
struct Stopper(PathBuf);

impl Drop for Stopper {
    fn drop(&mut self) {
        // If this fails, the sandbox still stops with its owner.
        let _ = std::process::Command::new(settle_binary()).args(["sandbox", "down", "--dir"]).arg(&self.0).output();
    }
}
