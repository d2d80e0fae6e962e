//! Executions that are stopped, die, never start or come back from the dead.

use serde_json::{Value, json};
use settle_e2e::{ActiveRule, Deployment, Effect, Rule, Sandbox, Snapshot, eventually, quick};

use super::{ROLE, SERVER, assert_says, stall};

#[tokio::test]
async fn the_status_event_alone_gets_a_stopped_execution_rolled_back_or_finished() {
    let sandbox = Sandbox::private(&[]);
    sandbox.backstage().disable_rule("on-sweep").await;
    tokio::join!(stop_before_the_commit(&sandbox, false), stop_after_the_commit(&sandbox, false));
}

#[tokio::test]
async fn the_sweep_alone_gets_a_stopped_execution_rolled_back_or_finished() {
    let sandbox = Sandbox::private(&[]);
    sandbox.backstage().disable_rule("on-sweep").await;
    sandbox.backstage().disable_rule("on-execution-closed").await;
    stop_before_the_commit(&sandbox, true).await;
    stop_after_the_commit(&sandbox, true).await;
}

async fn stop_before_the_commit(sandbox: &Sandbox, by_sweep: bool) {
    let server = sandbox.deployment("stopped");
    let addition = stall(&server, "AddRoleToInstanceProfile").await;
    let run = server.start(&quick(SERVER)).await;
    addition.wait_until_fired().await;
    assert_eq!(server.census().await, "1 profile, 1 role");

    stop_and_reap(&server, &run, by_sweep).await;

    let run = server.finish().await.exits(1);
    assert_eq!(run["status"], "cancelled");
    assert_says(&run["error"], &["execution was stopped"]);
    server.assert_back_to(&Snapshot::new()).await;
}

async fn stop_after_the_commit(sandbox: &Sandbox, by_sweep: bool) {
    let shop = sandbox.deployment("stopped");
    shop.apply(&quick(ROLE)).await.succeeds();
    let deletion = stall(&shop, "DeleteRole").await;
    let run = shop.start(&quick(&ROLE.replace("app", "next"))).await;
    deletion.wait_until_fired().await;

    stop_and_reap(&shop, &run, by_sweep).await;
    deletion.release().await;

    let run = shop.finish().await.succeeds();
    let kept = format!("role/{}", run["outputs"]["roles"]["next"]["name"].as_str().unwrap());
    assert_eq!(Vec::from_iter(shop.snapshot().await.into_keys()), [kept]);
    assert_eq!(shop.locks().await, [""; 0]);
}

async fn stop_and_reap(deployment: &Deployment, run: &Value, by_sweep: bool) {
    let backstage = deployment.sandbox.backstage();
    let (first, second) = (backstage.execution_arn(run, 0), backstage.execution_arn(run, 1));
    deployment.direct().sfn.stop_execution().execution_arn(first).send().await.unwrap();
    if by_sweep {
        assert_eq!(deployment.command("status", &[]).await.json["status"], "running");
        assert_eq!(backstage.execution_status(&second).await, None);
        sweep(&deployment.sandbox).await;
    }
    eventually("the run has a new execution", async || backstage.execution_status(&second).await).await;
}

/// Only for a private sandbox: in the shared one it would meet what other tests leave, and fail on that.
async fn sweep(sandbox: &Sandbox) {
    sandbox.backstage().invoke("reaper", json!({"schedule": "sweep"})).await.unwrap();
}

#[tokio::test]
async fn an_execution_that_fails_is_rolled_back_by_a_new_one() {
    let server = Sandbox::private(&["--log-all-calls"]).deployment("died");
    let backstage = server.sandbox.backstage();
    backstage.disable_rule("on-sweep").await;
    backstage.disable_rule("on-execution-closed").await;
    let addition = stall(&server, "AddRoleToInstanceProfile").await;
    let first = backstage.execution_arn(&server.start(&quick(SERVER)).await, 0);
    addition.wait_until_fired().await;
    // Without the table, `advance` fails until the state machine's retries are spent.
    let outage = Rule::new(Effect::Deny).service("dynamodb").caller("settle-fn-advance");
    let outage = ActiveRule::add(&server.sandbox, outage).await;
    eventually("the execution fails", async || backstage.execution_status(&first).await.filter(|now| now == "FAILED"))
        .await;
    outage.release().await;

    sweep(&server.sandbox).await;

    let run = server.finish().await.exits(1);
    assert_eq!([&run["status"], &run["error"]["kind"]], ["failed", "internal"]);
    server.assert_back_to(&Snapshot::new()).await;
}

