//! The second week of a deployment, through the command line and the other doors.

use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{Deployment, READ_POLICY, eventually};

use crate::{
    doors::support::{Listener, Resource, Response, colours, put_event, role_spec, route, succeeds, text},
    faults::assert_says,
};

#[tokio::test]
async fn a_key_is_renamed_and_the_earlier_spec_is_shown_compared_and_applied_again() {
    let app = Deployment::new("history");
    let mut spec = role_spec(&app, "blue");
    let first = app.apply(&spec.to_string()).await.succeeds();
    let (id, arn, before) = (text(&first["id"]), &first["outputs"]["roles"]["app"]["arn"], app.snapshot().await);
    spec["roles"] = json!({"api": spec["roles"]["app"]});
    spec["roles"]["api"]["movedFrom"] = "app".into();
    app.forget_calls().await;

    app.apply(&spec.to_string()).await.succeeds();

    assert_eq!(app.writes().await.iter().map(|call| &*call.action).collect::<Vec<_>>(), ["TagRole"]);
    assert_eq!(&app.command("outputs", &["roles.api.arn"]).await.succeeds(), arn);
    assert!(app.command("show", &[]).await.succeeds()["roles"]["api"].is_object());
    assert!(app.command("show", &["--run", id]).await.succeeds()["roles"]["app"].is_object());
    let changes = &app.command("diff", &[id]).await.succeeds()["changes"];
    assert_eq!([&changes[0]["resource"], &changes[1]["resource"]], ["roles.api", "roles.app"]);

    assert_eq!(app.command("rollback", &["--yes"]).await.succeeds()["outputs"], first["outputs"]);
    assert_eq!(app.snapshot().await, before);

    let lines = eventually("the first run's lines have arrived", async || {
        let lines = app.command("logs", &["--run", id]).await.succeeds()["items"].as_array()?.clone();
        lines.iter().any(|line| text(&line["function"]).contains("finish")).then_some(lines)
    })
    .await;
    assert_eq!(lines.iter().filter(|line| line["message"] == "run accepted").count(), 1, "{lines:#?}");

    let digest = app.sandbox.settle(&["plan", "--destroy", &app.name], "").await.succeeds()["digest"].clone();
    app.command("destroy", &["--yes", "--expect", text(&digest)]).await.succeeds();
}

#[tokio::test]
async fn the_api_takes_variables_and_files_in_its_body_and_never_reads_a_disk() {
    let app = Deployment::new("envelope");
    let mut spec = role_spec(&app, "blue");
    spec["roles"]["app"]["inlinePolicies"] = json!({"queues": {"file": "/etc/hostname"}});
    spec["roles"]["app"]["trust"] = json!({"var": "services"});
    spec["roles"]["app"]["description"] = json!({"var": "stage"});
    let put = async |body: Value| Response::to(route(&app, Method::PUT, "?var=stage%3Dprod").json(&body)).await;
    let vars = json!({"services": ["ec2.amazonaws.com", "lambda.amazonaws.com"], "stage": "dev"});

    assert_says(&put(json!({"spec": spec, "vars": vars})).await.fails(400, "invalid"), &["settle render"]);
    succeeds(&app, put(json!({"spec": spec, "vars": vars, "files": {"/etc/hostname": READ_POLICY}})).await).await;

    let role = &app.command("show", &[]).await.succeeds()["roles"]["app"];
    assert_says(role, &["ec2.amazonaws.com", "prod", "queues"]);
}

#[tokio::test]
async fn an_event_rolls_back_and_another_repairs() {
    let app = Deployment::new("event-back");
    for colour in ["blue", "green"] {
        app.apply(&role_spec(&app, colour).to_string()).await.succeeds();
    }
    let mut listener = Listener::new(&app).await;
    put_event(&app.sandbox, "Rollback Requested", &json!({"name": app.name})).await;
    while listener.success().await["door"] != "eventbridge" {}
    assert_eq!(colours(&app).await, ["blue"]);

    let (role, before) = (app.command("outputs", &["roles.app.name"]).await.succeeds(), app.snapshot().await);
    app.direct().iam.update_role().role_name(text(&role)).description("by hand").send().await.unwrap();
    put_event(&app.sandbox, "Repair Requested", &json!({"name": app.name})).await;
    listener.success().await;
    assert_eq!(app.snapshot().await, before);
}

#[tokio::test]
async fn a_stack_gives_variables_and_its_deployment_can_be_repaired_but_not_rolled_back() {
    let app = Deployment::new("stack-fix");
    let mut spec = role_spec(&app, "blue");
    spec["roles"]["app"]["policies"] = json!({"var": "policies"});
    let policies = [app.existing_policy("one").await.arn, app.existing_policy("two").await.arn];
    let resource = Resource::new(&app).await;
    let made = resource.create(&spec).with_property("Vars", json!({"policies": policies[..1]})).succeeds().await;
    resource.update(&made, &spec).with_property("Vars", json!({"policies": policies})).succeeds().await;
    let (role, before) = (app.command("outputs", &["roles.app.name"]).await.succeeds(), app.snapshot().await);
    app.direct().iam.detach_role_policy().role_name(text(&role)).policy_arn(&policies[0]).send().await.unwrap();

    assert_eq!(app.command("drift", &["--repair"]).await.succeeds()["status"], "succeeded");

    assert_eq!(app.snapshot().await, before);
    assert_says(&app.command("rollback", &["--yes"]).await.exits(2)["error"], &["belongs to"]);
}
