//! Requests and announcements on the installation's bus.

use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{ACCOUNT, AwsError, Deployment, Effect, Rule, Sandbox, eventually};

use super::support::{
    Listener, assert_mentions, call, colours, invoke, put, put_event, receive, role_spec, runs, succeeds, text,
};

const APPLY: &str = "Apply Requested";
const DESTROY: &str = "Destroy Requested";

/// As the function gets it. PutEvents gives every event a new id, so duplicates have to be delivered by hand.
fn envelope(id: &str, time: &str, detail_type: &str, detail: Value) -> Value {
    json!({
        "id": id, "time": time, "account": ACCOUNT, "source": "shop.ci", "detail-type": detail_type, "detail": detail,
    })
}

async fn deliver(shop: &Deployment, event: &Value) {
    invoke(&shop.sandbox, "events", event).await.unwrap();
}

#[tokio::test]
async fn events_apply_and_destroy_and_each_run_is_published_whole() {
    let shop = Deployment::new("bus");
    let mut listener = Listener::new(&shop).await;

    let event = put_event(&shop.sandbox, APPLY, &json!({"spec": role_spec(&shop, "blue")})).await;

    let run = listener.success().await;
    assert_eq!(run, call(&shop, Method::GET, "").await.is(200)["latestRun"]);
    assert_eq!([&run["door"], &run["idempotencyKey"]], ["eventbridge", &event]);
    assert_eq!(run["requestedBy"], format!("events:{ACCOUNT}:shop.ci"));
    assert_eq!(colours(&shop).await, ["blue"]);

    put_event(&shop.sandbox, DESTROY, &json!({"name": shop.name})).await;
    assert_eq!(listener.success().await["action"], "destroy");
    assert!(colours(&shop).await.is_empty());
}

#[tokio::test]
async fn duplicates_share_a_run_and_a_late_one_does_not_resurrect_the_deployment() {
    let shop = Deployment::new("bus-twice");
    let mut listener = Listener::new(&shop).await;
    let apply = envelope("e1", "2020-01-01T10:00:00Z", APPLY, json!({"spec": role_spec(&shop, "blue")}));

    tokio::join!(deliver(&shop, &apply), deliver(&shop, &apply), deliver(&shop, &apply));
    listener.success().await;
    succeeds(&shop, call(&shop, Method::DELETE, "").await).await;
    listener.success().await;
    deliver(&shop, &apply).await;
    // Sent before the destroy too, and never seen until now.
    deliver(&shop, &envelope("e2", "2020-01-01T10:00:05Z", APPLY, json!({"spec": role_spec(&shop, "green")}))).await;

    assert_eq!(listener.next("Request Rejected").await["eventId"], "e2");
    assert_eq!((runs(&shop).await.len(), shop.calls_to("CreateRole").await.len()), (2, 1));
    assert!(colours(&shop).await.is_empty());
}

#[tokio::test]
async fn a_senders_own_key_makes_its_retries_one_request() {
    let shop = Deployment::new("bus-key");
    let mut listener = Listener::new(&shop).await;
    let detail = |colour| json!({"spec": role_spec(&shop, colour), "idempotencyKey": "build-7", "sequence": 7});

    deliver(&shop, &envelope("e1", "2020-01-01T10:00:00Z", APPLY, detail("blue"))).await;
    deliver(&shop, &envelope("e2", "2020-01-01T10:00:05Z", APPLY, detail("blue"))).await;
    listener.success().await;
    put_event(&shop.sandbox, APPLY, &detail("green")).await;

    let rejected = listener.next("Request Rejected").await;
    assert_eq!([&rejected["idempotencyKey"], &rejected["error"]["kind"]], ["build-7", "conflict"]);
    assert_eq!(runs(&shop).await.len(), 1);
}

#[tokio::test]
async fn an_apply_that_its_destroy_overtook_is_rejected_by_sequence_or_else_by_time() {
    let case = async |label, [first, second]: [Value; 2], cause| {
        let shop = Deployment::new(label);
        let mut listener = Listener::new(&shop).await;
        let apply = json!({"spec": role_spec(&shop, "blue"), "sequence": first});

        let destroy = json!({"name": shop.name, "sequence": second});
        deliver(&shop, &envelope("e2", "2020-01-01T10:00:01Z", DESTROY, destroy)).await;
        listener.success().await;
        deliver(&shop, &envelope("e1", "2020-01-01T10:00:00Z", APPLY, apply)).await;

        let rejected = listener.next("Request Rejected").await;
        assert_eq!([&rejected["eventId"], &rejected["sequence"]], [&json!("e1"), &first]);
        assert_mentions(&rejected["error"], cause);
        assert!(shop.writes().await.is_empty());

        put_event(&shop.sandbox, APPLY, &json!({"spec": role_spec(&shop, "green"), "sequence": 3})).await;
        listener.success().await;
        assert_eq!(colours(&shop).await, ["green"]);
    };
    tokio::join!(
        case("bus-sequence", [json!(1), json!(2)], "sequence 1 does not rise above 2"),
        case("bus-time", [Value::Null, Value::Null], "before the last request that was accepted"),
    );
}

