//! `options.bake`.

use serde_json::{Value, json};
use settle_core::{
    Kind,
    api::{BAKE, RunView, Status, StepStatus},
    desk::ApplyOptions,
};
use settle_sim::{
    Mishap, Rule, Sim,
    account::{FUNCTION_TIMEOUT, SHARED, allow, aws_policy},
    aws::Span,
    sleep,
};

use crate::{door_support::*, support::*};

const ALARM: &str = "a-errors";

fn generous() -> Value {
    json!({
        "roles": {"app": {
            "trust": ["lambda.amazonaws.com"],
            "policies": [aws_policy(1), aws_policy(3)],
            "inlinePolicies": {"keys": allow("kms:Decrypt")},
        }},
        "attachments": {"ci": {"user": SHARED, "policies": [aws_policy(2)]}},
        "bucketGrants": {"assets": {"bucket": SHARED, "role": "app", "actions": ["s3:GetObject"]}},
    })
}

/// It takes away one thing of each kind, and gives one.
fn strict(time: &str) -> Value {
    json!({
        "options": {"bake": {"time": time, "alarms": [ALARM]}, "deadline": "1m"},
        "roles": {"app": {"trust": ["lambda.amazonaws.com"], "policies": [aws_policy(1), aws_policy(4)]}},
    })
}

fn bake_status(run: &RunView) -> StepStatus {
    run.steps.iter().find(|step| step.resource == BAKE).expect("the run bakes").status
}

/// Starts the change from `generous` to `strict`, and waits for its bake. Also returns the account as it was.
async fn baking(sim: &Sim, time: &str) -> (RunView, Vec<String>) {
    apply(sim, &generous()).await;
    let_writes_age().await;
    let before = facts(sim);
    let run = start(sim, &strict(time)).await;
    until_it_bakes(sim).await;
    (run, before)
}

async fn until_it_bakes(sim: &Sim) {
    while !latest_run(sim).steps.iter().any(|step| step.resource == BAKE && step.status == StepStatus::Waiting) {
        assert!(!latest_run(sim).status.is_final(), "{:?}", latest_run(sim).error);
        sleep(500).await;
    }
}

#[test]
fn what_is_taken_away_is_out_of_force_for_the_whole_bake_which_may_outlast_the_deadline() {
    story(async |sim| {
        let (run, before) = baking(sim, "5m").await;
        let (began_at, during) = (sim.now(), facts(sim));
        let (run, writes) = writes_of(sim, sim.follow(&run)).await;
        assert_eq!((run.status, bake_status(&run)), (Status::Succeeded, StepStatus::Done));
        assert!((299_000..305_000).contains(&(ended_at(&run) - began_at)));
        assert_eq!((writes.actions(), facts(sim)), (vec![], during));
        let granted = |facts: &[String]| facts.iter().filter(|fact| !before.contains(fact)).count();
        assert_eq!((granted(&facts(sim)), before.len() - facts(sim).len()), (1, 3), "{before:#?} {:#?}", facts(sim));
    });
}

#[test]
fn a_rollback_does_not_attach_a_policy_that_the_run_before_detached_and_a_stale_read_still_shows() {
    story(async |sim| {
        let role = |policies: &[String]| json!({"trust": ["lambda.amazonaws.com"], "policies": policies});
        apply(sim, &json!({"roles": {"app": role(&[aws_policy(1), aws_policy(3)])}})).await;
        let_writes_age().await;
        sim.world().aws.delays.iam = Span::exactly(30);
        apply(sim, &json!({"roles": {"app": role(&[aws_policy(1)])}})).await;
        let before = facts(sim);
        let run = start(sim, &strict("5m")).await;
        until_it_bakes(sim).await;
        sim.world().aws.set_alarm(ALARM, true);
        let run = sim.follow(&run).await;
        assert!(run.steps.iter().any(|step| step.summary == "detach policy Managed3"), "{:#?}", run.steps);
        assert_eq!((run.status, facts(sim)), (Status::Failed, before));
    });
}

#[test]
fn an_alarm_gives_everything_back_and_is_named() {
    for lasts in [1_000, 600_000] {
        story(async |sim| {
            let (run, before) = baking(sim, "1h").await;
            sleep(100_000).await;
            sim.world().aws.set_alarm(ALARM, true);
            let fired_at = sim.now();
            sim.later(lasts, |sim| async move { sim.world().aws.set_alarm(ALARM, false) });
            let run = sim.follow(&run).await;
            assert_eq!(
                (run.status, error(&run).kind, bake_status(&run)),
                (Status::Failed, Kind::Alarm, StepStatus::Failed)
            );
            assert!(error(&run).message.contains(ALARM) && ended_at(&run) < fired_at + 120_000);
            assert_eq!(facts(sim), before);
            assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
        });
    }
}

