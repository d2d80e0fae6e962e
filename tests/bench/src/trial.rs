//! One command, timed against the proxy's log.

use std::{
    pin::pin,
    process::Stdio,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use settle_e2e::{Call, Deployment, Sandbox, is_own_machinery, settle_binary};
use tokio::{process::Command, time::timeout};

/// A command that still runs after this long is interrupted.
pub const CAP: Duration = Duration::from_secs(360);
/// How the proxy's log starts the name of each of our functions.
pub const FUNCTIONS: &str = "settle-fn-";

pub struct Trial {
    started_ms: u64,
    ended_ms: u64,
    /// `None` when it met the [`CAP`].
    pub code: Option<i32>,
    pub output: String,
    pub calls: Vec<Call>,
}

impl Trial {
    /// `settle apply`. Its calls are all that the functions made meanwhile, since a few mention no name.
    pub async fn settle(deployment: &Deployment, spec: &Value) -> Self {
        Self::settle_with(deployment, &["apply", "--yes"], spec).await
    }

    pub async fn settle_with(deployment: &Deployment, arguments: &[&str], spec: &Value) -> Self {
        let file = deployment.sandbox.state.dir.join(format!("{}.json", deployment.name));
        std::fs::write(&file, deployment.spec(&spec.to_string())).expect("a spec file");
        let mut command = deployment.sandbox.command(settle_binary());
        command.arg("--json").args(arguments).arg(file);
        Self::of(deployment, command, FUNCTIONS).await
    }

    /// Keeps the calls whose caller starts with `caller`.
    pub async fn of(deployment: &Deployment, mut command: Command, caller: &str) -> Self {
        let started_ms = now_ms();
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let child = child.expect("a command that can be run");
        let (id, mut ending) = (child.id().expect("a process id"), pin!(child.wait_with_output()));
        let output = timeout(CAP, &mut ending).await.ok().map(|output| output.expect("the command's output"));
        let trial = Self::until_now(&deployment.sandbox, started_ms, caller).await;
        if output.is_none() {
            // A Terraform that is killed outright leaves its provider running.
            kill(Pid::from_raw(id as i32), Signal::SIGINT).expect("a process to interrupt");
            let _ = timeout(Duration::from_secs(30), ending).await;
        }
        let code = output.as_ref().map(|output| output.status.code().unwrap_or(-1));
        let output = output.map(|output| [output.stdout, output.stderr].concat()).unwrap_or_default();
        Self { code, output: String::from_utf8_lossy(&output).into(), ..trial }
    }

    /// The time and the calls since `started_ms`, with no command's result.
    pub async fn until_now(sandbox: &Sandbox, started_ms: u64, caller: &str) -> Self {
        let ended_ms = now_ms();
        let mut calls = sandbox.proxy.calls("", 0).await.expect("the call log");
        calls
            .retain(|call| call.started_ms >= started_ms && call.caller.starts_with(caller) && !is_own_machinery(call));
        Self { started_ms, ended_ms, code: None, output: String::new(), calls }
    }

    /// A time means nothing if the work was not done.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.output);
        self
    }

    pub fn whole_seconds(&self) -> f64 {
        seconds(self.started_ms, self.ended_ms)
    }

    /// From the first write, or else from the start, until the command returned.
    pub fn seconds(&self) -> f64 {
        seconds(self.origin_ms(), self.ended_ms)
    }

    pub fn seconds_to_last_launch(&self) -> f64 {
        let launches = self.calls.iter().filter(|call| call.action == "RunInstances" && call.succeeded());
        seconds(self.origin_ms(), launches.map(|call| call.ended_ms).max().expect("a launch"))
    }

    /// From the first call that a rule of the proxy caught.
    pub fn seconds_after_fault(&self) -> Option<f64> {
        let first = self.calls.iter().filter(|call| call.rule.is_some()).map(|call| call.started_ms).min()?;
        Some(seconds(first, self.ended_ms))
    }

    pub fn iam_and_ec2_calls(&self) -> usize {
        self.calls.iter().filter(|call| ["iam", "ec2"].contains(&&*call.service)).count()
    }

    pub fn writes(&self) -> usize {
        self.calls.iter().filter(|call| call.write).count()
    }

    pub fn conflicts(&self) -> usize {
        self.calls.iter().filter(|call| call.error.as_deref() == Some("ConcurrentModification")).count()
    }

    fn origin_ms(&self) -> u64 {
        self.calls.iter().filter(|call| call.write).map(|call| call.started_ms).min().unwrap_or(self.started_ms)
    }
}

pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

fn seconds(from_ms: u64, to_ms: u64) -> f64 {
    to_ms.saturating_sub(from_ms) as f64 / 1000.0
}
