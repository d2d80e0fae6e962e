//! Real histories, states and items beside AWS's limits. The simulation does the same for the largest spec.

use std::time::Duration;

use serde_json::{Value, json};
use settle_e2e::{Deployment, Effect, IMAGE, Rule};

/// The engine moves to a new execution when its estimate passes 15,000 events, and AWS allows 25,000.
const EVENTS_PER_ESTIMATED: f64 = 25_000.0 / 15_000.0;
const MAX_STATE_BYTES: usize = 256 * 1024;
const MAX_ITEM_BYTES: usize = 400_000;

#[tokio::test]
async fn a_history_with_waves_retries_and_waits_grows_no_faster_than_the_engine_can_hand_it_over() {
    let fleet = Deployment::new("history");
    let throttling = fleet.rule(Rule::new(Effect::Throttle).action("CreatePolicy").times(12)).await;
    let mut spec = spec(8, 1);
    spec["options"]["settle"] = "2s".into();
    spec["instances"] = json!({"web": {"count": 6, "imageId": IMAGE, "instanceType": "t3.micro"}});

    fleet.apply(&spec.to_string()).await.succeeds();

    let footprint = fleet.footprint().await;
    assert_eq!(throttling.fired().await, 12);
    assert!(footprint.events > 100, "{footprint:?}");
    assert!(footprint.events as f64 <= footprint.estimated_events as f64 * EVENTS_PER_ESTIMATED, "{footprint:?}");
}

#[tokio::test]
async fn a_spec_larger_than_a_state_or_an_item_may_be_stays_out_of_states_and_is_split_over_items() {
    let large = Deployment::new("large");
    let mut spec = spec(22, 200);
    // Groups of no instances make the spec large without making the run long.
    for index in 0..20 {
        spec["instances"][format!("idle-{index}")] =
            json!({"count": 0, "imageId": IMAGE, "instanceType": "t3.micro", "userData": "#".repeat(16_000)});
    }
    assert!(spec.to_string().len() > MAX_ITEM_BYTES);

    large.apply(&spec.to_string()).await.succeeds();

    let footprint = large.footprint().await;
    // A full wave is the largest state, whatever the spec.
    assert!((200..MAX_STATE_BYTES / 32).contains(&footprint.state_bytes), "{footprint:?}");
    assert!((MAX_ITEM_BYTES / 2..MAX_ITEM_BYTES).contains(&footprint.item_bytes), "{footprint:?}");
}

#[tokio::test]
async fn drift_that_takes_several_requests_to_read_is_reported_and_no_read_is_repeated() {
    let slow = Deployment::new("slow");
    slow.apply(&spec(24, 1).to_string()).await.succeeds();
    slow.forget_calls().await;
    // A policy takes two calls and eight or nine are read at once, so one request has no time for all.
    let delay = slow.rule(Rule::new(Effect::Slow(Duration::from_secs(3))).service("iam")).await;

    let outcome = slow.command("drift", &[]).await;

    assert!(outcome.stderr.contains("Reading AWS"), "{}", outcome.stderr);
    assert_eq!(outcome.succeeds()["steps"], json!([]));
    assert!(delay.fired().await > 0);
    assert_eq!(slow.calls_to("GetPolicyVersion").await.len(), 24);
}

fn spec(policies: usize, buckets: usize) -> Value {
    let resources: Vec<_> = (0..buckets).map(|index| format!("arn:aws:s3:::assets-{index}/*")).collect();
    let document = json!({"Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": resources}]});
    let mut spec = json!({"options": {"settle": "0s"}});
    (0..policies).for_each(|index| spec["policies"][format!("read-{index}")] = json!({"document": document}));
    spec
}
