//! The rows of the change table for instances.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use settle_e2e::{Deployment, Faults, Outcome, quick, settle_binary};

use crate::evidence::*;

#[tokio::test]
async fn a_new_image_never_leaves_fewer_than_count_instances_running() {
    const BOOT_MS: u64 = 3000;
    let test = Deployment::new("image");
    let first = quick(&edited(FLEET, &[("count: 2", "count: 3")]));
    let second = edited(&first, &[("ami-0123456789abcdef0", "ami-0fedcba9876543210")]);
    let old = given(&test, &first).await;
    test.faults(Faults { boot: Duration::from_millis(BOOT_MS), ..Faults::calm() }).await;

    let new = test.apply(&second).await.succeeds();

    // Only these two calls change how many run, so the log covers every moment.
    let writes = test.writes().await;
    assert_eq!(actions(&writes), ["RunInstances", "RunInstances", "RunInstances", "TerminateInstances"]);
    let all_running_ms = writes[..3].iter().map(|launch| launch.started_ms + BOOT_MS).max().unwrap();
    assert!(writes[3].started_ms >= all_running_ms, "the old ones went while a new one was pending");
    let account = test.snapshot().await;
    let images: Vec<_> = all(&account, "instance").iter().map(|instance| &instance["image"]).collect();
    assert_eq!(images, ["ami-0fedcba9876543210"; 3]);
    assert!(ids_of(&new, "web").iter().all(|id| !ids_of(&old, "web").contains(id)));
}

#[tokio::test]
async fn each_field_that_cannot_change_in_place_launches_first_and_then_terminates() {
    let replace = async |(field, fields): (&str, &str)| {
        let test = Deployment::new("replace");
        let first = quick("instances: {web: {imageId: ami-0123456789abcdef0, instanceType: t3.micro}}");
        let second = edited(&first, &[("instanceType: t3.micro", fields)]);
        let old = given(&test, &first).await;

        let plan = test.plan(&second).await.succeeds();
        let new = test.apply(&second).await.succeeds();

        assert_eq!(steps(&plan, "replace")[0]["reason"], format!("{field} cannot change in place"));
        assert_eq!(steps(&plan, "terminate")[0]["before"]["ids"], json!(ids_of(&old, "web")));
        assert!(!plan.to_string().contains("hunter2"), "user data may be secret");
        assert_eq!(actions(&test.writes().await), ["RunInstances", "TerminateInstances"], "{field}");
        assert!(test.snapshot().await.into_keys().eq([format!("instance/{}", ids_of(&new, "web")[0])]));
    };
    let changes = [
        ("instanceType", "instanceType: t3.large"),
        ("subnetId", "instanceType: t3.micro, subnetIds: [subnet-0000000a]"),
        ("keyName", "instanceType: t3.micro, keyName: ops"),
        ("userData", "instanceType: t3.micro, userData: echo hunter2"),
        ("rootVolume", "instanceType: t3.micro, rootVolume: {size: 30}"),
        ("launchTemplate", "instanceType: t3.micro, launchTemplate: base"),
    ];
    join_all(changes.map(replace)).await;
}

#[tokio::test]
async fn a_plan_makes_replacements_and_terminations_stand_out() {
    let test = Deployment::new("loud");
    given(&test, &quick(FLEET)).await;
    let spec = test.spec(&quick(&edited(FLEET, &[("t3.micro", "t3.large"), ("trust", "path: /moved/, trust")])));
    let mut command = test.sandbox.command(settle_binary());
    command.args(["plan", "-"]);

    let shown = Outcome::of(command, spec.as_bytes()).await.stdout;

    for words in ["REPLACE", "TERMINATE", "t3.micro", "t3.large", "a path cannot change"] {
        assert!(shown.contains(words), "{words} is not in\n{shown}");
    }
    assert_no_writes(&test).await;
}

#[tokio::test]
async fn the_highest_indexes_come_and_go_with_count() {
    let test = Deployment::new("scale");
    let fleet_of = |count: &str| quick(&edited(FLEET, &[("count: 2", count)]));
    let two = given(&test, &fleet_of("count: 2")).await;

    let four = test.apply(&fleet_of("count: 4")).await.succeeds();
    assert_eq!(ids_of(&four, "web")[..2], ids_of(&two, "web"));
    assert_eq!(test.instances().await.len(), 4);

    let one = test.apply(&fleet_of("count: 1")).await.succeeds();
    assert_eq!(ids_of(&one, "web"), ids_of(&two, "web")[..1]);
    let left: Vec<_> = test.instances().await.into_iter().filter_map(|instance| instance.instance_id).collect();
    assert_eq!(left, ids_of(&one, "web"));
    assert_eq!(actions(&test.writes().await), ["RunInstances", "RunInstances", "TerminateInstances"]);
}

