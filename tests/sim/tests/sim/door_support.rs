//! What the tests of the doors and the drift checks share.

use serde_json::{Value, json};
use settle_core::{
    api::{DeploymentView, RunView},
    drift,
    limits::RECENT,
    query,
};
use settle_sim::{Actor, Sim, account::aws_policy, sleep};
use settle_spec::Principal;

use crate::support::*;

/// One role with one managed policy.
pub fn one_role() -> Value {
    json!({"roles": {"app": {"trust": ["ec2.amazonaws.com"], "policies": [aws_policy(1)]}}})
}

/// Waits until reads outrank the inventory again.
pub async fn let_writes_age() {
    sleep(u64::from(RECENT + 1) * 1000).await;
}

pub fn shown(sim: &Sim) -> DeploymentView {
    sim.probe(async |env| query::deployment(&env, NAME).await).unwrap()
}

pub fn latest_run(sim: &Sim) -> RunView {
    shown(sim).latest_run.unwrap()
}

/// Takes the managed policy off one of the deployment's roles, and returns the role's name.
pub fn detach_by_hand(sim: &Sim, key: &str) -> String {
    let role = shown(sim).outputs.roles[key].name.clone();
    sim.world().as_vandal(NAME, |aws| aws.detach_policy(&Principal::role(&role), &aws_policy(1))).unwrap();
    role
}

pub async fn check_on_schedule(sim: &Sim) {
    sim.invoke(Actor::outside_runs("drift"), async |env| drift::on_schedule(&env).await).await.unwrap().unwrap();
}

pub fn events(sim: &Sim, detail_type: &str) -> Vec<Value> {
    sim.world().events.iter().filter(|(it, _)| it == detail_type).map(|(_, detail)| detail.clone()).collect()
}

/// How often the metric with this name in CloudWatch was counted.
pub fn counted(sim: &Sim, name: &str) -> usize {
    sim.world().metrics.iter().filter(|metric| format!("{metric:?}") == name).count()
}
