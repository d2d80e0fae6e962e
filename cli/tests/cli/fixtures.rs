//! What the scripted API answers.

use serde_json::{Value, json};

pub const SPEC: &str = "\
name: shop
vars: {stage: dev}
roles:
  app:
    trust: [ec2.amazonaws.com]
    description: {join: [{var: stage}, ' in ', {var: accountId}]}
";

pub const PUT: &str = "PUT /v1/deployments/shop";
pub const PLAN: &str = "POST /v1/deployments/shop/plan";
pub const RUNS: &str = "GET /v1/deployments/shop/runs";
pub const RUN: &str = "GET /v1/deployments/shop/runs/r1";
pub const CANCEL: &str = "POST /v1/deployments/shop/runs/r1/cancel";
pub const WAIT: &str = "EC2 cannot see the profile yet";

pub fn at(second: u32) -> String {
    format!("2026-01-01T00:00:{second:02}.000Z")
}

pub fn run(status: &str) -> Value {
    let (phase, steps) = match status {
        "queued" => ("queued", vec![]),
        "superseded" => ("over", vec![]),
        "running" => ("make", vec![role("done"), launch("waiting")]),
        "rolling_back" => ("rollBack", vec![role("undoing"), launch("undone")]),
        "succeeded" => ("over", vec![role("done"), launch("done")]),
        _ => ("over", vec![role("undone"), launch("failed")]),
    };
    let error = matches!(status, "failed" | "stuck").then(|| {
        json!({"kind": "denied", "message": "ec2:RunInstances was denied", "resource": "instances.web",
            "hint": "allow ec2:RunInstances", "awsCode": "UnauthorizedOperation", "awsRequestId": "req-7",
            "remaining": if status == "stuck" { vec!["role shop-app"] } else { vec![] }})
    });
    json!({
        "id": "r1", "deployment": "shop", "action": "apply", "status": status, "phase": phase, "door": "api",
        "requestedBy": "arn:aws:iam::123456789012:role/ci", "requestedAt": at(0), "startedAt": at(1),
        "endedAt": (phase == "over").then(|| at(10)), "error": error, "warnings": [], "steps": steps,
        "outputs": {"instances": {"web": {"ids": ["i-1", "i-2"], "privateIps": ["10.0.0.1", "10.0.0.2"]}}},
    })
}

fn role(status: &str) -> Value {
    json!({"resource": "roles.app", "action": "create", "summary": "create role", "status": status, "attempts": 1,
        "startedAt": at(1), "endedAt": at(2)})
}

pub fn launch(status: &str) -> Value {
    json!({"resource": "instances.web", "action": "create", "summary": "launch", "status": status, "attempts": 4,
        "startedAt": at(2), "endedAt": (status != "waiting").then(|| at(10)),
        "waitingFor": WAIT, "waitingSince": at(4)})
}

pub fn plan(steps: &[Value]) -> Value {
    json!({"digest": "d1", "warnings": [], "steps": steps})
}

pub fn step(resource: &str, action: &str, before: Value, after: Value) -> Value {
    json!({"resource": resource, "action": action, "summary": format!("{action} it"), "reason": "the spec changed",
        "before": before, "after": after})
}

pub fn new_role() -> Value {
    plan(&[step("roles.app", "create", Value::Null, json!({"name": "shop-app"}))])
}

pub fn error(kind: &str, message: &str) -> Value {
    json!({"error": {"kind": kind, "message": message}})
}

pub fn page(items: &[Value], next_token: Option<&str>) -> Value {
    json!({"items": items, "nextToken": next_token})
}
