//! The largest spec. Every story already fails on too long a history, or too large a payload, item or transaction.

use serde_json::{Value, json};
use settle_core::{Kind, api::Status};
use settle_sim::{RateLimits, Sim, aws::Span};
use settle_spec::limits::{MAX_DEADLINE, MAX_INSTANCES, MAX_RESOURCES, MAX_SPEC_BYTES};

use crate::support::*;

/// As many resources and instances as a spec may have, with long names, in nearly as many bytes as it may have.
fn largest() -> Value {
    let key = |number: usize| format!("{number:-<40}");
    let document = |number: usize| {
        let resources: Vec<_> = (0..58).map(|index| format!("arn:aws:s3:::{number:-<40}/{index:-<46}")).collect();
        json!({"Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": resources}]})
    };
    let (roles, groups) = (MAX_RESOURCES / 3, 10);
    let policies = MAX_RESOURCES - roles - 2 * groups;
    let mut spec = json!({"options": {"deadline": format!("{MAX_DEADLINE}s")}});
    for number in 0..policies {
        spec["policies"][key(number)] = json!({"document": document(number)});
    }
    for number in 0..roles {
        let attached: Vec<_> = (0..10).map(|index| key((number * 10 + index) % policies)).collect();
        spec["roles"][key(number)] =
            json!({"trust": ["ec2.amazonaws.com"], "policies": attached, "inlinePolicies": {"own": document(number)}});
    }
    for number in 0..groups {
        spec["instanceProfiles"][key(number)] = json!({"role": key(number)});
        spec["instances"][key(number)] = json!({
            "count": MAX_INSTANCES / groups,
            "instanceProfile": key(number),
            "imageId": IMAGE,
            "instanceType": "t3.micro",
            "userData": "#".repeat(16_000),
        });
    }
    assert!((MAX_SPEC_BYTES * 9 / 10..MAX_SPEC_BYTES).contains(&spec.to_string().len()), "{}", spec.to_string().len());
    spec
}

fn report(sim: &Sim) {
    let world = sim.world();
    let (usage, executions) = (&world.usage, world.executions.started());
    println!(
        "{executions} executions in {} s; at most {} events, {} bytes of payload, {} bytes an item",
        world.aws.now / 1000,
        usage.longest_history,
        usage.largest_payload,
        world.table.largest_item
    );
}

#[test]
fn the_largest_spec_is_applied_and_destroyed_under_the_rate_limits() {
    traced(false, async |sim| {
        sim.world().faults.rate_limits = Some(RateLimits::default());
        let before = facts(sim);
        apply(sim, &largest()).await;
        report(sim);
        assert_eq!(apply(sim, &largest()).await.steps.len(), 0);
        destroy(sim).await;
        assert!(facts(sim) == before);
        report(sim);
    });
}

#[test]
fn the_largest_spec_waits_out_the_longest_deadline_and_rolls_back() {
    traced(false, async |sim| {
        sim.world().aws.delays.iam_to_ec2 = Span::exactly(2 * u64::from(MAX_DEADLINE));
        // Each cold start parses the whole plan again, for an hour on end. The test above has them.
        sim.world().cold_starts = 0.0;
        let before = facts(sim);
        let run = ends(sim, NAME, sim.order(NAME, &largest()), Status::Failed).await;
        assert!(error(&run).kind == Kind::Deadline && ended_at(&run) > u64::from(MAX_DEADLINE) * 1000);
        assert!(facts(sim) == before);
        assert!(sim.world().executions.started() > 1, "the run never had to move to a new execution");
        report(sim);
    });
}
