//! Between Auto Scaling's types and the core's.

use aws_sdk_autoscaling::types::{
    Activity, AutoScalingGroup, Instance, LaunchTemplateSpecification, MixedInstancesPolicy, ScalingActivityStatusCode,
};
use settle_core::ports::{GroupView, ScalingActivity, TemplateChoice, VersionChoice};

use crate::time::time_of;

pub fn view(mut group: AutoScalingGroup) -> Option<GroupView> {
    // Only a group that is being deleted has a status.
    if group.status().is_some_and(|status| !status.is_empty()) {
        return None;
    }
    let of_policy = group.mixed_instances_policy.iter_mut().flat_map(specifications);
    let mut templates: Vec<_> = group.launch_template.iter_mut().chain(of_policy).filter_map(|it| choice(it)).collect();
    templates.sort();
    templates.dedup();
    let stays = |instance: &&Instance| {
        let state = instance.lifecycle_state().map_or("", |state| state.as_str());
        !state.contains("Terminat") && !state.starts_with("Detach")
    };
    let subnet = group.vpc_zone_identifier().and_then(|subnets| subnets.split(',').next()).map(str::trim);
    Some(GroupView {
        name: group.auto_scaling_group_name()?.into(),
        templates,
        subnet: subnet.filter(|subnet| !subnet.is_empty()).map(Into::into),
        has_warm_pool: group.warm_pool_configuration.is_some(),
        operator: group.operator().and_then(|operator| operator.principal.clone()),
        members: group.instances().iter().filter(stays).filter_map(|instance| instance.instance_id.clone()).collect(),
    })
}

fn choice(specification: &LaunchTemplateSpecification) -> Option<TemplateChoice> {
    let version = VersionChoice::parse(specification.version().unwrap_or_default());
    Some(TemplateChoice { id: specification.launch_template_id.clone()?, version })
}

/// The policy's own template, and those of its overrides.
fn specifications(policy: &mut MixedInstancesPolicy) -> impl Iterator<Item = &mut LaunchTemplateSpecification> {
    policy.launch_template.iter_mut().flat_map(|template| {
        let overrides =
            template.overrides.iter_mut().flatten().filter_map(|it| it.launch_template_specification.as_mut());
        template.launch_template_specification.iter_mut().chain(overrides)
    })
}

pub fn pinned(template: &str, number: u64) -> LaunchTemplateSpecification {
    LaunchTemplateSpecification::builder().launch_template_id(template).version(number.to_string()).build()
}

pub fn pinned_policy(mut policy: MixedInstancesPolicy, template: &str, number: u64) -> MixedInstancesPolicy {
    for specification in specifications(&mut policy) {
        // A reply has both a template's id and its name, and a request may have only one.
        specification.launch_template_name = None;
        if specification.launch_template_id() == Some(template) {
            *specification = pinned(template, number);
        }
    }
    // Naming either On-Demand share in an update removes the group's distribution segments.
    if let Some(distribution) =
        policy.instances_distribution.as_mut().filter(|it| !it.distribution_segments().is_empty())
    {
        distribution.on_demand_base_capacity = None;
        distribution.on_demand_percentage_above_base_capacity = None;
    }
    policy
}

pub fn activity(activity: Activity) -> Option<ScalingActivity> {
    use ScalingActivityStatusCode::*;
    Some(ScalingActivity {
        started_at: time_of(activity.start_time()?),
        is_over: matches!(activity.status_code, Some(Successful | Failed | Cancelled)),
        failure: activity.status_message.filter(|_| activity.status_code == Some(Failed)),
    })
}
