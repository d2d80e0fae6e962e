use std::ops::Range;

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use serde_json::json;
use settle_sim::{
    Broken, GENES, Sabotage, Shape, Sim, Tally,
    account::{PATH, create_outside_role},
    run_seed,
    scale::{Load, measure},
    simulate,
};

use crate::support::*;

fn keeps_every_promise(seed: u64) -> Tally {
    run_seed(seed, None, false).unwrap_or_else(|broken| panic!("{broken}\nreplay: settle-soak --seed {seed}"))
}

#[test]
fn five_hundred_seeds_keep_every_promise() {
    let tally_of = |seeds: Range<u64>| {
        let mut tally = Tally::default();
        for seed in seeds {
            tally.add(keeps_every_promise(seed));
        }
        tally
    };
    // This is the longest test, so it uses a second core.
    let tally = std::thread::scope(|scope| {
        let other_half = scope.spawn(|| tally_of(250..500));
        let mut tally = tally_of(0..250);
        tally.add(other_half.join().expect("the seeds of the other half keep every promise"));
        tally
    });
    let mishaps = [
        "Deny",
        "Throttle",
        "LoseReply",
        "LandLate",
        "LandVeryLate",
        "CrashBefore",
        "CrashAfter",
        "Duplicate",
        "LostStatusEvent",
        "Skew",
        "Neighbour",
        "Vandal",
        "Release",
        "ScaleOut",
        "MemberTrouble",
    ];
    let outcomes = [
        "run Succeeded",
        "run Failed",
        "run Cancelled",
        "run Stuck",
        "door Drift",
        "door Reaper",
        "run ended by an alarm",
        "run retiring by time",
        "run in a member",
    ];
    for name in mishaps.map(|it| format!("mishap {it}")).into_iter().chain(outcomes.map(String::from)) {
        assert!(tally.0.contains_key(&name), "no seed had a {name}");
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..10 {
        assert_eq!(run_seed(seed, None, false).unwrap(), run_seed(seed, None, false).unwrap());
    }
}

/// Some seed breaks the promise under the sabotage, and keeps every promise without it.
fn assert_caught(sabotage: Sabotage, finding: &str) {
    let is_caught = |seed: &u64| run_seed(*seed, Some(sabotage), false).is_err_and(|broken| has(&broken, finding));
    let seed = (0..500).find(is_caught).unwrap_or_else(|| panic!("no seed caught {sabotage:?}"));
    println!("seed {seed} caught {sabotage:?}");
    keeps_every_promise(seed);
}

fn has(broken: &Broken, start: &str) -> bool {
    broken.findings.iter().any(|finding| finding.starts_with(start))
}

#[test]
fn without_the_settle_pause_a_workload_starts_on_a_young_permission() {
    assert_caught(Sabotage::Settle, "promise 1: a workload starts too soon");
}

#[test]
fn without_an_undo_a_failed_run_leaves_its_edit() {
    assert_caught(Sabotage::Undo, "promise 2: the rollback left");
}

#[test]
fn without_the_bake_a_run_commits_unwatched() {
    assert_caught(Sabotage::Bake, "bake: the run commits");
}

#[test]
fn without_the_drain_a_role_goes_from_under_an_invocation() {
    assert_caught(Sabotage::Drain, "promise 3");
}

#[test]
fn without_the_deadline_a_run_goes_on_past_it() {
    assert_caught(Sabotage::Deadline, "promise 4: the run still writes after its deadline");
}

#[test]
fn without_the_cancel_a_run_commits_after_it() {
    assert_caught(Sabotage::Cancel, "promise 4: the run commits after its cancel");
}

#[test]
fn without_short_waits_a_run_is_slow_to_stop() {
    assert_caught(Sabotage::ShortWaits, "promise 4: the run still waits");
}

#[test]
fn without_the_lease_a_role_gets_two_writers() {
    assert_caught(Sabotage::Lease, "promise 5");
}

#[test]
fn without_the_client_token_an_instance_gets_a_twin() {
    assert_caught(Sabotage::ClientToken, "promise 6");
}

/// No random story has somebody else take the name of a role that we made, so this one is written out.
#[test]
fn without_the_ownership_token_somebody_elses_role_is_deleted() {
    let destroy_after_the_name_is_taken = |sabotage| {
        simulate(1, true, async |sim| {
            sim.world().sabotage(sabotage);
            apply(sim, &json!({"roles": {"app": {"name": "taken", "trust": ["ec2.amazonaws.com"]}}})).await;
            sim.world().aws.delete_role("taken").unwrap();
            create_outside_role(&mut sim.world().aws, "taken", PATH, &["ec2"]).unwrap();
            destroy(sim).await;
        })
    };
    let broken = destroy_after_the_name_is_taken(Some(Sabotage::OwnershipToken)).unwrap_err();
    assert!(has(&broken, "promise 7: it is not ours, and no spec names it, in iam:DeleteRole"), "{broken}");
    destroy_after_the_name_is_taken(None).unwrap();
}

#[test]
fn applying_one_spec_and_then_another_equals_applying_the_other_and_destroy_leaves_nothing() {
    let config = Config { cases: 100, failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let shape = || vec(any::<u8>(), GENES).prop_map(|genes| Shape { genes, is_plain: true });
    let outcome = runner.run(&(shape(), shape()), |(first, second)| {
        let after_both = traced(false, async |sim| apply_in_turn(sim, &[&first, &second]).await);
        let after_second = traced(false, async |sim| apply_in_turn(sim, &[&second]).await);
        prop_assert_eq!(after_both, after_second);
        Ok(())
    });
    outcome.unwrap();
}

/// Returns the account after the last spec.
async fn apply_in_turn(sim: &Sim, shapes: &[&Shape]) -> Vec<String> {
    let before = facts(sim);
    for shape in shapes {
        let spec = shape.document(NAME, &sim.world().aws);
        apply(sim, &spec).await;
        assert_eq!(sim.plan(NAME, &sim.order(NAME, &spec)).await.unwrap().steps, [], "{spec}");
    }
    let applied = sim.world().aws.anonymous_facts();
    destroy(sim).await;
    assert_eq!(facts(sim), before);
    sim.check_nothing_claimed();
    applied
}

#[test]
fn a_burst_of_deployments_runs_near_the_rate_limits() {
    let measured = measure(Load::Burst, 300, settle_sim::account::MAX_CONCURRENT_RUNS, false).unwrap();
    assert!(measured.meets_targets(), "{measured}");
}

#[test]
fn deployments_that_contend_for_one_role_all_get_their_turn() {
    let measured = measure(Load::OneRole, 200, settle_sim::account::MAX_CONCURRENT_RUNS, false).unwrap();
    assert!(measured.meets_targets(), "{measured}");
}
