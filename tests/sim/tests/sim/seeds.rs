use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use settle_sim::{
    GENES, Sabotage, Shape, Sim, Tally, run_seed,
    scale::{Load, measure},
};

use crate::support::*;

#[test]
fn five_hundred_seeds_keep_every_promise() {
    let mut tally = Tally::default();
    for seed in 0..500 {
        tally.add(
            run_seed(seed, None, false).unwrap_or_else(|broken| panic!("{broken}\nreplay: settle-soak --seed {seed}")),
        );
    }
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
    ];
    let outcomes = ["run Succeeded", "run Failed", "run Cancelled", "run Stuck", "door Drift", "door Reaper"];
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

fn is_caught(sabotage: Sabotage, promise: &str) -> bool {
    let findings = (0..500).filter_map(|seed| run_seed(seed, Some(sabotage), false).err()).flat_map(|it| it.findings);
    findings.into_iter().any(|finding| finding.starts_with(promise))
}

#[test]
fn without_the_lease_a_role_gets_two_writers() {
    assert!(is_caught(Sabotage::Lease, "promise 5"));
}

#[test]
fn without_the_client_token_an_instance_gets_a_twin() {
    assert!(is_caught(Sabotage::ClientToken, "promise 6"));
}

#[test]
fn without_the_drain_a_role_goes_from_under_an_invocation() {
    assert!(is_caught(Sabotage::Drain, "promise 3"));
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
