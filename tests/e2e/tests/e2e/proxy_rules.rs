//! The rules of AWS that the sandbox adds to its emulator.

use std::time::Duration;

use aws_sdk_ec2::types::{Filter, IamInstanceProfileSpecification, InstanceType};
use settle_e2e::{Deployment, Faults, READ_POLICY, failure, trust};

use crate::proxy_bites::launch;

#[tokio::test]
async fn a_client_token_launches_once_in_a_zone() {
    let test = Deployment::new("token");
    let (aws, profile) = (test.proxied(), test.existing_profile("web").await);
    let launch = launch(aws, &profile.name).client_token(&test.name).subnet_id("subnet-00000001");
    let count = async |name: &str, value: &str| {
        let filter = Filter::builder().name(name).values(value).build();
        aws.ec2.describe_instances().filters(filter).send().await.unwrap().reservations().len()
    };

    assert!(failure(launch.clone().dry_run(true).send().await).starts_with("DryRunOperation"));
    let first = launch.clone().send().await.unwrap();
    assert_eq!(launch.clone().send().await.unwrap().instances(), first.instances());
    assert_eq!(count("client-token", &test.name).await, 1);

    let larger = launch.clone().instance_type(InstanceType::T3Large);
    assert!(failure(larger.send().await).starts_with("IdempotentParameterMismatch"));
    launch.clone().subnet_id("subnet-00000002").send().await.unwrap();
    assert_eq!(count("iam-instance-profile.arn", &profile.arn).await, 2);

    aws.ec2.terminate_instances().instance_ids(first.instances()[0].instance_id().unwrap()).send().await.unwrap();
    assert!(failure(launch.send().await).starts_with("IdempotentInstanceTerminated"));
}

#[tokio::test]
async fn only_a_running_instance_can_have_its_profile_replaced() {
    let test = Deployment::new("assoc");
    let (ec2, instance) = (&test.proxied().ec2, test.existing_instance("web", None).await);
    let profile = |name: &str| IamInstanceProfileSpecification::builder().name(name).build();
    let (old, new) = (test.existing_profile("old").await, test.existing_profile("new").await);
    let associate =
        |name| ec2.associate_iam_instance_profile().instance_id(&instance).iam_instance_profile(profile(name));

    assert!(failure(associate("absent").send().await).ends_with("Invalid IAM Instance Profile name"));
    let id = associate(&old.name).send().await.unwrap().iam_instance_profile_association.unwrap().association_id;
    assert!(failure(associate(&old.name).send().await).contains("There is an existing association"));

    let replace = ec2.replace_iam_instance_profile_association().set_association_id(id.clone());
    let replace = replace.iam_instance_profile(profile(&new.name));
    ec2.stop_instances().instance_ids(&instance).send().await.unwrap();
    assert!(failure(replace.clone().send().await).ends_with("is not the active association"));
    ec2.start_instances().instance_ids(&instance).send().await.unwrap();
    assert_ne!(replace.send().await.unwrap().iam_instance_profile_association.unwrap().association_id, id);

    ec2.modify_instance_attribute().instance_id(&instance).groups("sg-2").send().await.unwrap();
    let seen = &test.snapshot().await[&format!("instance/{instance}")];
    assert_eq!((&seen["profile"], &seen["securityGroups"][0]), (&new.arn.into(), &"sg-2".into()));
}

#[tokio::test]
async fn a_role_takes_ten_policies_that_exist_and_lists_them_in_pages() {
    let test = Deployment::new("quota");
    let (iam, role) = (&test.proxied().iam, test.existing_role("app", "ec2.amazonaws.com").await.name);
    let attach =
        |name: &str| iam.attach_role_policy().role_name(&role).policy_arn(format!("arn:aws:iam::{name}")).send();

    for absent in ["aws:policy/DoesNotExist", "123456789012:policy/absent"] {
        assert!(failure(attach(absent).await).ends_with("does not exist or is not attachable."));
    }
    for index in 0..10 {
        attach(&format!("aws:policy/Policy{index}")).await.unwrap();
    }
    assert_eq!(failure(attach("aws:policy/More").await), "LimitExceeded: Cannot exceed quota for PoliciesPerRole: 10");

    let pages = iam.list_attached_role_policies().role_name(&role).into_paginator().send().try_collect().await.unwrap();
    assert_eq!(pages.iter().map(|page| page.attached_policies().len()).collect::<Vec<_>>(), [5, 5]);
}

