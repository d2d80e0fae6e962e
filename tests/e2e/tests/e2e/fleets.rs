//! A spec becomes a ready fleet.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_sdk_ec2::types::{LaunchTemplateInstanceNetworkInterfaceSpecificationRequest, RequestLaunchTemplateData};
use serde_json::json;
use settle_e2e::{AwsError, Call, Deployment, Effect, Faults, Rule, eventually, quick};

use crate::evidence::*;

#[tokio::test]
async fn the_web_fleet_is_five_instances_on_its_profile_and_applying_it_again_writes_nothing() {
    let test = Deployment::new("web");
    test.faults(Faults::typical()).await;
    let spec = test.example("web-fleet");

    let run = test.apply(&spec).await.succeeds();

    let account = test.snapshot().await;
    assert_eq!(all(&account, "instance").len(), 5);
    for (group, count, kind) in [("front", 2, "t3.micro"), ("back", 3, "t3.small")] {
        assert_eq!(ids_of(&run, group).len(), count);
        assert_eq!(items(&run["outputs"]["instances"][group]["privateIps"]).len(), count);
        for instance in ids_of(&run, group).iter().map(|id| &account[&format!("instance/{id}")]) {
            assert_eq!(instance["profile"], arn_of(&run, "instanceProfiles", "web"));
            assert_eq!([&instance["state"], &instance["type"]], ["running", kind]);
            assert_eq!(instance["tags"]["team"], "storefront");
        }
    }
    assert_eq!(only(&account, "profile")["role"], name_of(&run, "roles", "web"));
    assert_eq!(items(&only(&account, "role")["policies"]).len(), 2);
    assert_mentions(&only(&account, "role")["inlinePolicies"]["boot-secrets"], "shop-secrets/web/*");
    assert!(gap_ms(&test.calls().await, "AttachRolePolicy", "RunInstances") >= 8000, "the default of `settle`");

    // Reads may still be stale, which must not look like a change.
    test.forget_calls().await;
    let again = test.apply(&spec).await.succeeds();
    assert_no_writes(&test).await;
    assert_eq!(again["outputs"], run["outputs"]);
}

#[tokio::test]
async fn no_launch_is_tried_until_the_last_policy_is_older_than_settle() {
    let test = Deployment::new("settle");
    let late = test.rule(Rule::new(Effect::Slow(Duration::from_secs(2))).action("PutRolePolicy")).await;

    let run = test.apply(&format!("{}options: {{settle: 5s}}", test.example("web-fleet"))).await.succeeds();

    assert_eq!(late.fired().await, 1);
    let calls = test.calls().await;
    assert_eq!(done(&calls, "AttachRolePolicy").len(), 2);
    for permission in ["AttachRolePolicy", "PutRolePolicy"] {
        assert!(gap_ms(&calls, permission, "RunInstances") >= 5000, "{permission} had not settled");
    }
    assert!(items(&run["steps"]).iter().all(|step| step["status"] == "done"), "{run:#}");
}

#[tokio::test]
async fn a_launch_outlasts_both_profile_errors_and_the_state_machine_does_the_waiting() {
    let test = Deployment::new("lag");
    test.faults(Faults::consumers_lag(never())).await;
    test.start(&format!("{FLEET}options: {{settle: 0s}}")).await;

    refusal(&test, "RunInstances", "Invalid IAM Instance Profile").await;
    test.faults(Faults { ec2_role: never(), ..Faults::calm() }).await;
    refusal(&test, "RunInstances", "has no associated IAM Roles").await;
    eventually("the run says what it waits for", async || {
        let run = test.command("status", &[]).await.succeeds();
        run["steps"].to_string().contains("EC2 cannot see the profile's role yet").then_some(())
    })
    .await;
    eventually("a Wait state is entered", async || history(&test).await.contains("Wait for propagation").then_some(()))
        .await;
    test.faults(Faults::calm()).await;

    test.finish().await.succeeds();
    assert_eq!(test.instances().await.len(), 2);
    let history = history(&test).await;
    for expected in ["Claim", "Plan", "Make", "Settle.NotYet", "Commit", "Finish"] {
        assert!(history.contains(expected), "{expected} is not in {history:?}");
    }
}

