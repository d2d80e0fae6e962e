use std::collections::BTreeSet;

use aws_sdk_autoscaling::types::{
    InstancesDistribution, LaunchTemplate, LaunchTemplateOverrides, LaunchTemplateSpecification, MixedInstancesPolicy,
};
use futures::future::join_all;
use settle_e2e::{Deployment, Faults, quick};

use super::{fail_once, output, state_of};
use crate::evidence::*;

const SPEC: &str = "roles: {app: {trust: [ec2.amazonaws.com]}}
instanceProfiles: {app: {role: app}}
autoScalingGroups: {workers: {groupName: $NAME-workers, instanceProfile: app}}";

async fn template_on_an_old_profile(fleet: &Deployment) -> String {
    fleet.existing_launch_template("template", Some(&fleet.existing_profile("old").await.arn)).await
}

/// The profiles that the running instances have.
async fn profiles(fleet: &Deployment) -> BTreeSet<Option<String>> {
    fleet.instances().await.into_iter().map(|instance| instance.iam_instance_profile?.arn).collect()
}

#[tokio::test]
async fn a_group_waits_for_its_profile_and_then_old_and_new_members_have_it() {
    let fleet = Deployment::new("group");
    let group = fleet.existing_scaling_group("workers", &template_on_an_old_profile(&fleet).await, "1").await;
    let (first_profiles, first_launch) = (profiles(&fleet).await, state_of(&fleet, "scaling-group", "workers").await);
    fleet.faults(Faults::consumers_lag(never())).await;
    fleet.start(&quick(SPEC)).await;
    refusal(&fleet, "UpdateAutoScalingGroup", "Invalid IAM Instance Profile").await;
    fleet.faults(Faults::calm()).await;

    let run = fleet.finish().await.succeeds();

    let scale_out = fleet.direct().autoscaling.set_desired_capacity().auto_scaling_group_name(group);
    scale_out.desired_capacity(3).send().await.unwrap();
    assert_eq!(fleet.instances().await.len(), 3);
    assert_eq!(profiles(&fleet).await, [Some(output(&run, "instanceProfiles", "app", "arn").into())].into());
    assert_converged(&fleet, &quick(SPEC)).await;
    fleet.destroy().await.succeeds();
    assert_eq!(
        (profiles(&fleet).await, state_of(&fleet, "scaling-group", "workers").await),
        (first_profiles, first_launch)
    );
}

#[tokio::test]
async fn a_rollback_restores_a_group_that_follows_an_alias_and_had_no_profile() {
    let roll_back = async |version| {
        let fleet = Deployment::new("alias");
        let template = fleet.existing_launch_template("template", None).await;
        fleet.existing_scaling_group("workers", &template, version).await;
        let before = fleet.snapshot().await;

        fail_once(&fleet, SPEC, async || !profiles(&fleet).await.contains(&None)).await;

        fleet.assert_back_to(&before).await;
        let versions = fleet.direct().ec2.describe_launch_template_versions().launch_template_id(template);
        let versions = versions.send().await.unwrap().launch_template_versions.unwrap();
        assert!(
            versions.into_iter().all(|it| it.launch_template_data.unwrap().iam_instance_profile.is_none()),
            "{version}"
        );
    };
    join_all(["$Latest", "$Default"].map(roll_back)).await;
}

#[tokio::test]
async fn a_mixed_instances_policy_keeps_all_but_its_version() {
    let fleet = Deployment::new("mixed");
    let (template, group) = (template_on_an_old_profile(&fleet).await, fleet.name_for("workers"));
    let policy = |version: &str| {
        let specification = LaunchTemplateSpecification::builder().launch_template_id(&template).version(version);
        let template = LaunchTemplate::builder()
            .launch_template_specification(specification.launch_template_name(fleet.name_for("template")).build())
            .overrides(LaunchTemplateOverrides::builder().instance_type("c7g.large").weighted_capacity("2").build());
        let distribution = InstancesDistribution::builder().on_demand_base_capacity(1).build();
        MixedInstancesPolicy::builder().launch_template(template.build()).instances_distribution(distribution).build()
    };
    let create = fleet.direct().autoscaling.create_auto_scaling_group().auto_scaling_group_name(&group);
    create.mixed_instances_policy(policy("1")).min_size(1).max_size(1).send().await.unwrap();

    let run = fleet.apply(&quick(SPEC)).await.succeeds();

    assert_eq!(fleet.scaling_group(&group).await.mixed_instances_policy, Some(policy("2")));
    assert_eq!(profiles(&fleet).await, [Some(output(&run, "instanceProfiles", "app", "arn").into())].into());
}
