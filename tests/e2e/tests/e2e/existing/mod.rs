//! Accounts that already have things in them, which others own and change.

mod adoption;
mod associations;
mod attachments;
mod bucket_grants;
mod drift;
mod drift_events;
mod grants;
mod scaling_groups;
mod services;

use aws_sdk_ec2::types::Filter;
use serde_json::Value;
use settle_e2e::{Deployment, Effect, Rule};

/// Waits for nothing else in a spec.
const LAUNCH: &str = "\ninstances: {web: {imageId: ami-0123456789abcdef0, instanceType: t3.micro}}";

/// Applies `spec` and [`LAUNCH`], and denies the launch once `has_changed` holds, so that there is work to undo.
async fn fail_once(deployment: &Deployment, spec: &str, mut has_changed: impl AsyncFnMut() -> bool) {
    let launch = deployment.rule(Rule::new(Effect::Throttle).caller("launch-instance").action("RunInstances")).await;
    deployment.rule(Rule::new(Effect::Deny).caller("launch-instance").action("RunInstances")).await;
    deployment.start(&settle_e2e::quick(&format!("{spec}{LAUNCH}"))).await;
    settle_e2e::eventually("the change is made", async || has_changed().await.then_some(())).await;
    launch.release().await;
    assert_eq!(deployment.finish().await.exits(1)["error"]["kind"], "denied");
}

/// The snapshot's entry for `KIND/$NAME-suffix`.
async fn state_of(deployment: &Deployment, kind: &str, suffix: &str) -> Value {
    deployment.snapshot().await.remove(&format!("{kind}/{}", deployment.name_for(suffix))).unwrap_or_default()
}

fn output<'a>(run: &'a Value, section: &str, key: &str, field: &str) -> &'a str {
    run["outputs"][section][key][field].as_str().expect("an output")
}

pub async fn association_of(deployment: &Deployment, instance: &str) -> String {
    let of_instance = Filter::builder().name("instance-id").values(instance).build();
    let describe = deployment.direct().ec2.describe_iam_instance_profile_associations().filters(of_instance);
    describe.send().await.unwrap().iam_instance_profile_associations()[0].association_id.clone().unwrap()
}