#[tokio::test]
async fn each_launch_repeats_its_own_call_under_its_own_token() {
    let test = Deployment::new("retry");
    let message = "Value (app) for parameter iamInstanceProfile.arn is invalid. Invalid IAM Instance Profile ARN";
    let unseen = Effect::Error(AwsError::new(400, "InvalidParameterValue", message));
    let lost = test.rule(Rule::new(Effect::LoseReply).action("RunInstances").nth(3)).await;
    let refused_after_a_success = test.rule(Rule::new(unseen).action("RunInstances").nth(2)).await;

    let run = test.apply(&quick(&edited(FLEET, &[("count: 2", "count: 3")]))).await.succeeds();

    assert_eq!((lost.fired().await, refused_after_a_success.fired().await), (1, 1));
    let launches = test.calls_to("RunInstances").await;
    let tokens: BTreeSet<_> = launches.iter().map(|call| call.parameter("ClientToken").unwrap()).collect();
    assert!(launches.len() >= 5);
    assert_eq!((tokens.len(), ids_of(&run, "web").len(), test.instances().await.len()), (3, 3, 3));
}

#[tokio::test]
async fn a_run_succeeds_only_once_its_instances_run_with_their_profile() {
    let test = Deployment::new("confirm");
    test.faults(Faults { boot: Duration::from_secs(3), ..Faults::calm() }).await;
    let bare = test.rule(Rule::new(Effect::LaunchWithoutProfile).action("RunInstances").nth(2)).await;

    let run = test.apply(&quick(FLEET)).await.succeeds();

    assert_eq!(bare.fired().await, 1);
    assert_eq!(done(&test.calls().await, "AssociateIamInstanceProfile").len(), 1);
    let account = test.snapshot().await;
    let profiles: Vec<_> = all(&account, "instance").iter().map(|instance| &instance["profile"]).collect();
    assert_eq!(profiles, [arn_of(&run, "instanceProfiles", "app"); 2]);
}

const EVERY_FIELD: &str = r##"
tags: {team: storefront}
instances:
  web:
    count: 3
    instanceProfile: PROFILE
    imageId: ami-0123456789abcdef0
    instanceType: t3.small
    subnetIds: [subnet-0000000a, subnet-0000000b]
    securityGroupIds: [sg-0000000a, sg-0000000b]
    keyName: ops key
    userData: "#!/bin/sh\necho ${HOME} é\n"
    rootVolume: {size: 20, type: gp3, iops: 3500, throughput: 150, encrypted: true, kmsKeyId: alias/ebs}
    waitFor: statusOk
    tags: {Name: "web, front & <back>"}
"##;

#[tokio::test]
async fn every_field_of_an_instance_reaches_ec2_in_the_launch() {
    let test = Deployment::new("fields");
    let profile = test.existing_profile("web").await;
    let spec = quick(&edited(EVERY_FIELD, &[("PROFILE", &format!("'{}'", profile.arn))]));

    let run = test.apply(&spec).await.succeeds();

    let calls = test.calls().await;
    assert_eq!(actions(&test.writes().await), ["RunInstances"; 3], "tags need no second call");
    for launch in done(&calls, "RunInstances") {
        assert_sent(
            launch,
            &[
                ("IamInstanceProfile.Arn", &profile.arn),
                ("ImageId", "ami-0123456789abcdef0"),
                ("InstanceType", "t3.small"),
                ("SecurityGroupId.1", "sg-0000000a"),
                ("SecurityGroupId.2", "sg-0000000b"),
                ("KeyName", "ops key"),
                ("UserData", "IyEvYmluL3NoCmVjaG8gJHtIT01FfSDDqQo="),
                ("MetadataOptions.HttpTokens", "required"),
                ("BlockDeviceMapping.1.DeviceName", "/dev/xvda"),
                ("BlockDeviceMapping.1.Ebs.VolumeSize", "20"),
                ("BlockDeviceMapping.1.Ebs.VolumeType", "gp3"),
                ("BlockDeviceMapping.1.Ebs.Iops", "3500"),
                ("BlockDeviceMapping.1.Ebs.Throughput", "150"),
                ("BlockDeviceMapping.1.Ebs.Encrypted", "true"),
                ("BlockDeviceMapping.1.Ebs.KmsKeyId", "alias/ebs"),
                ("TagSpecification.1.ResourceType", "instance"),
                ("TagSpecification.2.ResourceType", "volume"),
            ],
        );
        for tags in [launch_tags(launch, 1), launch_tags(launch, 2)] {
            assert_eq!([tags["team"], tags["Name"]], ["storefront", "web, front & <back>"]);
        }
    }
    assert_in_order(&calls, &["RunInstances", "DescribeInstanceStatus"]);
    let account = test.snapshot().await;
    let subnets: Vec<_> = ids_of(&run, "web").iter().map(|id| &account[&format!("instance/{id}")]["subnet"]).collect();
    assert_eq!(subnets, ["subnet-0000000a", "subnet-0000000b", "subnet-0000000a"]);
    assert_converged(&test, &spec).await;
}

