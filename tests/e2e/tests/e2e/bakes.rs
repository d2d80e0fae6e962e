//! A bake and a retirement by time, through the deployed functions and the emulator's CloudWatch.

use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{Deployment, READ_POLICY, Sandbox, eventually};

use crate::{
    doors::support::{Resource, call, colours, invoke, role_spec},
    faults::assert_says,
};

async fn cloudwatch(sandbox: &Sandbox, action: &str, body: Value) {
    sandbox.call_json("monitoring", &format!("GraniteServiceVersion20100801.{action}"), body).await;
}

/// The alarm has the deployment's name.
async fn create_alarm(app: &Deployment) {
    let alarm = json!({
        "AlarmName": app.name, "Namespace": "shop", "MetricName": "errors", "Statistic": "Sum", "Period": 60,
        "EvaluationPeriods": 1, "Threshold": 1, "ComparisonOperator": "GreaterThanThreshold",
    });
    cloudwatch(&app.sandbox, "PutMetricAlarm", alarm).await;
}

async fn set_alarm(app: &Deployment, state: &str) {
    cloudwatch(
        &app.sandbox,
        "SetAlarmState",
        json!({"AlarmName": app.name, "StateValue": state, "StateReason": "5 errors"}),
    )
    .await;
}

/// Applies a role with an inline policy, and gives the spec that takes that away.
async fn taking_away(app: &Deployment, time: &str) -> String {
    let mut spec = role_spec(app, "blue");
    spec["roles"]["app"]["inlinePolicies"] = json!({"queues": READ_POLICY});
    app.apply(&spec.to_string()).await.succeeds();
    let mut spec = role_spec(app, "blue");
    spec["options"]["bake"] = json!({"time": time, "alarms": [app.name]});
    spec.to_string()
}

async fn start_baking(app: &Deployment, spec: &str) {
    app.start(spec).await;
    eventually("the run bakes", async || {
        let run = app.command("status", &[]).await.succeeds();
        run["steps"]
            .as_array()?
            .iter()
            .any(|step| step["resource"] == "options.bake" && step["status"] == "waiting")
            .then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_alarm_refuses_a_plan_or_ends_a_bake_and_a_quiet_bake_commits() {
    let app = Deployment::new("bake");
    let spec = taking_away(&app, "59s").await;
    let before = app.snapshot().await;
    assert_says(&app.plan(&spec).await.exits(2)["error"], &["does not exist"]);
    create_alarm(&app).await;
    set_alarm(&app, "ALARM").await;
    assert_says(&app.plan(&spec).await.exits(2)["error"], &["is firing already: 5 errors"]);
    set_alarm(&app, "OK").await;

    start_baking(&app, &spec).await;
    assert_ne!(app.snapshot().await, before);
    set_alarm(&app, "ALARM").await;
    set_alarm(&app, "OK").await;
    let run = app.finish().await.exits(1);
    assert_eq!(run["error"]["kind"], "alarm");
    assert_says(&run["error"]["message"], &[&app.name]);
    assert_eq!(app.snapshot().await, before);

    let run = app.apply(&spec.replace("59s", "2s")).await.succeeds();
    assert_says(&run["steps"], &["bake for 2 s"]);
    assert_ne!(app.snapshot().await, before);
}

#[tokio::test]
async fn a_long_bake_on_a_composite_alarm_can_be_cancelled_or_skipped() {
    let app = Deployment::new("long-bake");
    let spec = taking_away(&app, "1h").await;
    let part = app.child("part");
    create_alarm(&part).await;
    let composite = json!({"AlarmName": app.name, "AlarmRule": format!("ALARM({})", part.name)});
    cloudwatch(&app.sandbox, "PutCompositeAlarm", composite).await;
    let before = app.snapshot().await;

    start_baking(&app, &spec).await;
    assert_eq!(app.command("cancel", &[]).await.succeeds()["status"], "cancelled");
    assert_eq!(app.snapshot().await, before);

    app.apply_with(&spec, &["--skip-bake"]).await.succeeds();
    assert_ne!(app.snapshot().await, before);
}

#[tokio::test]
async fn the_reaper_retires_what_has_been_kept_long_enough() {
    let app = Sandbox::private(&[]).deployment("by-time");
    let apply = async |colour, time: &str| {
        let mut spec = role_spec(&app, colour);
        spec["options"]["retire"] = time.into();
        app.apply(&spec.to_string()).await.succeeds();
    };
    apply("blue", "1h").await;
    apply("green", "1h").await;
    let mut status = app.sandbox.command(settle_e2e::settle_binary());
    status.args(["status", &app.name]);
    assert!(settle_e2e::Outcome::of(status, b"").await.stdout.contains("kept until 2"));
    assert_eq!(colours(&app).await, ["blue", "green"]);

    apply("green", "1s").await;
    eventually("the old role is gone", async || {
        invoke(&app.sandbox, "reaper", &json!({"schedule": "sweep"})).await.unwrap();
        (colours(&app).await == ["green"]).then_some(())
    })
    .await;
    let run = app.finish().await.succeeds();
    assert_eq!([&run["action"], &run["door"]], ["retire", "reaper"]);
}

#[tokio::test]
async fn a_stack_bakes_and_its_cleanup_leaves_what_is_kept_for_a_time() {
    let app = Deployment::new("stack-kept");
    let spec = |colour| {
        let mut spec = role_spec(&app, colour);
        spec["options"]["retire"] = "1h".into();
        spec["options"]["bake"] = json!({"time": "1s"});
        spec
    };
    let resource = Resource::new(&app).await;
    let made = resource.create(&spec("blue")).succeeds().await;
    resource.update(&made, &spec("green")).succeeds().await;
    assert_says(&app.finish().await.succeeds()["steps"], &["bake for 1 s"]);

    resource.delete(&made, &spec("blue")).succeeds().await;

    assert_eq!(app.finish().await.succeeds()["action"], "retire");
    assert_eq!(colours(&app).await, ["blue", "green"]);
    assert!(call(&app, Method::GET, "").await.is(200)["kept"][0]["until"].is_string());
    assert_says(&app.sandbox.settle(&["plan", "--retire", &app.name], "").await.succeeds()["steps"], &["delete role"]);
}
