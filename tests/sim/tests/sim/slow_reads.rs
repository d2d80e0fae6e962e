//! Plans and drift checks that take more reading than one invocation has time for.

use serde_json::{Value, json};
use settle_core::api::{PlanView, Reason, Rejection};
use settle_sim::{
    Mishap, RateLimits, Sim,
    account::{allow, aws_policy},
    aws::{Millis, Span},
    simulate, sleep,
};

use crate::{door_support::*, support::*};

/// The first release's command line tries a request this often.
const TRIES_OF_OLD_CLIENT: usize = 4;

fn roles(count: usize, inline_policies: usize) -> Value {
    let mut spec = json!({});
    for number in 0..count {
        let role = &mut spec["roles"][format!("r{number}")];
        *role = json!({"trust": ["ec2.amazonaws.com"], "policies": [aws_policy(1)]});
        for index in 0..inline_policies {
            role["inlinePolicies"][format!("p{index}")] = allow("s3:*");
        }
    }
    spec
}

/// Deploys with no delays, and then slows every call down.
fn slow_story(spec: &Value, latency: Millis, tell: impl AsyncFnOnce(&Sim)) {
    let told = simulate(1, false, async |sim| {
        sim.world().cold_starts = 0.0;
        apply(sim, spec).await;
        let_writes_age().await;
        sim.with(|world| world.cold_starts = 1.0);
        sim.world().faults.latency = Span(latency, latency);
        tell(sim).await;
    });
    told.unwrap_or_else(|broken| panic!("{broken}"));
}

/// A client that knows only that a 503 may be tried again.
async fn retrying(tries: usize, ask: impl AsyncFn() -> Result<PlanView, Rejection>) -> PlanView {
    for _ in 0..tries {
        match ask().await {
            Ok(answer) => return answer,
            Err(rejection) => assert_eq!(rejection.reason, Reason::Unavailable, "{rejection}"),
        }
        sleep(1000).await;
    }
    panic!("no answer in {tries} tries");
}

fn attachments(plan: &PlanView) -> usize {
    plan.steps.iter().filter(|step| step.summary.starts_with("attach")).count()
}

fn throttles(sim: &Sim) -> u64 {
    sim.world().faults.fired.get(&Mishap::Throttle).copied().unwrap_or(0)
}

#[test]
fn three_hundred_roles_are_read_while_every_fifth_call_is_throttled() {
    let spec = roles(300, 2);
    slow_story(&spec, 100, async |sim| {
        detach_by_hand(sim, "r7");
        let order = sim.order(NAME, &spec);
        sim.world().faults.throttles_one_in = 5;
        let plan = retrying(TRIES_OF_OLD_CLIENT, async || sim.plan(NAME, &order).await).await;
        assert_eq!((attachments(&plan), plan.steps[0].resource.as_str()), (1, "roles.r7"));
        assert_eq!(retrying(TRIES_OF_OLD_CLIENT, async || sim.drift(NAME).await).await.steps, plan.steps);

        check_on_schedule(sim).await;
        sim.check_drift(3).await;
        assert_eq!(events(sim, "Drift Detected")[0]["digest"], plan.digest);
        assert_eq!(counted(sim, "DriftChecksFailed"), 0);
        assert!(throttles(sim) > 900);

        sim.world().faults.heal();
        sim.world().faults.rate_limits = Some(RateLimits::default());
        assert_eq!(retrying(TRIES_OF_OLD_CLIENT, async || sim.drift(NAME).await).await.steps, plan.steps);
        assert!(!sim.world().faults.rate_limits.as_ref().unwrap().refusals.is_empty());
    });
}

#[test]
fn one_role_with_more_inline_policies_than_an_invocation_can_read_is_planned_and_applied() {
    let spec = roles(1, 60);
    slow_story(&spec, 600, async |sim| {
        sim.world().faults.throttles_one_in = 5;
        let before = sim.world().usage.calls_to("iam:GetRolePolicy");
        assert_eq!(retrying(5, async || sim.drift(NAME).await).await.steps, []);
        let calls = sim.world().usage.calls_to("iam:GetRolePolicy") - before;
        assert!(throttles(sim) > 10 && calls <= 60 + throttles(sim), "{calls} calls: something was read twice");
        assert_eq!(apply(sim, &spec).await.steps, []);
    });
}

