//! Grants on queues, topics and keys.

use serde_json::{Value, json};
use settle_core::Kind;
use settle_sim::{
    Mishap, Sim,
    account::{BARE_QUEUE, KEY, LEGACY_ROLE, QUEUE, TOPIC},
    aws::Span,
};

use crate::{door_support::let_writes_age, support::*};

fn granting(section: &str, grant: Value) -> Value {
    json!({"roles": {"app": {"trust": ["ec2.amazonaws.com"]}}, section: {"it": with(&grant, json!({"role": "app"}))}})
}

fn on_queue(queue: &str) -> Value {
    granting("queueGrants", json!({"queue": queue, "actions": ["sqs:SendMessage"]}))
}

fn on_key(operation: &str) -> Value {
    granting("keyGrants", json!({"key": KEY, "operations": [operation]}))
}

/// Each with the write that makes it, and the seconds that its service then needs.
fn every_grant() -> [(Value, &'static str, u64); 4] {
    let on_topic = granting("topicGrants", json!({"topic": TOPIC, "actions": ["sns:Publish"]}));
    [
        (on_queue(QUEUE), "sqs:SetQueueAttributes", 60),
        (on_queue(BARE_QUEUE), "sqs:SetQueueAttributes", 60),
        (on_topic, "sns:SetTopicAttributes", 8),
        (on_key("Decrypt"), "kms:CreateGrant", 300),
    ]
}

/// The operation of each grant on the key.
fn operations_granted(sim: &Sim) -> Vec<&'static str> {
    let grants: Vec<_> = facts(sim).into_iter().filter(|fact| fact.contains(KEY)).collect();
    grants.iter().filter_map(|fact| ["Encrypt", "Decrypt"].into_iter().find(|it| fact.contains(it))).collect()
}

#[test]
fn a_grant_waits_for_its_principal_and_for_its_service_and_a_destroy_leaves_the_owners_statements() {
    for (spec, write, seconds) in every_grant() {
        story(async |sim| {
            let before = facts(sim);
            sim.world().aws.delays.iam_to_policies = Span::exactly(40);
            let (run, writes) = writes_of(sim, apply(sim, &spec)).await;
            assert!(writes.gap("iam:CreateRole", write) >= 40_000);
            assert!(ended_at(&run) >= writes.times(write)[0] + seconds * 1000, "{write}");
            let_writes_age().await;
            assert_eq!(writes_of(sim, apply(sim, &spec)).await.1.actions(), [""; 0]);
            destroy(sim).await;
            assert_eq!(facts(sim), before);
        });
    }
}

#[test]
fn a_denied_grant_is_not_retried() {
    for (spec, write, _) in every_grant() {
        story(async |sim| {
            always(sim, Mishap::Deny, write);
            assert_eq!((error(&fails(sim, &spec).await).kind, hits(sim).len()), (Kind::Denied, 1));
        });
    }
}

#[test]
fn a_deadline_shorter_than_the_keys_wait_is_refused() {
    story(async |sim| {
        let spec = with(&on_key("Decrypt"), json!({"options": {"deadline": "3m"}}));
        let fault = refused(sim, sim.order(NAME, &spec)).await;
        assert!(fault.message.contains("KMS needs 300 s to spread this grant"), "{fault:?}");
    });
}

#[test]
fn a_changed_key_grant_has_spread_before_the_old_one_is_revoked() {
    story(async |sim| {
        apply(sim, &on_key("Decrypt")).await;
        let (_, writes) = writes_of(sim, apply(sim, &on_key("Encrypt"))).await;
        assert!(writes.gap("kms:CreateGrant", "kms:RevokeGrant") >= 300_000);
        assert_eq!(operations_granted(sim), ["Encrypt"]);
    });
}

#[test]
fn a_revoked_key_grant_is_drift_and_is_made_again() {
    story(async |sim| {
        apply(sim, &on_key("Decrypt")).await;
        sim.with(|world| world.aws.keys.edit(&KEY.into(), world.aws.now, |key| key.grants.clear()));
        let_writes_age().await;
        assert_eq!(sim.drift(NAME).await.unwrap().steps[0].resource, "keyGrants.it");
        apply(sim, &on_key("Decrypt")).await;
        assert_eq!(operations_granted(sim), ["Decrypt"]);
    });
}

#[test]
fn a_key_that_takes_no_grants_is_refused() {
    for (state, is_aws_managed, why) in [("Enabled", true, "AWS manages"), ("Disabled", false, "the state Disabled")] {
        story(async |sim| {
            sim.world().aws.keys.edit(&KEY.into(), 0, |key| {
                (key.view.state, key.view.is_aws_managed) = (state.into(), is_aws_managed);
            });
            let fault = refused(sim, sim.order(NAME, &on_key("Decrypt"))).await;
            assert!(fault.message.contains(why), "{fault:?}");
        });
    }
}

#[test]
fn a_stale_read_of_a_destroyed_grant_is_not_taken_for_the_grant() {
    story(async |sim| {
        let spec = with(&on_queue(QUEUE), json!({"roles": null, "queueGrants.it.role": LEGACY_ROLE}));
        apply(sim, &spec).await;
        let granted = facts(sim);
        let_writes_age().await;
        destroy(sim).await;
        sim.world().aws.delays.slow_reads = Span::exactly(50);
        apply(sim, &spec).await;
        assert_eq!(facts(sim), granted);
    });
}
