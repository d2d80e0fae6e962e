//! The deployed state machine on moto's interpreter, which checks paths, payloads and retry settings that the
//! sandbox's ignores.

use serde_json::{Value, json};
use settle_e2e::{ActiveRule, Deployment, Effect, Outcome, Rule, Sandbox, Snapshot, python_with_moto, repository};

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
        server.rule(Rule::new(Effect::Throttle).action("AddRoleToInstanceProfile").times(1)).await;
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
