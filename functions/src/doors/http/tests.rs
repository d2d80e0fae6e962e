use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::*;
use crate::fakes::{Health, function};

const CALLER: &str = "arn:aws:sts::123456789012:assumed-role/ci/build";
const SPEC: &str = "roles: {app: {trust: [ec2.amazonaws.com]}}";

/// `line` is the method, a space, and the path with its query.
fn event(line: &str, body: &str) -> Value {
    let (method, target) = line.split_once(' ').unwrap();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    json!({
        "rawPath": path,
        "rawQueryString": query,
        "headers": {},
        "body": body,
        "requestContext": {"http": {"method": method, "path": path}, "authorizer": {"iam": {"userArn": CALLER}}},
    })
}

struct Answer {
    status: u64,
    headers: Value,
    body: Value,
}

async fn send(function: &Function, event: Value) -> Answer {
    let response = handle(function, &event.to_string()).await.unwrap();
    let body = serde_json::from_str(response["body"].as_str().unwrap()).unwrap();
    Answer { status: response["statusCode"].as_u64().unwrap(), headers: response["headers"].clone(), body }
}

#[tokio::test]
async fn an_apply_is_accepted_in_the_callers_name_and_its_location_shows_the_run() {
    let (function, _) = function();
    let mut put = event("PUT /v1/deployments/shop", &BASE64_STANDARD.encode(SPEC));
    put["isBase64Encoded"] = true.into();
    let accepted = send(&function, put).await;
    assert_eq!(accepted.status, 202, "{}", accepted.body);
    assert_eq!([&accepted.body["requestedBy"], &accepted.body["door"]], [CALLER, "api"]);

    let shown = send(&function, event(&format!("GET {}", accepted.headers["location"].as_str().unwrap()), "")).await;
    assert_eq!((shown.status, &shown.body["id"]), (200, &accepted.body["id"]));
    let elsewhere = format!("GET /v1/deployments/other/runs/{}", accepted.body["id"].as_str().unwrap());
    assert_eq!(send(&function, event(&elsewhere, "")).await.status, 404);
}

#[tokio::test]
async fn an_idempotency_key_repeats_the_run_and_conflicts_with_other_vars() {
    let (function, _) = function();
    let put = |stage| {
        let spec = "{vars: {stage: dev}, tags: {stage: {var: stage}}}";
        let mut put = event(&format!("PUT /v1/deployments/shop?var=stage%3D{stage}"), spec);
        put["headers"]["idempotency-key"] = "build-7".into();
        send(&function, put)
    };
    let (first, again, other) = (put("a%20b").await, put("a%20b").await, put("c").await);
    assert_eq!([first.status, again.status, other.status], [202, 202, 409]);
    assert_eq!(first.body["id"], again.body["id"]);
}

#[tokio::test]
async fn a_list_is_read_page_by_page() {
    let (function, _) = function();
    for name in ["a", "b", "c"] {
        send(&function, event(&format!("PUT /v1/deployments/{name}"), SPEC)).await;
    }
    let first = send(&function, event("GET /v1/deployments?limit=2", "")).await.body;
    let token: String = form_urlencoded::byte_serialize(first["nextToken"].as_str().unwrap().as_bytes()).collect();
    let second = send(&function, event(&format!("GET /v1/deployments?limit=2&nextToken={token}"), "")).await.body;
    let items = [&first, &second].into_iter().flat_map(|page| page["items"].as_array().unwrap());
    assert_eq!(items.map(|item| &item["name"]).collect::<Vec<_>>(), ["a", "b", "c"]);
    assert!(second["nextToken"].is_null());
}

