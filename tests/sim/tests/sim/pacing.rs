//! A large run under AWS's rate limits, and what a small one costs.

use futures::future::join_all;
use serde_json::{Value, json};
use settle_core::api::Status;
use settle_sim::{
    Mishap, RateLimits, Rule, Sim,
    account::{allow, aws_policy},
    aws::{Delays, Millis, Span},
};

use crate::{door_support::*, support::*};

const ROLES: usize = 120;

/// Each role has two policies attached and one inline.
fn many_roles() -> Value {
    let mut spec = json!({});
    for number in 0..ROLES {
        let policies = [format!("p{number}"), format!("p{}", (number + 1) % ROLES)];
        spec["policies"][&policies[0]] = json!({"document": allow("s3:GetObject")});
        spec["roles"][format!("r{number}")] =
            json!({"trust": ["ec2.amazonaws.com"], "policies": policies, "inlinePolicies": {"own": allow("s3:*")}});
    }
    spec
}

struct Effort {
    millis: Millis,
    calls: u64,
    throttled: u64,
    /// The least time in which the busiest action's rate limit lets its calls through.
    best_millis: Millis,
}

async fn effort_under_limits<T>(sim: &Sim, act: impl Future<Output = T>) -> Effort {
    sim.with(|world| {
        world.faults.latency = Span(100, 100);
        world.faults.rate_limits = Some(RateLimits::default());
        world.usage.calls.clear();
    });
    let began_at = sim.now();
    act.await;
    let millis = sim.now() - began_at;
    let world = sim.world();
    let limits = world.faults.rate_limits.as_ref().unwrap();
    let best_millis = (limits.busiest()[0].2 * 1000.0) as Millis;
    let effort =
        Effort { millis, calls: world.usage.calls_to("iam:"), throttled: limits.refusals.values().sum(), best_millis };
    println!("{millis} ms of {best_millis}, {} calls, {:?}", effort.calls, limits.refusals);
    effort
}

#[test]
fn a_large_run_stays_close_to_the_rate_limits_and_few_of_its_calls_are_throttled() {
    traced(false, async |sim| {
        sim.world().cold_starts = 0.0;
        let applying = effort_under_limits(sim, apply(sim, &many_roles())).await;
        let destroying = effort_under_limits(sim, destroy(sim)).await;
        for Effort { millis, calls, throttled, best_millis } in [applying, destroying] {
            assert!(throttled > 0 && throttled * 10 < calls, "{throttled} of {calls} calls were throttled");
            assert!(millis < best_millis * 2, "{millis} ms, where the limits allow {best_millis}");
        }
    });
}

#[test]
fn a_plan_does_not_leave_all_reads_of_inline_policies_to_the_end_where_they_share_one_rate_limit() {
    traced(false, async |sim| {
        apply(sim, &many_roles()).await;
        let_writes_age().await;
        let planning = effort_under_limits(sim, apply(sim, &many_roles())).await;
        let Effort { millis, calls, throttled, best_millis } = planning;
        assert!(throttled > 0 && throttled * 10 < calls, "{throttled} of {calls} calls were throttled");
        assert!(millis * 2 < best_millis * 3, "{millis} ms, where the limits allow {best_millis}");
    });
}

#[test]
fn throttling_that_is_not_ours_does_not_make_a_large_run_miss_its_deadline() {
    traced(false, async |sim| {
        sim.with(|world| (world.cold_starts, world.faults.throttles_one_in) = (0.0, 3));
        apply(sim, &many_roles()).await;
        assert!(sim.world().faults.fired.values().sum::<u64>() > 200);
    });
}

/// In a burst of deployments, a step that tried less often the longer it had waited would lose to each newer one.
#[test]
fn a_step_that_has_long_been_throttled_still_gets_three_tries_in_half_a_minute() {
    story(async |sim| {
        sim.world().faults.rules.push(Rule { times: 40, ..Rule::always(Mishap::Throttle, "iam:CreateRole") });
        apply(sim, &one_role()).await;
        let tries = hits(sim);
        assert!(tries.len() == 40 && tries[39] - tries[0] > 120_000, "{tries:?}");
        assert!(tries.windows(4).all(|tries| tries[3] - tries[0] < 40_000), "{tries:?}");
    });
}

