//! How soon a run ends, rollback included, on the virtual clock.

use serde_json::json;
use settle_core::{Kind, api::Status};
use settle_sim::{Mishap, account::aws_policy, aws::Span, sleep};

use crate::support::*;

#[test]
fn a_run_is_ready_within_two_seconds_of_the_longer_of_the_delay_and_settle() {
    let mut overruns = Vec::new();
    for delay in [5, 10, 15, 20, 25, 30] {
        overruns.push(story(async |sim| {
            sim.with(|world| {
                world.aws.delays = settle_sim::aws::Delays { iam_to_ec2: Span::exactly(delay), ..Default::default() };
                world.faults.latency = Span(10, 30);
            });
            let edits =
                json!({"instances.web.count": 5, "roles.app.policies": (1..=8).map(aws_policy).collect::<Vec<_>>()});
            let (run, writes) = writes_of(sim, apply(sim, &with(&fleet(), edits))).await;
            ended_at(&run) - writes.0[0].0 - delay.max(8) * 1000
        }));
    }
    assert!(overruns.iter().sum::<u64>() / 6 <= 2_000, "{overruns:?}");
}

#[test]
fn a_new_policy_that_the_spec_attaches_to_nothing_settles_too() {
    story(async |sim| {
        let (run, writes) = writes_of(sim, apply(sim, &json!({"policies": fleet()["policies"]}))).await;
        assert!(ended_at(&run) - writes.times("iam:CreatePolicy")[0] >= 8_000);
    });
}

#[test]
fn a_wrong_trust_is_refused_before_any_write_in_under_five_seconds() {
    story(async |sim| {
        let spec =
            json!({"functions": {"api": {"functionName": "fn-a", "role": "arn:aws:iam::123456789012:role/shared"}}});
        assert_eq!(refused(sim, sim.order(NAME, &spec)).await.kind, Kind::Invalid);
        assert!(sim.now() < 5_000);
    });
}

#[test]
fn a_denial_is_retried_only_for_a_new_entity_and_ends_the_run_within_seconds() {
    for action in ["iam:CreateRole", "iam:AttachRolePolicy", "iam:AddRoleToInstanceProfile", "ec2:RunInstances"] {
        story(async |sim| {
            always(sim, Mishap::Deny, action);
            let run = fails(sim, &with(&fleet(), json!({"instances.web.count": 1}))).await;
            let (fault, hits) = (error(&run), hits(sim));
            assert_eq!((fault.kind, hits.len() == 1), (Kind::Denied, action == "iam:CreateRole"));
            assert!(hits[hits.len() - 1] - hits[0] <= 8_000, "{action}: {hits:?}");
            assert!(ended_at(&run) - hits[0] <= 18_000, "{action}: {} ms", ended_at(&run) - hits[0]);
            let hint = fault.hint.as_deref().unwrap();
            assert!(hint.contains(action) && hint.contains("service control policy"), "{hint}");
            assert!(fault.resource.is_some() && fault.aws_code.is_some() && fault.aws_request_id.is_some());
        });
    }
}

#[test]
fn expired_credentials_end_the_run_within_fifteen_seconds() {
    story(async |sim| {
        always(sim, Mishap::ExpireCredentials, "ec2:RunInstances");
        let run = fails(sim, &fleet()).await;
        assert_eq!(error(&run).kind, Kind::Credentials);
        assert!(ended_at(&run) - hits(sim)[0] <= 15_000);
    });
}

#[test]
fn no_capacity_ends_the_run_within_forty_seconds_after_every_type_and_subnet() {
    story(async |sim| {
        sim.with(|world| {
            world.aws.ec2.sold_out.extend(["t3.micro", "t3.small"].map(String::from));
            world.aws.delays.iam_to_ec2 = Span::exactly(5);
        });
        let edits = json!({
            "instances.web.count": 1,
            "instances.web.instanceType": ["t3.micro", "t3.small"],
            "instances.web.subnetIds": ["subnet-0000000a", "subnet-0000000b"],
        });
        let run = fails(sim, &with(&fleet(), edits)).await;
        assert_eq!(error(&run).kind, Kind::Capacity);
        assert!(sim.world().usage.calls_to("ec2:RunInstances") >= 4 && ended_at(&run) <= 40_000);
    });
}

#[test]
fn a_delay_of_three_minutes_or_anything_short_of_the_deadline_succeeds() {
    for seconds in [180, 570] {
        story(async |sim| {
            sim.with(|world| {
                let (delays, delay) = (&mut world.aws.delays, Span::exactly(seconds));
                (delays.iam_to_ec2, delays.iam_to_lambda, delays.iam_to_policies) = (delay, delay, Span::exactly(5));
            });
            let edits = json!({
                "roles.app.trust": ["ec2.amazonaws.com", "lambda.amazonaws.com"],
                "functions.api": {"functionName": "fn-a", "role": "app"},
            });
            assert!(ended_at(&apply(sim, &with(&fleet(), edits)).await) > seconds * 1000);
        });
    }
}

#[test]
fn a_run_says_what_it_waits_for_and_a_cancel_ends_the_wait_within_five_seconds() {
    for seconds in [3, 20, 100] {
        story(async |sim| {
            sim.world().aws.delays.iam_to_ec2 = Span::exactly(3_000);
            let (before, run) = (facts(sim), start(sim, &fleet()).await);
            sleep(seconds * 1000).await;
            let waiting = sim.look_up(&(NAME.into(), run.id.clone())).unwrap().steps;
            assert!(
                waiting.iter().any(|step| step.waiting_for.is_some() && step.waiting_since.is_some()),
                "{waiting:?}"
            );
            sim.cancel(&run).await.unwrap().unwrap();
            let (run, writes) = writes_of(sim, sim.follow(&run)).await;
            assert_eq!((run.status, facts(sim)), (Status::Cancelled, before));
            assert!(writes.0[0].0 - seconds * 1000 <= 5_000, "{writes:?}");
        });
    }
}

#[test]
fn the_deadline_ends_a_wait_within_five_seconds() {
    story(async |sim| {
        sim.world().aws.delays.iam_to_ec2 = Span::exactly(3_000);
        let (run, writes) = writes_of(sim, fails(sim, &with(&fleet(), json!({"options.deadline": "2m"})))).await;
        assert_eq!(error(&run).kind, Kind::Deadline);
        assert!((120_000..=125_000).contains(&writes.times("iam:DetachRolePolicy")[0]), "{writes:?}");
    });
}
