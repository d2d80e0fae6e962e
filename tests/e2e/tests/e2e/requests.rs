//! The commands and the HTTP API over a deployment's life, and what they refuse.

use std::io::ErrorKind;
use std::net::TcpListener;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{Deployment, Outcome, eventually, quick, repository, settle_binary};

use crate::evidence::*;

#[tokio::test]
async fn each_command_prints_one_document_and_exits_by_its_result() {
    let test = Deployment::new("commands");
    let (sandbox, spec) = (&test.sandbox, test.spec(&quick(ROLE)));
    let plan = async || sandbox.settle(&["plan", "-", "--detailed-exitcode"], &spec).await;

    assert_eq!(sandbox.settle(&["validate", "-"], &spec).await.succeeds()["valid"], true);
    assert_eq!(steps(&plan().await.exits(4), "create").len(), 2);
    assert_mentions(&sandbox.settle(&["apply", "-"], &spec).await.exits(2)["error"]["hint"], "--yes");
    assert_mentions(&test.command("status", &[]).await.exits(2)["error"]["message"], &test.name);
    assert_no_writes(&test).await;

    let applied = test.apply(&spec).await;
    assert!(applied.stderr.contains("roles.app"), "progress goes to stderr: {applied:?}");
    let run = applied.succeeds();
    let summary = json!([run["deployment"], run["action"], run["status"], run["door"], run["error"]]);
    assert_eq!(summary, json!([test.name, "apply", "succeeded", "api", null]));
    for field in ["id", "requestedBy", "idempotencyKey", "startedAt", "endedAt"] {
        assert!(!text(&run[field]).is_empty(), "{field}");
    }
    assert_eq!(plan().await.exits(0)["steps"], json!([]));
    assert_eq!(test.command("status", &[]).await.succeeds(), run);
    let is_listed = async || {
        items(&sandbox.settle(&["list"], "").await.succeeds()["items"]).iter().any(|item| item["name"] == *test.name)
    };
    assert!(is_listed().await);

    assert_mentions(&test.command("destroy", &[]).await.exits(2)["error"]["hint"], "--yes");
    let destroyed = test.destroy().await.succeeds();
    let runs = test.command("runs", &[]).await.succeeds();
    let listed: Vec<_> = items(&runs["items"]).iter().map(|run| json!([run["id"], run["action"]])).collect();
    assert_eq!(listed, [json!([destroyed["id"], "destroy"]), json!([run["id"], "apply"])]);
    assert!(!is_listed().await);
}

/// `path` lies below the deployment's own.
async fn call(test: &Deployment, method: Method, path: &str, body: &str, status: u16) -> Value {
    let request = test.sandbox.http(method, &format!("/v1/deployments/{}{path}", test.name));
    let response = request.body(body.to_owned()).send().await.unwrap();
    let (found, body): (_, Value) = (response.status(), response.json().await.unwrap());
    assert_eq!(found, status, "{path}: {body:#}");
    body
}

async fn run_over_http(test: &Deployment, method: Method, path: &str, body: &str) -> Value {
    let path = format!("/runs/{}", text(&call(test, method, path, body, 202).await["id"]));
    let ended = async || Some(call(test, Method::GET, &path, "", 200).await).filter(|run| !run["endedAt"].is_null());
    let run = eventually("the run ends", ended).await;
    assert_eq!(run["status"], "succeeded", "{run:#}");
    run
}

#[tokio::test]
async fn a_deployment_is_planned_applied_retired_destroyed_and_released_over_http() {
    let test = Deployment::new("http");
    let first = quick_with(ROLE, "retire: manual");
    let second = edited(&first, &[("trust", "path: /moved/, trust")]);
    call(&test, Method::GET, "", "", 404).await;

    let plan = call(&test, Method::POST, "/plan", &first, 200).await;
    assert_no_writes(&test).await;
    let old = run_over_http(&test, Method::PUT, &format!("?expect={}", text(&plan["digest"])), &first).await;
    let new = run_over_http(&test, Method::PUT, "", &second).await;
    let shown = call(&test, Method::GET, "", "", 200).await;
    assert_eq!((&shown["outputs"], &shown["latestRun"]["id"]), (&new["outputs"], &new["id"]));
    assert_eq!(shown["spec"]["roles"]["app"]["path"], "/moved/");
    assert_eq!(shown["retiring"], json!([arn_of(&old, "roles", "app")]));

    run_over_http(&test, Method::POST, "/retire", "").await;
    assert_eq!(only(&test.snapshot().await, "role")["arn"], arn_of(&new, "roles", "app"));
    run_over_http(&test, Method::DELETE, "", "").await;
    assert!(test.snapshot().await.is_empty());
    run_over_http(&test, Method::PUT, "", &first).await;
    run_over_http(&test, Method::POST, "/release", "").await;
    assert_eq!(test.snapshot().await.len(), 2);

    let newest = call(&test, Method::GET, "/runs?limit=4", "", 200).await;
    let token = utf8_percent_encode(text(&newest["nextToken"]), NON_ALPHANUMERIC);
    let oldest = call(&test, Method::GET, &format!("/runs?nextToken={token}"), "", 200).await;
    let runs: Vec<_> =
        items(&newest["items"]).iter().chain(items(&oldest["items"])).map(|run| &run["action"]).collect();
    assert_eq!(runs, ["release", "apply", "destroy", "retire", "apply", "apply"]);
}