#[tokio::test]
async fn a_bad_request_is_rejected_with_its_cause_and_the_events_id() {
    let shop = Deployment::new("bus-bad");
    let (mut listener, name, blue) = (Listener::new(&shop).await, &shop.name, role_spec(&shop, "blue"));
    let outsider = json!({"name": name, "roles": {"app": {"trust": ["arn:aws:iam::210987654321:root"]}}});
    for (detail_type, detail, kind, cause) in [
        (APPLY, json!({"name": name}), "invalid", "`spec` is missing"),
        (APPLY, json!({"spec": {"name": name, "rolez": {}}}), "invalid", "rolez"),
        (APPLY, json!({"name": name, "spec": "roles: [unclosed"}), "invalid", "line"),
        (APPLY, json!({"spec": blue, "sequence": "soon"}), "invalid", "sequence"),
        (APPLY, json!({"spec": outsider}), "denied", "AllowedPrincipals"),
        (DESTROY, json!({"name": name, "spec": blue}), "invalid", "no `spec`"),
    ] {
        let event = put_event(&shop.sandbox, detail_type, &detail).await;
        let rejected = listener.next("Request Rejected").await;
        assert_eq!([&rejected["eventId"], &rejected["error"]["kind"]], [&event, kind], "{rejected}");
        assert_mentions(&rejected["error"], cause);
    }
    call(&shop, Method::GET, "").await.fails(404, "invalid");
}

#[tokio::test]
async fn runs_that_fail_are_cancelled_or_are_superseded_are_published_too() {
    let shop = Deployment::new("bus-ends");
    let mut listener = Listener::new(&shop).await;
    let mut slow = role_spec(&shop, "blue");
    slow["options"]["settle"] = "5m".into();
    let cancelled = put(&shop, &slow).await.is(202);
    let superseded = put(&shop, &role_spec(&shop, "green")).await.is(202);

    put_event(&shop.sandbox, APPLY, &json!({"spec": role_spec(&shop, "red"), "expect": "0123abcd"})).await;
    let first = listener.next("Run Finished").await;
    assert_eq!([&first["id"], &first["status"]], [&superseded["id"], &json!("superseded")]);

    call(&shop, Method::POST, &format!("/runs/{}/cancel", text(&cancelled["id"]))).await.is(202);
    let mut rest = [listener.next("Run Finished").await, listener.next("Run Finished").await];
    rest.sort_by_key(|run| run["status"].to_string());
    assert_eq!([&rest[0]["id"], &rest[0]["status"]], [&cancelled["id"], &json!("cancelled")]);
    assert_eq!(rest[1]["status"], "failed");
    assert_mentions(&rest[1]["error"], "not the approved 0123abcd");
}

#[tokio::test]
async fn an_outage_of_the_bus_delays_an_announcement_and_one_of_the_table_makes_a_dead_letter() {
    let sandbox = Sandbox::private(&["--log-all-calls"]);
    let shop = sandbox.deployment("bus-outage");
    let mut listener = Listener::new(&shop).await;

    // More failures than one invocation tries.
    let failure = Effect::Error(AwsError::new(500, "InternalFailure", "try again"));
    let bus = shop.rule(Rule::new(failure).service("events").times(5)).await;
    put(&shop, &role_spec(&shop, "blue")).await.is(202);
    listener.success().await;
    assert_eq!(bus.fired().await, 5);

    // The emulator's bus does not go through Lambda's queue, as EventBridge does.
    let table = shop.rule(Rule::new(Effect::Deny).service("dynamodb").caller("events")).await;
    let event = envelope("e1", "2020-01-01T10:00:00Z", DESTROY, json!({"name": shop.name}));
    let invocation = sandbox.direct.lambda.invoke().function_name("settle-fn-events").invocation_type("Event".into());
    invocation.payload(event.to_string().into_bytes().into()).send().await.unwrap();
    let queue = sandbox.output("DeadLetterQueueUrl");
    let letter = eventually("a dead letter", async || receive(&sandbox, queue).await.pop()).await;
    assert_eq!((&letter["requestPayload"], table.fired().await), (&event, 3));

    table.release().await;
    deliver(&shop, &letter["requestPayload"]).await;
    assert_eq!(listener.success().await["action"], "destroy");
}