#[tokio::test]
async fn names_are_unique_whatever_their_case_or_path() {
    let test = Deployment::new("case");
    let (iam, name) = (&test.proxied().iam, test.existing_profile("app").await.name.to_uppercase());
    test.existing_policy("app").await;

    let role = iam.create_role().role_name(&name).assume_role_policy_document(trust("ec2.amazonaws.com"));
    assert!(failure(role.send().await).starts_with("EntityAlreadyExists"));
    let policy = iam.create_policy().policy_name(&name).path("/other/").policy_document(READ_POLICY);
    assert!(failure(policy.send().await).ends_with("Duplicate names are not allowed."));
    let second_role = iam.add_role_to_instance_profile().instance_profile_name(&name).role_name(&name);
    assert!(failure(second_role.send().await).ends_with("InstanceSessionsPerInstanceProfile: 1"));
}

#[tokio::test]
async fn a_description_comes_back_as_it_was_written() {
    let test = Deployment::new("text");
    let (iam, role) = (&test.proxied().iam, test.existing_role("app", "ec2.amazonaws.com").await.name);
    for description in ["R&D <team>", ""] {
        iam.update_role().role_name(&role).description(description).send().await.unwrap();
        assert_eq!(test.snapshot().await[&format!("role/{role}")]["description"], description);
    }
}

#[tokio::test]
async fn a_policy_holds_five_versions_and_never_reuses_an_id() {
    let test = Deployment::new("versions");
    let (iam, arn) = (&test.proxied().iam, test.existing_policy("read").await.arn);
    let create = iam.create_policy_version().policy_arn(&arn).policy_document(READ_POLICY).set_as_default(true);
    for _ in 2..=5 {
        create.clone().send().await.unwrap();
    }

    assert!(failure(create.clone().send().await).contains("can have up to 5 versions"));
    assert!(failure(iam.delete_policy().policy_arn(&arn).send().await).contains("more than one version"));
    iam.set_default_policy_version().policy_arn(&arn).version_id("v1").send().await.unwrap();
    iam.delete_policy_version().policy_arn(&arn).version_id("v5").send().await.unwrap();
    assert_eq!(create.send().await.unwrap().policy_version.unwrap().version_id(), Some("v6"));
}

#[tokio::test]
async fn a_deleted_principal_turns_into_its_unique_id() {
    let test = Deployment::new("dead");
    let (iam, gone) = (&test.proxied().iam, test.existing_role("gone", "ec2.amazonaws.com").await);
    let trusting = test.existing_role("trusting", &gone.arn).await.name;
    let id = test.snapshot().await[&format!("role/{}", gone.name)]["id"].clone();

    iam.delete_role().role_name(&gone.name).send().await.unwrap();

    let document = &test.snapshot().await[&format!("role/{trusting}")]["trust"];
    assert_eq!(document["Statement"][0]["Principal"]["AWS"], id);
    let rewrite = iam.update_assume_role_policy().role_name(trusting).policy_document(document.to_string());
    assert!(failure(rewrite.send().await).contains("Invalid principal in policy"));
}

#[tokio::test]
async fn a_function_takes_one_update_at_a_time_and_checks_its_revision_and_role() {
    let test = Deployment::new("update");
    let (lambda, name) = (&test.proxied().lambda, test.existing_function("api").await.name);
    let update = lambda.update_function_configuration().function_name(&name);
    let for_ec2 = test.existing_role("ec2", "ec2.amazonaws.com").await;
    assert!(failure(update.clone().role(for_ec2.arn).send().await).ends_with("cannot be assumed by Lambda."));

    let revision = update.clone().timeout(4).send().await.unwrap().revision_id;
    test.wait_for_function(&name).await;
    let publish = lambda.publish_version().function_name(&name).set_revision_id(revision);
    assert!(failure(publish.send().await).starts_with("PreconditionFailedException"));

    test.faults(Faults { lambda_update: Duration::from_secs(3600), ..Faults::calm() }).await;
    update.clone().timeout(5).send().await.unwrap();
    assert!(failure(update.timeout(6).send().await).contains("An update is in progress"));
    let seen = lambda.get_function().function_name(&name).send().await.unwrap().configuration.unwrap();
    assert_eq!(seen.last_update_status().unwrap().as_str(), "InProgress");
}
