//! The deployed state machine on moto's interpreter, which checks paths, payloads and retry settings that the
//! sandbox's ignores. The first run installs moto beside the emulator, in settle's cache.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use settle_e2e::{ActiveRule, Deployment, Effect, Outcome, Rule, Sandbox, Snapshot, repository};

use super::{SERVER, SERVER_CENSUS, assert_says};

#[tokio::test]
async fn a_success_and_a_rollback_run_on_motos_interpreter() {
    let python = python_with_moto();
    let sandbox = Sandbox::private(&["--log-all-calls"]);
    // The emulator must never get these runs.
    ActiveRule::add(&sandbox, Rule::new(Effect::Deny).service("states").action("StartExecution")).await;
    let interpret = async |server: &Deployment, spec: &str| -> Value {
        let run = server.start(&format!("{spec}\noptions: {{settle: 5s}}")).await;
        let input = json!({"deployment": server.name, "run": run["id"], "epoch": 0});
        let mut moto = sandbox.command(&python);
        moto.env("AWS_ENDPOINT_URL", &sandbox.state.emulator).arg(repository("tests/moto/interpret.py"));
        moto.args([sandbox.output("StateMachineArn"), &input.to_string()]);
        Outcome::of(moto, b"").await.succeeds()
    };
    let success = async {
        let server = sandbox.deployment("moto");
        server.rule(Rule::new(Effect::Throttle).action("CreateRole").times(1)).await;
        let execution = interpret(&server, SERVER).await;
        assert_eq!(execution["status"], "SUCCEEDED", "{execution:#}");
        assert_says(&execution, &["Settle.Throttled", "Make: wave", "Commit", "Ready"]);
        server.command("status", &[]).await.succeeds();
        assert_eq!((server.census().await.as_str(), server.locks().await), (SERVER_CENSUS, vec![]));
    };
    let rollback = async {
        let server = sandbox.deployment("moto");
        server.rule(Rule::new(Effect::Deny).action("RunInstances")).await;
        let execution = interpret(&server, SERVER).await;
        assert_eq!([&execution["status"], &execution["error"]], ["FAILED", "Settle.NotApplied"], "{execution:#}");
        assert_says(&execution, &["Settle.Failed", "Make: caught", "Roll back: wave"]);
        assert_eq!(server.command("status", &[]).await.exits(1)["error"]["kind"], "denied");
        server.assert_back_to(&Snapshot::new()).await;
    };
    tokio::join!(success, rollback);
}

fn python_with_moto() -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let environment = cache.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache")).join("settle/moto");
    let (python, installed) = (environment.join("bin/python"), environment.join("requirements.txt"));
    let requirements = repository("tests/moto/requirements.txt");
    fs::create_dir_all(&environment).unwrap();
    let turn = File::create(environment.with_extension("lock")).unwrap();
    turn.lock().unwrap();
    if !python.exists() || fs::read(&installed).ok() != fs::read(&requirements).ok() {
        let system = std::env::var_os("SETTLE_PYTHON").unwrap_or("python3".into());
        run(Command::new(system).args(["-m", "venv", "--clear"]).arg(&environment));
        let pip = ["-m", "pip", "install", "--no-compile", "--no-input", "--disable-pip-version-check", "-r"];
        run(Command::new(&python).args(pip).arg(&requirements));
        fs::copy(requirements, installed).unwrap();
    }
    python
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
}
