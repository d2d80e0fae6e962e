//! MiniStack as a child process, and the deployment to it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStdin, Command};

use crate::directory::{Directory, EMULATOR_LOG, POLL, tail};
use crate::state::{ACCOUNT, STACK, Settings, aws_environment};

const TEMPLATE: &str = include_str!("../../../infra/template.yaml");
const MEMBER_TEMPLATE: &str = include_str!("../../../infra/member.yaml");
const STATE_MACHINE: &str = include_str!("../../../infra/state-machine.asl.json");
const SCRIPTS: [(&str, &str); 7] = [
    ("launch.py", include_str!("../python/launch.py")),
    ("gaps.py", include_str!("../python/gaps.py")),
    ("launch_templates.py", include_str!("../python/launch_templates.py")),
    ("groups.py", include_str!("../python/groups.py")),
    ("services.py", include_str!("../python/services.py")),
    ("scheduler.py", include_str!("../python/scheduler.py")),
    ("deploy.py", include_str!("../python/deploy.py")),
];
/// Below the ports that the kernel gives to outgoing connections, so that a free one stays free while Python starts.
const PORTS: Range<u16> = 20_000..32_000;
const START_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Emulator {
    pub address: String,
    port: u16,
    scratch: PathBuf,
    log: PathBuf,
    child: Child,
    group: Pid,
    /// The launcher ends its process group when this closes.
    _stdin: Option<ChildStdin>,
}

pub fn choose_port(wanted: Option<u16>) -> Result<u16> {
    let probe = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map(|_| port);
    match wanted {
        Some(port) => probe(port).map_err(|error| {
            anyhow!(
                "cannot listen on port {port}: {error}. Choose another with --port, or leave it out to get a free one"
            )
        }),
        None => (0..100).find_map(|_| probe(rand::random_range(PORTS)).ok()).context("found no free port on loopback"),
    }
}

impl Emulator {
    pub fn start(directory: &Directory, settings: &Settings, port: u16, proxy: &str) -> Result<Self> {
        let address = format!("http://127.0.0.1:{port}");
        let scratch = directory.scratch();
        for (name, source) in SCRIPTS {
            fs::write(scratch.join(name), source)?;
        }
        let log = directory.file(EMULATOR_LOG);
        let output = File::create(&log)?;
        let mut child = python(settings, &scratch, "launch.py", &address)
            .envs(emulator_environment(port, &scratch))
            .envs(routes(settings, proxy))
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot run {:?}", settings.python))?;
        let group = Pid::from_raw(child.id().context("the emulator ended at once")?.try_into()?);
        Ok(Self { address, port, scratch, log, group, _stdin: child.stdin.take(), child })
    }

    pub async fn wait_until_listening(&mut self) -> Result<()> {
        let address = (Ipv4Addr::LOCALHOST, self.port);
        let listening = async {
            while TcpStream::connect(address).await.is_err() {
                tokio::time::sleep(POLL).await;
            }
        };
        tokio::select! {
            outcome = tokio::time::timeout(START_TIMEOUT, listening) => outcome.context("the emulator does not answer"),
            error = self.wait_for_exit() => Err(error),
        }
    }

    /// Returns the stack's outputs.
    pub async fn deploy(
        &self,
        settings: &Settings,
        executables: &BTreeMap<String, PathBuf>,
    ) -> Result<BTreeMap<String, String>> {
        let job = json!({
            "stack": STACK,
            "template": TEMPLATE,
            "definition": STATE_MACHINE,
            "functions": executables,
            "parameters": settings.parameters,
            "memberTemplate": MEMBER_TEMPLATE,
            "members": settings.members,
        });
        let mut deployer = python(settings, &self.scratch, "deploy.py", &self.address);
        let mut deployer = deployer.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        let input = deployer.stdin.as_mut().context("no input pipe")?;
        // If the script fails before it reads, its own message below says more than a broken pipe would.
        let _ = input.write_all(job.to_string().as_bytes()).await;
        let output = deployer.wait_with_output().await?;
        ensure!(output.status.success(), "cannot deploy settle: {}", tail(&String::from_utf8_lossy(&output.stderr)));
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    /// The emulator should never end by itself, so the result is an error with the end of its log.
    pub async fn wait_for_exit(&mut self) -> anyhow::Error {
        let status = self.child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
        anyhow!("the emulator ended ({status})\n{}", tail(&fs::read_to_string(&self.log).unwrap_or_default()))
    }

    /// Ends the emulator and its functions. They keep no state on disk, so they are killed outright.
    pub async fn stop(mut self) {
        // Both fail only when the processes have ended already.
        let _ = killpg(self.group, Signal::SIGKILL);
        let _ = self.child.wait().await;
    }
}

/// Functions inherit the emulator's environment, so it starts clean: no real credential or profile can reach them.
fn python(settings: &Settings, scratch: &Path, script: &str, endpoint: &str) -> Command {
    let mut command = Command::new(&settings.python);
    command.arg(script).current_dir(scratch).stdin(Stdio::piped()).env_clear().envs(aws_environment(endpoint));
    command.envs([("HOME", scratch), ("TMPDIR", scratch)]).env("PYTHONUTF8", "1");
    command.envs(["PATH", "LD_LIBRARY_PATH"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

fn emulator_environment(port: u16, scratch: &Path) -> [(&'static str, String); 10] {
    [
        ("BIND_HOST", "127.0.0.1".into()),
        ("GATEWAY_PORT", port.to_string()),
        ("SFTP_ENABLED", "0".into()),
        ("IOT_MTLS_ENABLED", "0".into()),
        ("LOG_LEVEL", "WARNING".into()),
        ("MINISTACK_ACCOUNT_ID", ACCOUNT.into()),
        ("MINISTACK_AUTOCREATE_AWS_MANAGED", "1".into()),
        // It reaps containers if it finds Docker.
        ("DOCKER_HOST", format!("unix://{}/no-docker", scratch.display())),
        // An idle function process costs the emulator some polling.
        ("LAMBDA_WARM_TTL_SECONDS", "60".into()),
        // The emulator takes the replies of custom resources over plain HTTP.
        ("SETTLE_EXTRA_REPLY_ORIGINS", "http://localhost:*,http://127.0.0.1:*".into()),
    ]
}

/// Where the functions send each service's calls, if not straight to the emulator.
fn routes(settings: &Settings, proxy: &str) -> Vec<(String, String)> {
    let variable = |service: &str| format!("AWS_ENDPOINT_URL_{service}");
    let mut routes = Vec::new();
    for service in ["IAM", "EC2", "LAMBDA", "S3", "ECS", "AUTO_SCALING", "SQS", "SNS", "KMS", "STS"] {
        routes.push((variable(service), settings.via.as_deref().unwrap_or(proxy).to_owned()));
    }
    if settings.log_all_calls {
        for service in ["DYNAMODB", "SFN", "EVENTBRIDGE", "CLOUDWATCH", "CLOUDWATCH_LOGS"] {
            routes.push((variable(service), proxy.to_owned()));
        }
    }
    routes
}