#[tokio::test]
async fn a_launch_template_an_ssm_image_and_metadata_options_reach_ec2_as_written() {
    let test = Deployment::new("template");
    let spec = "
        instances:
          templated: {launchTemplate: {name: $NAME-base, version: 3}}
          resolved:
            imageId: resolve:ssm:/shop/image
            instanceType: t3.nano
            rootVolume: {size: 9, deviceName: /dev/sda1}
            metadataOptions: {httpTokens: optional, hopLimit: 2}";

    test.apply(&quick(spec)).await.succeeds();

    let calls = test.calls().await;
    let (resolved, templated): (Vec<_>, Vec<_>) =
        done(&calls, "RunInstances").into_iter().partition(|call| call.parameter("ImageId").is_some());
    assert_sent(
        templated[0],
        &[
            ("LaunchTemplate.LaunchTemplateName", &test.name_for("base")),
            ("LaunchTemplate.Version", "3"),
            ("MetadataOptions.HttpTokens", "required"),
        ],
    );
    assert_eq!(templated[0].parameter("InstanceType"), None, "it would override the template's");
    assert_sent(
        resolved[0],
        &[
            ("ImageId", "resolve:ssm:/shop/image"),
            ("BlockDeviceMapping.1.DeviceName", "/dev/sda1"),
            ("MetadataOptions.HttpTokens", "optional"),
            ("MetadataOptions.HttpPutResponseHopLimit", "2"),
        ],
    );
    assert!(!actions(&calls).contains(&"DescribeInstanceStatus"), "only `statusOk` waits for the checks");
}

#[tokio::test]
async fn subnets_beside_a_template_with_network_interfaces_are_refused() {
    let test = Deployment::new("interfaces");
    let interface = LaunchTemplateInstanceNetworkInterfaceSpecificationRequest::builder().device_index(0).build();
    let data = RequestLaunchTemplateData::builder().network_interfaces(interface).build();
    let create = test.direct().ec2.create_launch_template().launch_template_name(test.name_for("base"));
    create.launch_template_data(data).send().await.unwrap();

    let spec = quick("instances: {web: {launchTemplate: $NAME-base, subnetIds: [subnet-0000000a]}}");

    assert_mentions(&refused(&test, &spec, "invalid").await["hint"], "Remove `subnetIds`");
}

#[tokio::test]
async fn the_next_type_is_tried_when_capacity_is_short() {
    let test = Deployment::new("types");
    let short = test.rule(Rule::new(Effect::NoCapacity).action("RunInstances").containing("t3.micro")).await;

    test.apply(&quick(&edited(FLEET, &[("t3.micro", "[t3.micro, t3a.micro]")]))).await.succeeds();

    assert_eq!(short.fired().await, 2);
    let account = test.snapshot().await;
    let types: Vec<_> = all(&account, "instance").iter().map(|instance| &instance["type"]).collect();
    assert_eq!(json!(types), json!(["t3a.micro", "t3a.micro"]));
}

#[track_caller]
fn assert_sent(call: &Call, expected: &[(&str, &str)]) {
    for (name, value) in expected {
        assert_eq!(call.parameter(name), Some(*value), "{name} in {:#?}", call.parameters);
    }
}

fn launch_tags(launch: &Call, specification: usize) -> BTreeMap<&str, &str> {
    let field = |index: usize, name| launch.parameter(&format!("TagSpecification.{specification}.Tag.{index}.{name}"));
    (1..).map_while(|index| field(index, "Key").zip(field(index, "Value"))).collect()
}