#[tokio::test]
async fn a_request_that_was_recorded_but_never_started_is_started_by_the_sweep() {
    let shop = Sandbox::private(&["--log-all-calls"]).deployment("unstarted");
    let backstage = shop.sandbox.backstage();
    let outage = shop.rule(Rule::new(Effect::Drop).service("states").action("StartExecution")).await;
    let run = shop.start(&quick(ROLE)).await;
    assert!(outage.fired().await > 0);
    assert_eq!(run["status"], "queued");
    assert_eq!(backstage.execution_status(&backstage.execution_arn(&run, 0)).await, None);
    assert!(!shop.locks().await.is_empty());
    outage.release().await;

    sweep(&shop.sandbox).await;

    shop.finish().await.succeeds();
    assert_eq!((shop.census().await.as_str(), shop.locks().await), ("1 role", vec![]));
}

#[tokio::test]
async fn a_role_that_turns_up_after_its_rollback_is_found_by_its_tombstone_and_deleted() {
    let shop = Sandbox::private(&[]).deployment("tombstone");
    let creation = shop.rule(Rule::new(Effect::Hold).action("CreateRole")).await;
    let run = shop.start(&quick(ROLE)).await;
    creation.wait_until_fired().await;
    assert_eq!(shop.command("cancel", &[]).await.succeeds()["status"], "cancelled");
    creation.release().await;
    eventually("the role turns up", async || shop.calls_to("CreateRole").await.pop().filter(|call| call.succeeded()))
        .await;

    let tombstone = format!("{}#tombstone", run["id"].as_str().unwrap());
    assert_eq!(shop.sandbox.backstage().backdate("reminders", &tombstone, "due").await, 1);
    sweep(&shop.sandbox).await;

    let run = shop.finish().await.succeeds();
    assert_eq!(run["door"], "reaper");
    shop.assert_back_to(&Snapshot::new()).await;
}

#[tokio::test]
async fn a_stale_execution_and_its_functions_can_write_nothing() {
    let shop = Deployment::new("stale");
    let backstage = shop.sandbox.backstage();
    shop.apply(&quick(ROLE)).await.succeeds();
    let deletion = stall(&shop, "DeleteRole").await;
    let run = shop.start(&quick(&ROLE.replace("app", "next"))).await;
    deletion.wait_until_fired().await;
    stop_and_reap(&shop, &run, false).await;
    let stale = json!({"deployment": shop.name, "run": run["id"], "epoch": 0});

    // The emulator cannot redrive, so the first execution's input is run again under another name.
    let start = shop.direct().sfn.start_execution().state_machine_arn(shop.sandbox.output("StateMachineArn"));
    let ghost = start.name(shop.name_for("ghost")).input(stale.to_string()).send().await.unwrap().execution_arn;
    eventually("it ends", async || backstage.execution_status(&ghost).await.filter(|now| now == "SUCCEEDED")).await;
    let history = shop.direct().sfn.get_execution_history().execution_arn(&ghost).send().await.unwrap();
    let states: Vec<_> = history.events().iter().filter_map(|event| event.state_entered_event_details()).collect();
    assert_eq!(
        Vec::from_iter(states.iter().map(|state| state.name())),
        ["Start", "Claim", "Enter phase", "Handed over"]
    );

    // A redrive resumes in mid-wave, or at the finish.
    let steps = shop.command("status", &[]).await.json["steps"].clone();
    let step = steps.as_array().unwrap().iter().position(|step| step["action"] == "delete").unwrap();
    let work = json!({"operation": "delete-role", "steps": [step], "undo": false, "linger": false});
    for (function, event) in [("delete-role", json!({"execution": stale, "work": work})), ("finish", stale.clone())] {
        assert_says(&backstage.invoke(function, event).await.unwrap_err(), &["Settle.Fenced", "the run has moved on"]);
    }
    deletion.release().await;
    shop.finish().await.succeeds();
    assert_eq!(shop.census().await, "1 role");
}