/// Such a read is made five times, so one of the five is always throttled.
#[test]
fn a_read_that_contradicts_a_recent_write_gets_past_the_throttling() {
    story(async |sim| {
        apply(sim, &one_role()).await;
        detach_by_hand(sim, "app");
        sleep(2000).await;
        sim.world().faults.throttles_one_in = 5;
        assert_eq!(attachments(&sim.drift(NAME).await.unwrap()), 1);
        assert!(throttles(sim) > 0);
    });
}

#[test]
fn a_service_that_throttles_everything_is_not_hammered() {
    slow_story(&roles(30, 0), 20, async |sim| {
        sim.world().faults.throttles_one_in = 1;
        let rejection = sim.drift(NAME).await.unwrap_err();
        assert_eq!((rejection.reason, rejection.fault.aws_code.as_deref()), (Reason::Unavailable, Some("Throttling")));
        assert!(throttles(sim) < 40, "{}", throttles(sim));
    });
}

#[test]
fn each_unfinished_answer_says_how_far_it_has_got() {
    slow_story(&roles(60, 1), 2500, async |sim| {
        let progress = async || json!(sim.drift(NAME).await.unwrap_err().fault)["progress"].clone();
        let (first, second) = (progress().await, progress().await);
        assert!(second["reads"].as_u64() > first["reads"].as_u64(), "{first} {second}");
        assert!(second["remaining"].as_u64() < first["remaining"].as_u64(), "{first} {second}");
    });
}

/// Starts a drift report that cannot finish, lets `meanwhile` pass, and damages every role. A report that used any of
/// the earlier reads would miss some of the damage.
fn assert_reads_afresh_after(meanwhile: impl AsyncFnOnce(&Sim)) {
    slow_story(&roles(40, 0), 3000, async |sim| {
        assert_eq!(sim.drift(NAME).await.unwrap_err().reason, Reason::Unavailable);
        sim.world().faults.latency = Span::exactly(0);
        meanwhile(sim).await;
        for number in 0..40 {
            detach_by_hand(sim, &format!("r{number}"));
        }
        assert_eq!(attachments(&sim.drift(NAME).await.unwrap()), 40);
    });
}

#[test]
fn kept_reads_are_not_used_after_an_answer() {
    assert_reads_afresh_after(async |sim| {
        let before = sim.world().usage.calls_to("iam:");
        assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
        assert!(sim.world().usage.calls_to("iam:") - before < 100, "the kept reads were not used");
        assert!(sim.world().table.items().all(|item| !item.key.sort.contains("reads")));
    });
}

#[test]
fn kept_reads_are_not_used_after_a_run() {
    assert_reads_afresh_after(async |sim| drop(apply(sim, &roles(40, 0)).await));
}

#[test]
fn kept_reads_are_not_used_once_the_client_has_gone() {
    assert_reads_afresh_after(async |_| sleep(61_000).await);
}

#[test]
fn kept_reads_are_not_used_when_old_however_often_the_client_asks() {
    assert_reads_afresh_after(async |sim| {
        sim.world().faults.throttles_one_in = 1;
        for _ in 0..31 {
            sim.drift(NAME).await.unwrap_err();
            sleep(30_000).await;
        }
        sim.world().faults.heal();
    });
}

#[test]
fn kept_reads_are_not_used_for_another_spec() {
    let spec = roles(40, 0);
    slow_story(&spec, 3000, async |sim| {
        assert_eq!(sim.plan(NAME, &sim.order(NAME, &spec)).await.unwrap_err().reason, Reason::Unavailable);
        sim.world().faults.latency = Span::exactly(0);
        for number in 0..40 {
            detach_by_hand(sim, &format!("r{number}"));
        }
        let other = sim.order(NAME, &with(&spec, json!({"roles.r0.description": "new"})));
        assert_eq!(attachments(&sim.plan(NAME, &other).await.unwrap()), 40);
    });
}

#[test]
fn a_change_during_a_long_check_is_found_by_a_further_check() {
    slow_story(&roles(40, 0), 2000, async |sim| {
        check_on_schedule(sim).await;
        let damaged: Vec<_> = (0..40).map(|number| detach_by_hand(sim, &format!("r{number}"))).collect();
        sim.report_change(settle_core::drift::Subject::Role(damaged[0].clone())).await;
        sim.check_drift(20).await;
        let last = events(sim, "Drift Detected").pop().expect("drift is published");
        assert_eq!(attachments(&serde_json::from_value(last).unwrap()), 40);
        assert!(sim.world().table.items().all(|item| item.key.partition != "drift"), "a check is still due");
    });
}