#[tokio::test]
async fn two_roles_in_one_profile_are_refused_offline_with_the_way_out() {
    let test = Deployment::new("offline");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());

    for verb in [&["validate"][..], &["plan"], &["apply", "--yes"]] {
        let mut command = test.sandbox.command(settle_binary());
        command.env("SETTLE_ENDPOINT", &address).env("AWS_ENDPOINT_URL", &address);
        command.args(verb).arg(repository("tests/specs/two-roles-one-profile.yaml")).arg("--json");
        let error = &Outcome::of(command, b"").await.exits(2)["error"];

        assert_eq!([&error["kind"], &error["resource"]], ["invalid", "instanceProfiles.app"]);
        assert_mentions(&error["message"], "holds exactly one role");
        assert_mentions(&error["hint"], "give that one role the policies of logs too");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock, "something connected");
}

#[tokio::test]
async fn every_mistake_is_reported_together_before_any_write() {
    let test = Deployment::new("mistakes");
    let resources: Vec<_> = (0..400).map(|index| format!("arn:aws:s3:::bucket-{index}")).collect();
    let oversized = json!({"Statement": {"Effect": "Allow", "Action": "s3:GetObject", "Resource": resources}});
    let spec = test.spec(&format!(
        "
        policies:
          huge: {{document: {oversized}}}
        roles:
          fine: {{trust: [ec2.amazonaws.com]}}
          named: {{name: has a space, trust: [ec2.amazonaws.com]}}
          dangling: {{trust: [ec2.amazonaws.com], policies: [nowhere]}}
          chicken: {{trust: [{{arnOf: roles.egg}}]}}
          egg: {{trust: [{{arnOf: roles.chicken}}]}}"
    ));

    let (by_command, by_door) = (test.apply(&spec).await.exits(2), call(&test, Method::PUT, "", &spec, 400).await);

    assert_eq!(by_command["error"]["problems"], by_door["error"]["problems"]);
    let problems = items(&by_door["error"]["problems"]);
    assert_eq!(problems.len(), 4, "{problems:#?}");
    for (problem, words) in problems.iter().zip(["policies.huge", "roles.named", "nowhere", "cycle"]) {
        assert_mentions(problem, words);
    }
    assert!(test.calls().await.is_empty());
    call(&test, Method::GET, "", "", 404).await;
}

#[tokio::test]
async fn expect_applies_only_the_plan_that_was_approved() {
    let test = Deployment::new("expect");
    let run = given(&test, &quick(ROLE)).await;
    let spec = quick(&edited(ROLE, &[("trust", "path: /moved/, trust")]));
    let plan = test.plan(&spec).await.succeeds();
    let approved = ["--expect", text(&plan["digest"])];

    let other_spec = edited(&spec, &[("sqs:ListQueues", "sqs:*")]);
    assert_eq!(test.apply_with(&other_spec, &approved).await.exits(2)["error"]["kind"], "conflict");
    let iam = &test.direct().iam;
    let policy = arn_of(&run, "policies", "read");
    iam.untag_policy().policy_arn(policy).tag_keys("settle:deployment").send().await.unwrap();
    assert_mentions(&test.apply_with(&spec, &approved).await.exits(2)["error"]["message"], "not the approved");
    assert_no_writes(&test).await;

    let plan = test.plan(&spec).await.succeeds();
    let run = test.apply_with(&spec, &["--expect", text(&plan["digest"])]).await.succeeds();
    let summaries = |of: &Value| items(&of["steps"]).iter().map(|step| step["summary"].clone()).collect::<Vec<_>>();
    assert_eq!(summaries(&run), summaries(&plan));
    assert_eq!(steps(&plan, "replace")[0]["after"]["arn"], arn_of(&run, "roles", "app"));
}
