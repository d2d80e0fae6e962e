//! A create whose reply is lost is looked for, and only what cannot be found is waited out.

use settle_core::limits::LANDING_TIME;
use settle_sim::{
    Mishap, Rule, Sim,
    aws::{Millis, Span},
};

use crate::support::*;

const CREATES: [&str; 3] = ["iam:CreateRole", "iam:CreatePolicy", "iam:CreateInstanceProfile"];
const DOUBT: Millis = LANDING_TIME as Millis * 1000;

/// Applies the fleet with one mishap, and gives the time from that until the run's end, and how often the call was sent.
async fn suffer(sim: &Sim, mishap: Mishap, action: &'static str) -> (Millis, u64) {
    sim.with(|world| {
        world.usage.calls.clear();
        world.faults.rules.push(Rule::once(mishap, action, 0));
    });
    let run = apply(sim, &fleet()).await;
    let fired_at = hits(sim)[0];
    (ended_at(&run) - fired_at, sim.world().usage.calls[action])
}

#[test]
fn a_run_goes_on_as_soon_as_a_read_shows_what_it_made() {
    for action in CREATES {
        story(async |sim| {
            sim.world().aws.delays.iam = Span(3_000, 5_000);
            let before = facts(sim);
            let (millis, calls) = suffer(sim, Mishap::LoseReply, action).await;
            assert!(millis < DOUBT && calls == 1, "{action}: {millis} ms, {calls} calls");
            destroy(sim).await;
            assert_eq!(facts(sim), before);
        });
    }
}

#[test]
fn a_create_that_never_arrived_is_sent_again_only_when_it_can_no_longer_land() {
    for action in CREATES {
        story(async |sim| {
            let (millis, calls) = suffer(sim, Mishap::LoseRequest, action).await;
            assert!(millis > DOUBT && calls == 2, "{action}: {millis} ms, {calls} calls");
        });
    }
}