#[tokio::test]
async fn security_groups_and_tags_change_in_place() {
    let test = Deployment::new("groups");
    let first = quick(&edited(FLEET, &[("count: 2", "securityGroupIds: [sg-0000000a], tags: {tier: web}")]));
    let second = edited(&first, &[("sg-0000000a", "sg-0000000b, sg-0000000c"), ("tier", "layer")]);
    let old = given(&test, &first).await;

    let new = test.apply(&second).await.succeeds();

    assert_eq!(new["outputs"], old["outputs"]);
    let account = test.snapshot().await;
    let instance = only(&account, "instance");
    assert_eq!(instance["securityGroups"], json!(["sg-0000000b", "sg-0000000c"]));
    assert_eq!(json!([instance["tags"]["layer"], instance["tags"]["tier"]]), json!(["web", null]));
    assert_converged(&test, &second).await;
}

#[tokio::test]
async fn metadata_options_the_default_group_and_a_volumes_tags_are_set_in_place() {
    let test = Deployment::new("inplace");
    let first = quick(&edited(FLEET, &[("count: 2", "securityGroupIds: [sg-0000000a], tags: {tier: web}")]));
    let second =
        edited(&first, &[("securityGroupIds: [sg-0000000a]", "metadataOptions: {hopLimit: 2}"), ("tier", "layer")]);
    let old = given(&test, &first).await;

    let new = test.apply(&second).await.succeeds();

    assert_eq!(new["outputs"], old["outputs"]);
    let (ec2, instance) = (&test.direct().ec2, test.instances().await.remove(0));
    assert_eq!(instance.metadata_options().unwrap().http_put_response_hop_limit, Some(2));
    let group = instance.security_groups()[0].group_id().unwrap();
    let groups = ec2.describe_security_groups().group_ids(group).send().await.unwrap();
    assert_eq!(groups.security_groups()[0].group_name(), Some("default"));
    let volume = instance.block_device_mappings()[0].ebs().unwrap().volume_id().unwrap();
    let volumes = ec2.describe_volumes().volume_ids(volume).send().await.unwrap();
    let keys: Vec<_> = volumes.volumes()[0].tags().iter().filter_map(|tag| tag.key()).collect();
    assert!(keys.contains(&"layer") && !keys.contains(&"tier"), "{keys:?}");
    assert_converged(&test, &second).await;
}

#[tokio::test]
async fn a_profile_with_a_new_role_is_replaced_on_running_and_on_stopped_instances() {
    let test = Deployment::new("stopped");
    let first = quick(&edited(FLEET, &[("roles:", "roles:\n  other: {trust: [ec2.amazonaws.com]}")]));
    let old = given(&test, &first).await;
    let [running, stopped] = ids_of(&old, "web")[..] else { panic!("{old:#}") };
    test.direct().ec2.stop_instances().instance_ids(stopped).send().await.unwrap();
    test.faults(Faults::consumers_lag(never())).await;

    test.start(&edited(&first, &[("{role: app}", "{role: other}")])).await;
    refusal(&test, "ReplaceIamInstanceProfileAssociation", "Invalid IAM Instance Profile").await;
    test.faults(Faults::calm()).await;

    let (new, account) = (test.finish().await.succeeds(), test.snapshot().await);
    assert_eq!(only(&account, "profile")["role"], name_of(&new, "roles", "other"));
    for (id, state) in [(running, "running"), (stopped, "stopped")] {
        let instance = &account[&format!("instance/{id}")];
        assert_eq!([&instance["state"], &instance["profile"]], [state, arn_of(&new, "instanceProfiles", "app")]);
    }
    let calls = test.calls().await;
    assert_eq!(done(&calls, "DisassociateIamInstanceProfile").len(), 1, "the running one is never without a profile");
    assert_eq!(done(&calls, "AssociateIamInstanceProfile")[0].parameter("InstanceId"), Some(stopped));
    for moved in ["AssociateIamInstanceProfile", "ReplaceIamInstanceProfileAssociation"] {
        assert_in_order(&calls, &[moved, "RemoveRoleFromInstanceProfile", "DeleteInstanceProfile"]);
    }
}

#[tokio::test]
async fn removing_an_association_puts_back_the_profile_that_was_there() {
    let test = Deployment::new("borrow");
    let first = test.existing_profile("first").await;
    let (with, without) = tokio::join!(test.existing_instance("a", Some(&first)), test.existing_instance("b", None));
    let before = test.snapshot().await;
    let own = "roles: {app: {trust: [ec2.amazonaws.com]}}\ninstanceProfiles: {app: {role: app}}";
    let spec = format!("{own}\nassociations: {{old: {{instanceIds: [{with}, {without}], instanceProfile: app}}}}");

    let run = test.apply(&quick(&spec)).await.succeeds();
    let account = test.snapshot().await;
    let profiles: Vec<_> = all(&account, "instance").iter().map(|instance| &instance["profile"]).collect();
    assert_eq!(profiles, [arn_of(&run, "instanceProfiles", "app"); 2]);

    test.apply(&quick(own)).await.succeeds();
    assert_eq!(all(&test.snapshot().await, "instance"), all(&before, "instance"));
}