#[test]
fn a_lost_reply_does_not_slow_the_other_calls_of_its_operation() {
    let attach_time = |mishaps: usize| {
        traced(false, async |sim| {
            sim.with(|world| (world.cold_starts, world.faults.latency) = (0.0, Span(100, 100)));
            sim.world().faults.rules.push(Rule { times: mishaps, ..Rule::always(Mishap::LoseReply, "iam:Attach") });
            let (_, writes) = writes_of(sim, apply(sim, &many_roles())).await;
            assert_eq!(hits(sim).len(), mishaps);
            let times = writes.times("iam:AttachRolePolicy");
            times[2 * ROLES - 5] - times[0]
        })
    };
    // One wave waits for the reply, and others for the role's lease. Pacing would add twice as much.
    let (usual, after_loss) = (attach_time(0), attach_time(1));
    assert!(after_loss < usual + 10_000, "{after_loss} ms against {usual}");
}

#[test]
fn a_step_that_waits_for_its_call_to_land_does_not_contend_for_its_own_lease() {
    story(async |sim| {
        let role = json!({"trust": ["ec2.amazonaws.com"], "policies": [aws_policy(1)]});
        let rules = [Mishap::LoseReply, Mishap::Throttle].map(|mishap| Rule::once(mishap, "iam:Attach", 0));
        sim.with(|world| (world.aws.delays, world.faults.rules) = (Delays::default(), rules.into()));
        let run = apply(sim, &json!({"roles": {"one": role, "other": role}})).await;
        assert!(sim.world().faults.rules.iter().all(|rule| rule.hits.len() == 1));
        assert!(run.steps.iter().all(|step| step.attempts <= 2), "{:#?}", run.steps);
    });
}

#[test]
fn twenty_deployments_at_once_take_about_as_long_as_two() {
    let millis = |count: usize| {
        traced(false, async |sim| {
            sim.with(|world| (world.aws.delays, world.installation.max_concurrent_runs) = (Default::default(), 50));
            let apply = async |name: String| ends(sim, &name, sim.order(&name, &fleet()), Status::Succeeded).await;
            let runs = join_all((0..count).map(|number| apply(format!("team-{number}")))).await;
            runs.iter().map(ended_at).max().unwrap()
        })
    };
    let (two, twenty) = (millis(2), millis(20));
    println!("{two} ms for two, {twenty} ms for twenty");
    assert!(twenty * 2 < two * 3, "{twenty} ms against {two}");
}

#[test]
fn the_other_launches_follow_the_first_in_its_invocation_and_only_once_it_is_accepted() {
    let effort = |count: usize| {
        story(async |sim| {
            sim.with(|world| {
                world.aws.delays = Delays { iam_to_ec2: Span::exactly(15), ..Delays::default() };
                world.faults.latency = Span(100, 100);
            });
            apply(sim, &with(&fleet(), json!({"instances.web.count": count}))).await;
            sim.with(|world| (world.usage.calls["ec2:RunInstances"] - count as u64, world.usage.transitions))
        })
    };
    let ((refusals, transitions), of_five) = (effort(1), effort(5));
    assert!(refusals > 0);
    assert_eq!(of_five, (refusals, transitions));
}

#[test]
fn steps_of_one_operation_share_an_invocation() {
    let transitions = |policies: usize| {
        story(async |sim| {
            let policy = |number| (format!("p{number}"), json!({"document": allow("s3:GetObject")}));
            let policies: serde_json::Map<_, _> = (0..policies).map(policy).collect();
            apply(sim, &json!({"policies": policies, "options": {"settle": "0s"}})).await;
            sim.world().usage.transitions
        })
    };
    assert_eq!(transitions(8), transitions(1));
}
