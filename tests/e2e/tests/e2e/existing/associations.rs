use serde_json::Value;
use settle_e2e::{Delay, Deployment, Effect, Faults, Named, Rule, eventually, quick};

use super::{fail_once, output};
use crate::faults::assert_says;

const PROFILE: &str = "roles: {app: {trust: [ec2.amazonaws.com]}}\ninstanceProfiles: {app: {role: app}}";

fn associating(ids: &[String]) -> String {
    format!("{PROFILE}\nassociations: {{fleet: {{instanceIds: [{}], instanceProfile: app}}}}", ids.join(", "))
}

async fn instance(fleet: &Deployment, profile: Option<&Named>, is_stopped: bool) -> String {
    let id = fleet.existing_instance("host", profile).await;
    if is_stopped {
        fleet.direct().ec2.stop_instances().instance_ids(&id).send().await.unwrap();
    }
    id
}

/// Running and stopped, each with a profile and without.
async fn four_instances(fleet: &Deployment) -> Vec<String> {
    let old = fleet.existing_profile("old").await;
    let kinds = [(None, false), (None, true), (Some(&old), false), (Some(&old), true)];
    futures::future::join_all(kinds.map(|(profile, is_stopped)| instance(fleet, profile, is_stopped))).await
}

async fn profiles_of(fleet: &Deployment, ids: &[String]) -> Vec<Value> {
    let snapshot = fleet.snapshot().await;
    ids.iter().map(|id| snapshot[&format!("instance/{id}")]["profile"].clone()).collect()
}

#[tokio::test]
async fn a_new_profile_reaches_running_and_stopped_instances_and_the_earlier_one_comes_back() {
    let fleet = Deployment::new("fleet");
    let ids = four_instances(&fleet).await;
    let before = fleet.snapshot().await;
    fleet.faults(Faults::consumers_lag(Delay::seconds(3600.0))).await;
    fleet.start(&quick(&associating(&ids))).await;
    let is_refused = |call: &settle_e2e::Call| call.service == "ec2" && !call.succeeded();
    eventually("EC2 refuses the profile", async || fleet.writes().await.into_iter().find(is_refused)).await;
    fleet.faults(Faults::calm()).await;

    let run = fleet.finish().await.succeeds();

    assert_eq!(profiles_of(&fleet, &ids).await, [output(&run, "instanceProfiles", "app", "arn"); 4]);
    for id in &ids {
        let calls = fleet.sandbox.proxy.calls(id, 0).await.unwrap();
        let last = calls.iter().rfind(|call| call.service == "ec2").unwrap();
        assert_eq!(last.action, "DescribeIamInstanceProfileAssociations", "{id} is confirmed");
    }
    fleet.apply(&quick(PROFILE)).await.succeeds();
    assert_eq!(
        profiles_of(&fleet, &ids).await,
        ids.iter().map(|id| before[&format!("instance/{id}")]["profile"].clone()).collect::<Vec<_>>()
    );
    fleet.destroy().await.succeeds();
    fleet.assert_back_to(&before).await;
}

#[tokio::test]
async fn a_rollback_gives_each_instance_its_earlier_profile() {
    let fleet = Deployment::new("fleet");
    let ids = four_instances(&fleet).await;
    let before = fleet.snapshot().await;

    let all_moved = async || profiles_of(&fleet, &ids).await.iter().all(|arn| arn.to_string().contains("/settle/"));
    fail_once(&fleet, &associating(&ids), all_moved).await;

    fleet.assert_back_to(&before).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_crash_between_disassociating_and_associating_resumes() {
    let fleet = settle_e2e::Sandbox::private(&[]).deployment("crash");
    let ids = [instance(&fleet, Some(&fleet.existing_profile("old").await), true).await];
    let before = fleet.snapshot().await;
    let held = Rule::new(Effect::HoldReply).action("DisassociateIamInstanceProfile").times(1);
    let held = settle_e2e::ActiveRule::add(&fleet.sandbox, held).await;
    fleet.start(&quick(&associating(&ids))).await;
    eventually("it has no profile", async || profiles_of(&fleet, &ids).await[0].is_null().then_some(())).await;

    assert_eq!(fleet.sandbox.kill_function("settle-fn-associate-profile"), 1);
    held.release().await;

    let run = fleet.finish().await.succeeds();
    assert_eq!(profiles_of(&fleet, &ids).await, [output(&run, "instanceProfiles", "app", "arn")]);
    fleet.destroy().await.succeeds();
    fleet.assert_back_to(&before).await;
}

#[tokio::test]
async fn an_instance_has_one_claimant() {
    let all = Deployment::new("claim");
    let (first, second, id) = (all.child("a"), all.child("b"), instance(&all, None, false).await);
    let spec = |deployment: &Deployment| quick(&deployment.example("associations").replace("i-0123456789abcdef0", &id));
    first.apply(&spec(&first)).await.succeeds();

    let error = &second.apply(&spec(&second)).await.exits(2)["error"];

    assert_eq!(error["kind"], "conflict");
    assert_says(error, &[&id, &first.name]);
    assert!(second.writes().await.is_empty());
}
