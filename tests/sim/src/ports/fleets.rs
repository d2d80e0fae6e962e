//! ECS services and Auto Scaling groups.

use serde_json::Value;
use settle_core::ports::*;

use super::write_call;
use crate::{
    aws::{CLUSTER, Subject},
    process::Process,
};

#[async_trait::async_trait]
impl EcsReader for Process {
    async fn clusters(&self) -> AwsResult<Vec<String>> {
        self.list("ecs:ListClusters", |_| Ok(vec![CLUSTER.into()])).await
    }

    async fn service_names(&self, _cluster: &str) -> AwsResult<Vec<String>> {
        self.read("ecs:ListServices", |aws| Ok(aws.ecs.services.all().map(|(name, _)| name.clone()).collect())).await
    }

    async fn services(&self, cluster: &str, names: &[String]) -> AwsResult<Vec<ServiceView>> {
        self.read("ecs:DescribeServices", |aws| aws.services(cluster, names)).await
    }

    async fn task_definition(&self, name: &str) -> AwsResult<TaskDefinition> {
        self.read("ecs:DescribeTaskDefinition", |aws| aws.task_definition(name)).await
    }

    async fn tasks(&self, _cluster: &str, service: Option<&str>) -> AwsResult<Vec<TaskView>> {
        self.read("ecs:ListTasks", |aws| Ok(aws.tasks(service))).await
    }
}

#[async_trait::async_trait]
impl Ecs for Process {
    async fn register_task_definition(&self, settings: &Value, roles: &TaskRoles) -> AwsResult<String> {
        write_call!(self, "ecs:RegisterTaskDefinition", [], [settings, roles], |aws| {
            Ok(aws.register_task_definition(&settings, &roles))
        })
    }

    async fn deregister_task_definition(&self, arn: &str) -> AwsResult<()> {
        write_call!(self, "ecs:DeregisterTaskDefinition", [], [arn], |aws| aws.deregister_task_definition(&arn))
    }

    async fn update_service(&self, service: &ServiceName, revision: &str) -> AwsResult<ServiceView> {
        let name = &service.name;
        write_call!(self, "ecs:UpdateService", [Subject::Service(name.clone())], [name, revision], |aws| {
            aws.update_service(&name, &revision)
        })
    }
}

#[async_trait::async_trait]
impl AutoScalingReader for Process {
    async fn group(&self, name: &str) -> AwsResult<Option<GroupView>> {
        self.read("autoscaling:DescribeAutoScalingGroups", |aws| Ok(aws.group(name).map(|group| group.view))).await
    }

    async fn all_groups(&self) -> AwsResult<Vec<GroupView>> {
        self.list("autoscaling:DescribeAutoScalingGroups", |aws| Ok(aws.all_groups())).await
    }

    async fn is_refreshing(&self, name: &str) -> AwsResult<bool> {
        self.read("autoscaling:DescribeInstanceRefreshes", |aws| Ok(aws.group(name).unwrap_or_default().is_refreshing))
            .await
    }

    async fn scaling_activities(&self, name: &str) -> AwsResult<Vec<ScalingActivity>> {
        self.read("autoscaling:DescribeScalingActivities", |aws| Ok(aws.group(name).unwrap_or_default().activities))
            .await
    }

    async fn template_versions(
        &self,
        template: Option<&str>,
        version: VersionChoice,
    ) -> AwsResult<Vec<TemplateVersion>> {
        self.list("ec2:DescribeLaunchTemplateVersions", |aws| aws.template_versions(template, version)).await
    }
}

#[async_trait::async_trait]
impl AutoScaling for Process {
    async fn create_template_version(&self, version: &NewTemplateVersion) -> AwsResult<TemplateVersion> {
        write_call!(self, "ec2:CreateLaunchTemplateVersion", self.groups_on(&version.template_id), [version], |aws| {
            aws.create_template_version(&version)
        })
    }

    async fn delete_template_version(&self, template: &str, number: u64) -> AwsResult<()> {
        write_call!(self, "ec2:DeleteLaunchTemplateVersions", self.groups_on(template), [template], |aws| {
            aws.delete_template_version(&template, number)
        })
    }

    async fn set_default_version(&self, template: &str, number: u64) -> AwsResult<()> {
        write_call!(self, "ec2:ModifyLaunchTemplate", self.groups_on(template), [template], |aws| {
            aws.set_default_version(&template, number)
        })
    }

    async fn pin_template_version(&self, group: &str, template: &str, number: u64) -> AwsResult<()> {
        write_call!(
            self,
            "autoscaling:UpdateAutoScalingGroup",
            [Subject::Group(group.into())],
            [group, template],
            |aws| { aws.pin_template_version(&group, &template, number) }
        )
    }

    async fn try_launch(&self, _: &TemplateVersion, profile: Option<&str>, _subnet: Option<&str>) -> AwsResult<()> {
        self.read("ec2:RunInstances", |aws| aws.try_launch(profile)).await
    }
}

impl Process {
    /// A write to a template may move any group that uses it, so the checkers watch them all.
    fn groups_on(&self, template: &str) -> Vec<Subject> {
        let aws = &self.sim.world().aws;
        let using =
            aws.groups.all().filter(|(_, group)| group.view.templates.iter().any(|choice| choice.id == template));
        using.map(|(name, _)| Subject::Group(name.clone())).collect()
    }
}