#[test]
fn a_cancel_ends_a_long_bake_at_once() {
    story(async |sim| {
        let (run, before) = baking(sim, "1h").await;
        sleep(1_000).await;
        let (cancelled_at, (run, writes)) = (
            sim.now(),
            writes_of(sim, async {
                sim.cancel(&run).await.unwrap().unwrap();
                sim.follow(&run).await
            })
            .await,
        );
        assert_eq!((run.status, facts(sim)), (Status::Cancelled, before));
        assert!(writes.0[0].0 < cancelled_at + 3_000);
    });
}

#[test]
fn an_alarm_that_is_missing_or_firing_refuses_the_plan_unless_the_bake_is_skipped() {
    story(async |sim| {
        apply(sim, &generous()).await;
        let misspelt = with(&strict("5m"), json!({"options.bake.alarms": ["a-erors"]}));
        let fault = refused(sim, sim.order(NAME, &misspelt)).await;
        assert!(fault.kind == Kind::Invalid && fault.message.contains("a-erors does not exist"), "{fault:?}");

        sim.world().aws.set_alarm(ALARM, true);
        let order = sim.order(NAME, &strict("5m"));
        assert!(sim.plan(NAME, &order).await.unwrap_err().fault.message.contains("a-errors is firing already"));
        assert_eq!(refused(sim, order.clone()).await.kind, Kind::Conflict);

        sim.world().audit.skips_bakes = true;
        let skipping = ApplyOptions { skip_bake: true, stored: None, hold: None };
        let run = sim.follow(&sim.submit_with(&sim.request(NAME, order), &skipping).await.unwrap()).await;
        assert!(run.status == Status::Succeeded && run.steps.iter().all(|step| step.resource != BAKE));
        // With nothing to change there is nothing to bake.
        assert_eq!(apply(sim, &strict("5m")).await.steps.iter().filter(|step| step.resource == BAKE).count(), 0);
    });
}

#[test]
fn a_bake_that_cannot_see_its_alarms_does_not_pass() {
    for (mishap, kind) in [(Mishap::Deny, Kind::Denied), (Mishap::Fail, Kind::Internal)] {
        story(async |sim| {
            let (run, before) = baking(sim, "1m").await;
            always(sim, mishap, "cloudwatch:DescribeAlarms");
            let run = sim.follow(&run).await;
            assert!(error(&run).kind == kind && error(&run).message.contains("could not be read"), "{:?}", run.error);
            assert_eq!((hits(sim).is_empty(), facts(sim)), (false, before));
        });
    }
    story(async |sim| {
        let (run, before) = baking(sim, "1m").await;
        sim.world().aws.alarms.remove(ALARM);
        assert!(error(&sim.follow(&run).await).message.contains("was deleted"));
        assert_eq!(facts(sim), before);
    });
}

#[test]
fn a_few_failed_reads_do_not_end_a_bake() {
    story(async |sim| {
        let (run, _) = baking(sim, "1m").await;
        sim.world().faults.rules.push(Rule::once(Mishap::Throttle, "cloudwatch:DescribeAlarms", 2));
        assert_eq!((sim.follow(&run).await.status, hits(sim).len()), (Status::Succeeded, 1));
    });
}

#[test]
fn a_role_that_a_function_leaves_is_drained_before_it_loses_anything_and_restored_before_the_return() {
    let on = |role: &str, old_policies: Value| {
        let trust = ["lambda.amazonaws.com"];
        json!({
            "options": {"bake": {"time": "1m", "alarms": [ALARM]}, "deadline": "50s"},
            "roles": {"old": {"trust": trust, "policies": old_policies}, "new": {"trust": trust}},
            "functions": {"api": {"functionName": "fn-a", "role": role}},
        })
    };
    story(async |sim| {
        apply(sim, &on("old", json!([aws_policy(3)]))).await;
        let_writes_age().await;
        let (run, forward) = writes_of(sim, async {
            let run = start(sim, &on("new", json!([]))).await;
            until_it_bakes(sim).await;
            run
        })
        .await;
        assert!(
            forward.gap("lambda:UpdateFunctionConfiguration", "iam:DetachRolePolicy")
                >= u64::from(FUNCTION_TIMEOUT) * 1000
        );
        sim.world().aws.set_alarm(ALARM, true);
        let (_, back) = writes_of(sim, sim.follow(&run)).await;
        assert!(back.gap("iam:AttachRolePolicy", "lambda:UpdateFunctionConfiguration") >= 8_000);
    });
}