#[tokio::test]
async fn no_request_reaches_another_deployment_than_its_path_names() {
    let (function, cloud) = function();
    let mut tidied = event("PUT /v1/deployments/theirs", SPEC);
    tidied["requestContext"]["http"]["path"] = "/v1/deployments/ours/../theirs".into();
    for (event, status) in [
        (event("PUT /v1/deployments/ours", "name: theirs"), 400),
        (event("PUT /v1/deployments/ours/../theirs", SPEC), 404),
        (event("PUT /v1/deployments/ours%2F..%2Ftheirs", SPEC), 400),
        (event("PUT /v1/deployments/%74heirs", SPEC), 400),
        (event("PUT /v1/deployments//theirs", SPEC), 404),
        (event("PUT /v1/deployments/theirs/", SPEC), 404),
        (event("DELETE /v1/deployments/ours?name=theirs", ""), 400),
        (event("POST /v1/deployments/ours/runs/..%2Ftheirs/cancel", ""), 400),
        (tidied, 400),
    ] {
        assert_eq!(send(&function, event.clone()).await.status, status, "{event}");
    }
    assert!(cloud.state().items.is_empty());
}

#[tokio::test]
async fn every_error_has_its_status_and_names_its_cause() {
    let (function, _) = function();
    let mut unsigned = event("GET /v1/info", "");
    unsigned["requestContext"]["authorizer"] = Value::Null;
    for (event, status, cause) in [
        (unsigned, 403, "IAM identity"),
        (event("GET /deployments", ""), 404, "no route"),
        (event("GET /v1/deployments/absent", ""), 404, "absent"),
        (event("POST /v1/deployments/shop", ""), 405, "GET, PUT, DELETE"),
        (event("PUT /v1/deployments/shop", "rolez: {}"), 400, "rolez"),
        (
            event("PUT /v1/deployments/shop", "roles: {app: {trust: ['arn:aws:iam::444455556666:root']}}"),
            403,
            "AllowedPrincipals",
        ),
        (event("PUT /v1/deployments/shop", &"#".repeat(settle_spec::limits::MAX_SPEC_BYTES + 1)), 413, "limit"),
        (event("PUT /v1/deployments/shop?expcet=ab", SPEC), 400, "expcet"),
        (event("PUT /v1/deployments/shop?expect=ab&expect=cd", SPEC), 400, "twice"),
        (event("PUT /v1/deployments/shop?var=stage", SPEC), 400, "KEY=VALUE"),
        (event("POST /v1/deployments/shop/plan?action=release", ""), 400, "release"),
        (event("POST /v1/deployments/shop/release?force=yes", ""), 400, "force"),
        (event("GET /v1/deployments?limit=0", ""), 400, "limit"),
    ] {
        let answer = send(&function, event).await;
        assert_eq!(answer.status, status, "{}", answer.body);
        assert!(answer.body["error"]["message"].as_str().unwrap().contains(cause), "{}", answer.body);
    }
}

#[tokio::test]
async fn an_outage_invites_a_retry_and_a_panic_keeps_the_errors_shape() {
    let (function, cloud) = function();
    cloud.state().table = Health::Down;
    let down = send(&function, event("GET /v1/deployments", "")).await;
    assert_eq!((down.status, &down.headers["retry-after"]), (503, &json!("1")));

    cloud.state().table = Health::Panics;
    let crashed = send(&function, event("GET /v1/deployments", "")).await;
    assert_eq!((crashed.status, &crashed.body["error"]["kind"]), (500, &json!("internal")));
}

/// What all the tests of this process have logged.
static LOG: std::sync::Mutex<Vec<u8>> = std::sync::Mutex::new(Vec::new());

struct LogWriter;

impl std::io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        LOG.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn a_denial_of_the_functions_own_role_is_logged_as_an_error_and_a_guardrail_is_not() {
    tracing_subscriber::fmt().json().with_writer(|| LogWriter).init();
    let (function, cloud) = function();
    let outsider = "roles: {app: {trust: ['arn:aws:iam::444455556666:root']}}";
    assert_eq!(send(&function, event("PUT /v1/deployments/shop", outsider)).await.status, 403);
    cloud.state().table = Health::Denies;
    assert_eq!(send(&function, event("GET /v1/deployments/shop", "")).await.status, 403);

    let log = String::from_utf8(LOG.lock().unwrap().clone()).unwrap();
    let is_error = |words| log.lines().any(|line| line.contains("ERROR") && line.contains(words));
    assert!(is_error("the table says no") && !is_error("AllowedPrincipals"), "{log}");
}
