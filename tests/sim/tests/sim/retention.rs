//! `retire: DURATION`.

use serde_json::{Value, json};
use settle_core::api::{Action, Door, Status};
use settle_sim::{
    Sim,
    account::{SHARED, aws_policy},
    aws::{EPOCH, Millis},
    sleep,
};

use crate::{door_support::*, support::*};

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;

fn coloured(colour: &str, retire: &str) -> Value {
    json!({
        "options": {"retire": retire},
        "roles": {"app": {"namePrefix": format!("{colour}-"), "trust": ["ec2.amazonaws.com"], "policies": [aws_policy(1)]}},
        "instanceProfiles": {"app": {"namePrefix": format!("{colour}-"), "role": "app"}},
        "bucketGrants": {"assets": {"bucket": SHARED, "role": "app", "actions": ["s3:GetObject"]}},
    })
}

/// Until when each kept resource stays, on the simulation's clock.
fn kept_until(sim: &Sim) -> Vec<Option<Millis>> {
    shown(sim).kept.iter().map(|kept| kept.until.map(|until| until.0 - EPOCH.0)).collect()
}

#[test]
fn what_was_replaced_goes_by_itself_and_nothing_runs_meanwhile() {
    story(async |sim| {
        apply(sim, &coloured("blue", "6h")).await;
        let due = ended_at(&apply(sim, &coloured("green", "6h")).await) + 6 * HOUR;
        sleep(3 * HOUR).await;
        // An apply in between does not start the time again.
        apply(sim, &coloured("green", "6h")).await;
        assert_eq!(kept_until(sim), [Some(due); 3]);
        let state = || (facts(sim), sim.world().executions.started());
        let before = state();

        sleep(due - sim.now() - 1_000).await;
        assert_eq!(state(), before);
        assert!(sim.world().executions.running().is_empty());
        sleep(2 * MINUTE).await;
        let run = latest_run(sim);
        assert_eq!((run.action, run.door, run.status), (Action::Retire, Door::Reaper, Status::Succeeded));
        assert!(!has_fact(sim, "blue-") && shown(sim).retiring.is_empty());
        assert_eq!(sim.world().unfinished(), None);
    });
}

#[test]
fn going_back_in_time_puts_the_same_role_into_service_and_each_replacement_has_its_own_time() {
    story(async |sim| {
        let first = apply(sim, &coloured("blue", "2h")).await;
        apply(sim, &coloured("green", "2h")).await;
        sleep(HOUR).await;
        let (back, writes) = writes_of(sim, apply(sim, &coloured("blue", "2h"))).await;
        assert_eq!((back.outputs, writes.actions()), (first.outputs, vec![]));
        sleep(HOUR + 10 * MINUTE).await;
        apply(sim, &coloured("red", "2h")).await;
        assert!(has_fact(sim, "green-") && has_fact(sim, "blue-"));
        sleep(HOUR).await;
        assert!(!has_fact(sim, "green-") && has_fact(sim, "blue-"));
        sleep(HOUR + 5 * MINUTE).await;
        assert!(!has_fact(sim, "blue-") && has_fact(sim, "red-"));
    });
}

#[test]
fn a_recent_use_puts_the_retirement_off_and_is_reported() {
    story(async |sim| {
        let blue = apply(sim, &coloured("blue", "6h")).await.outputs.roles["app"].name.clone();
        apply(sim, &coloured("green", "6h")).await;
        sleep(5 * HOUR).await;
        let (used_at, before) = (sim.now(), facts(sim));
        sim.world().aws.roles_last_used.insert(blue, used_at);

        sleep(HOUR + 5 * MINUTE).await;
        assert_eq!(facts(sim), before);
        assert!(latest_run(sim).warnings[0].message.contains("so its retirement is put off"));
        assert!(shown(sim).kept.iter().any(|kept| kept.last_used.is_some_and(|at| at.0 == EPOCH.0 + used_at)));
        assert_eq!(kept_until(sim), [Some(ended_at(&latest_run(sim)) + 6 * HOUR); 3]);
        sleep(6 * HOUR).await;
        assert!(!has_fact(sim, "blue-"));
    });
}

#[test]
fn a_use_from_before_the_replacement_puts_nothing_off() {
    story(async |sim| {
        let blue = apply(sim, &coloured("blue", "10m")).await.outputs.roles["app"].name.clone();
        sim.with(|world| world.aws.roles_last_used.insert(blue, world.aws.now));
        apply(sim, &coloured("green", "10m")).await;
        sleep(12 * MINUTE).await;
        assert!(!has_fact(sim, "blue-"));
    });
}

#[test]
fn the_times_follow_the_committed_spec() {
    story(async |sim| {
        apply(sim, &coloured("blue", "1h")).await;
        let replaced_at = ended_at(&apply(sim, &coloured("green", "1h")).await);
        apply(sim, &coloured("green", "3h")).await;
        assert_eq!(kept_until(sim), [Some(replaced_at + 3 * HOUR); 3]);
        apply(sim, &coloured("green", "manual")).await;
        sleep(4 * HOUR).await;
        assert_eq!((kept_until(sim), has_fact(sim, "blue-")), (vec![None; 3], true));
    });
}

#[test]
fn a_retirement_waits_for_a_run_that_is_under_way() {
    story(async |sim| {
        apply(sim, &coloured("blue", "5m")).await;
        apply(sim, &coloured("green", "5m")).await;
        let baking = with(&coloured("green", "5m"), json!({"options.bake": {"time": "20m"}, "tags.team": "red"}));
        apply(sim, &baking).await;
        sleep(3 * MINUTE).await;
        assert!(!has_fact(sim, "blue-"));
    });
}