#[test]
fn a_deletion_comes_after_the_bake_and_the_plan_says_so() {
    story(async |sim| {
        apply(
            sim,
            &with(&generous(), json!({"roles.spare": {"trust": ["ec2.amazonaws.com"], "policies": [aws_policy(1)]}})),
        )
        .await;
        let plan = sim.plan(NAME, &sim.order(NAME, &strict("1m"))).await.unwrap();
        assert!(plan.warnings.iter().any(|it| it.resource == "roles.spare" && it.message.contains("no bake can show")));
        assert_eq!(plan.steps.last().unwrap().summary, "bake for 60 s, watching a-errors");
        let (_, writes) = writes_of(sim, apply(sim, &strict("1m"))).await;
        assert!(writes.gap("iam:DetachUserPolicy", "iam:DeleteRole") >= 60_000);
    });
}

#[test]
fn a_role_that_gets_its_first_boundary_cannot_lose_a_policy_in_the_same_bake() {
    story(async |sim| {
        sim.world().aws.attach_policy(&settle_spec::Principal::role("old-role-a"), &aws_policy(5)).unwrap();
        let adopting = with(
            &strict("1m"),
            json!({"roles.app": {"name": "old-role-a", "adopt": true, "trust": ["ec2.amazonaws.com"]}}),
        );
        assert!(
            refused(sim, sim.order(NAME, &adopting))
                .await
                .message
                .contains("nothing can be taken from it before the bake")
        );
    });
}

/// At the list prices of us-east-1, in millionths of a dollar. An invocation is taken to bill 100 ms of 256 MB.
#[test]
fn an_hour_of_baking_costs_under_a_cent() {
    story(async |sim| {
        let (run, _) = baking(sim, "1h").await;
        let before = sim.world().usage.clone();
        assert_eq!(sim.follow(&run).await.status, Status::Succeeded);
        let after = sim.world().usage.clone();
        let calls = |service| (after.calls_to(service) - before.calls_to(service)) as f64;
        let cost = 25.0 * (after.transitions - before.transitions) as f64
            + 0.62 * (after.invocations - before.invocations) as f64
            + 10.0 * calls("cloudwatch:")
            + 0.625 * calls("dynamodb:");
        println!("{cost} millionths of a dollar");
        assert!(calls("cloudwatch:") >= 79.0 && cost < 10_000.0, "{cost}");
    });
}

#[test]
fn a_grant_that_a_stuck_run_may_have_removed_still_goes_before_the_bake() {
    let grants = [
        ("queueGrants", "sqs:SetQueueAttributes"),
        ("topicGrants", "sns:SetTopicAttributes"),
        ("keyGrants", "kms:CreateGrant"),
    ];
    for (section, write) in grants {
        story(async |sim| {
            sim.world().aws.delays.iam_to_policies = settle_sim::aws::Span(0, 0);
            let role = json!({"roles": {"app": {"trust": ["ec2.amazonaws.com"]}}});
            apply(sim, &role).await;
            // The grant is written but never confirmed, the run fails, and the rollback cannot take the grant away.
            let granting =
                json!({section: fleets_and_grants_spec()[section], "options.bake": {"time": "10m", "alarms": [ALARM]}});
            sim.world().faults.rules.push(Rule::once(Mishap::CrashAfter, write, 0));
            let run = start(sim, &with(&role, granting)).await;
            until(sim, write).await;
            always(sim, Mishap::Deny, if section == "keyGrants" { "kms:" } else { write });
            sim.cancel(&run).await;
            assert_eq!(sim.follow(&run).await.status, Status::Stuck);
            assert_eq!(hits(sim).len(), 1);
            sim.world().heal();

            let run = apply(sim, &with(&role, json!({"options.bake": {"time": "1m"}}))).await;
            assert_eq!((bake_status(&run), run.warnings), (StepStatus::Done, Vec::new()), "{section}");
        });
    }
}

#[test]
fn a_deadline_too_short_for_a_new_grant_and_then_a_revocation_is_refused() {
    let granting = |operation: &str, options: Value| {
        let key = &fleets_and_grants_spec()["keyGrants"]["data"]["key"];
        let grant = json!({"key": key, "role": "app", "operations": [operation]});
        json!({"options": options, "roles": {"app": {"trust": ["ec2.amazonaws.com"]}}, "keyGrants": {"data": grant}})
    };
    story(async |sim| {
        apply(sim, &granting("Decrypt", json!({}))).await;
        let fault = refused(sim, sim.order(NAME, &granting("Encrypt", json!({"bake": {"time": "1m"}})))).await;
        assert!(fault.message.contains("600 s in all"), "{fault:?}");
        apply(sim, &granting("Encrypt", json!({"bake": {"time": "1m"}, "deadline": "11m"}))).await;
    });
}
