//! `hold`: what an apply keeps for a caller that moves its own resources afterwards, and how that is retired.

use serde_json::{Value, json};
use settle_core::{
    api::{RunView, Status},
    desk::{self, ApplyOptions, Order},
    ports::LaunchSettings,
    query,
};
use settle_sim::{
    Actor, Sim,
    aws::{LaunchRequest, bare_settings},
    sleep,
};

use crate::{door_support::*, support::*};

fn role_under(key: &str, options: Value) -> Value {
    json!({
        "options": options,
        "roles": {key: {"name": key, "trust": ["ec2.amazonaws.com"], "policies": [settle_sim::account::aws_policy(1)]}},
        "instanceProfiles": {key: {"name": key, "role": key}},
    })
}

async fn apply_with_hold(sim: &Sim, spec: &Value, hold: bool) -> RunView {
    let options = ApplyOptions { hold: Some(hold), ..ApplyOptions::default() };
    let run = sim.follow(&sim.submit_with(&sim.request(NAME, sim.order(NAME, spec)), &options).await.unwrap()).await;
    assert_eq!(run.status, Status::Succeeded, "{:?}", run.error);
    run
}

async fn retire_through(sim: &Sim, last: u32) -> RunView {
    let request = sim.request(NAME, Order::Retire);
    let run =
        sim.invoke(Actor::outside_runs("http"), async |env| desk::retire_through(&env, request, last).await).await;
    let run = sim.follow(&run.unwrap().unwrap()).await;
    assert_eq!(run.status, Status::Succeeded, "{:?}", run.error);
    run
}

fn roles(sim: &Sim) -> Vec<&'static str> {
    ["blue", "green", "red"].into_iter().filter(|name| sim.world().aws.roles.get(&name.to_string()).is_some()).collect()
}

#[test]
fn what_leaves_the_spec_stays_until_its_own_generation_is_retired_whichever_door_applies() {
    story(async |sim| {
        apply_with_hold(sim, &role_under("blue", json!({})), true).await;
        let plan = sim.plan(NAME, &sim.order(NAME, &role_under("green", json!({})))).await.unwrap();
        assert_eq!((plan.keeps_replaced, &*plan.outputs.unwrap().roles["green"].name), (true, "green"));
        apply_with_hold(sim, &role_under("green", json!({})), true).await;
        apply(sim, &role_under("red", json!({}))).await;
        apply(sim, &role_under("red", json!({"settle": 9}))).await;
        assert_eq!((shown(sim).generation, roles(sim)), (2, vec!["blue", "green", "red"]));

        retire_through(sim, 0).await;
        assert_eq!(roles(sim), ["green", "red"]);
        assert_eq!(writes_of(sim, retire_through(sim, 0)).await.1.actions(), [""; 0]);
        retire_through(sim, 1).await;
        assert_eq!(roles(sim), ["red"]);
    });
}

#[test]
fn a_drift_repair_retires_nothing_that_is_held() {
    story(async |sim| {
        for key in ["blue", "green"] {
            apply_with_hold(sim, &role_under(key, json!({"onDrift": "repair"})), true).await;
        }
        let_writes_age().await;
        sim.world().aws.remove_role_from_profile("green", "green").unwrap();
        sleep(2000).await;
        check_on_schedule(sim).await;
        let (_, writes) = writes_of(sim, sim.come_to_rest()).await;
        assert_eq!((writes.actions(), roles(sim)), (vec!["iam:AddRoleToInstanceProfile"], vec!["blue", "green"]));
    });
}

#[test]
fn an_explicit_drain_runs_from_the_retirement_and_not_from_the_apply() {
    story(async |sim| {
        for key in ["blue", "green"] {
            apply_with_hold(sim, &role_under(key, json!({"drain": "90s"})), true).await;
        }
        let_writes_age().await;
        let asked_at = sim.now();
        let (_, writes) = writes_of(sim, retire_through(sim, 0)).await;
        assert!(writes.times("iam:DetachRolePolicy")[0] >= asked_at + 90_000, "{writes:?}");
    });
}

#[test]
fn a_profile_that_an_instance_still_has_is_a_warning_until_it_can_go() {
    story(async |sim| {
        let run = apply_with_hold(sim, &role_under("blue", json!({})), true).await;
        let_writes_age().await;
        let settings =
            LaunchSettings { profile: Some(run.outputs.instance_profiles["blue"].arn.clone()), ..bare_settings() };
        let launch = LaunchRequest {
            token: "theirs".into(),
            instance_type: None,
            subnet: None,
            tags: Default::default(),
            settings,
        };
        let instance = sim.world().aws.run_instance(launch).unwrap().id;
        let green = role_under("green", json!({}));
        apply_with_hold(sim, &green, true).await;

        for run in [retire_through(sim, 0).await, apply_with_hold(sim, &green, true).await] {
            assert!(run.warnings.iter().any(|warning| warning.message.contains(&instance)), "{:?}", run.warnings);
            assert_eq!(roles(sim), ["blue", "green"]);
        }
        sim.world().aws.terminate(&[instance]).unwrap();
        let_writes_age().await;
        apply_with_hold(sim, &green, true).await;
        assert_eq!(roles(sim), ["green"]);
    });
}

#[test]
fn the_time_of_a_later_retirement_starts_when_the_generation_ends() {
    story(async |sim| {
        for key in ["blue", "green"] {
            apply_with_hold(sim, &role_under(key, json!({"retire": "1h"})), true).await;
        }
        sleep(2 * 3_600_000).await;
        retire_through(sim, 0).await;
        sleep(3_000_000).await;
        assert_eq!(roles(sim), ["blue", "green"]);
        sleep(900_000).await;
        assert_eq!(roles(sim), ["green"]);
    });
}

#[test]
fn turning_hold_off_lets_the_apply_delete_again() {
    story(async |sim| {
        for (key, hold) in [("blue", true), ("green", true), ("red", false)] {
            apply_with_hold(sim, &role_under(key, json!({})), hold).await;
        }
        assert_eq!((shown(sim).hold, roles(sim)), (false, vec!["red"]));
    });
}

#[test]
fn retiring_a_generation_of_no_deployment_succeeds_and_makes_none() {
    story(async |sim| {
        retire_through(sim, 3).await;
        assert!(sim.probe(async |env| query::deployments(&env, None, 10).await).unwrap().items.is_empty());
    });
}
