//! Auto Scaling groups, and EC2's launch templates.

mod groups;
mod templates;

use std::cmp::Reverse;

use aws_sdk_autoscaling::types::{AutoScalingGroup, InstanceRefreshStatus};
use aws_sdk_ec2::types::{IamInstanceProfileSpecification, LaunchTemplateSpecification, LaunchTemplateVersion};
use settle_core::ports::{
    AutoScaling, AutoScalingReader, AwsError, AwsResult, GroupView, NewTemplateVersion, ScalingActivity,
    TemplateVersion, VersionChoice,
};

use crate::{
    connection::{Connection, Patience},
    error::{Raw, required},
    pages::all_pages,
};

const DESCRIBE_GROUPS: &str = "autoscaling:DescribeAutoScalingGroups";
const DESCRIBE_VERSIONS: &str = "ec2:DescribeLaunchTemplateVersions";
const LARGEST_PAGE_OF_GROUPS: i32 = 100;
const RECENT_ACTIVITIES: i32 = 20;

pub struct AutoScalingAdapter {
    reads: aws_sdk_autoscaling::Client,
    writes: aws_sdk_autoscaling::Client,
    ec2_reads: aws_sdk_ec2::Client,
    ec2_writes: aws_sdk_ec2::Client,
}

impl AutoScalingAdapter {
    pub fn new(connection: &Connection) -> Self {
        let client = |patience| aws_sdk_autoscaling::Client::new(&connection.config("AUTO_SCALING", patience));
        let ec2 = |patience| aws_sdk_ec2::Client::new(&connection.config("EC2", patience));
        Self {
            reads: client(Patience::READ),
            writes: client(Patience::WRITE),
            ec2_reads: ec2(Patience::READ),
            ec2_writes: ec2(Patience::WRITE),
        }
    }

    async fn describe_group(&self, name: &str) -> AwsResult<Option<AutoScalingGroup>> {
        let request =
            self.reads.describe_auto_scaling_groups().auto_scaling_group_names(name).include_managed_resources(true);
        // A page may be short although more follow, and a missing group is taken to be deleted.
        Ok(all_pages!(request, DESCRIBE_GROUPS, |page| page.auto_scaling_groups.unwrap_or_default()).pop())
    }

    async fn describe_versions(
        &self,
        template: Option<&str>,
        version: VersionChoice,
    ) -> AwsResult<Vec<LaunchTemplateVersion>> {
        let request = (self.ec2_reads.describe_launch_template_versions())
            .set_launch_template_id(template.map(Into::into))
            .versions(version.to_string());
        Ok(all_pages!(request, DESCRIBE_VERSIONS, |page| page.launch_template_versions).concat())
    }
}

#[async_trait::async_trait]
impl AutoScalingReader for AutoScalingAdapter {
    async fn group(&self, name: &str) -> AwsResult<Option<GroupView>> {
        Ok(self.describe_group(name).await?.and_then(groups::view))
    }

    async fn all_groups(&self) -> AwsResult<Vec<GroupView>> {
        let request = (self.reads.describe_auto_scaling_groups().max_records(LARGEST_PAGE_OF_GROUPS))
            .include_instances(false)
            .include_managed_resources(true);
        let pages = all_pages!(request, DESCRIBE_GROUPS, |page| page.auto_scaling_groups);
        Ok(pages.into_iter().flatten().filter_map(groups::view).collect())
    }

    async fn is_refreshing(&self, group: &str) -> AwsResult<bool> {
        use InstanceRefreshStatus::*;
        // A group has one refresh at a time, and the newest is listed first.
        let request = self.reads.describe_instance_refreshes().auto_scaling_group_name(group).max_records(1);
        let reply = request.send().await.raw("autoscaling:DescribeInstanceRefreshes")?;
        let status = reply.instance_refreshes().first().and_then(|refresh| refresh.status());
        Ok(!matches!(status, None | Some(Successful | Failed | Cancelled | RollbackSuccessful | RollbackFailed)))
    }

    async fn scaling_activities(&self, group: &str) -> AwsResult<Vec<ScalingActivity>> {
        let request =
            self.reads.describe_scaling_activities().auto_scaling_group_name(group).max_records(RECENT_ACTIVITIES);
        let reply = request.send().await.raw("autoscaling:DescribeScalingActivities")?;
        let mut activities: Vec<_> = reply.activities.into_iter().flatten().filter_map(groups::activity).collect();
        // Auto Scaling lists those in progress first, however old they are.
        activities.sort_by_key(|activity| Reverse(activity.started_at));
        Ok(activities)
    }

    async fn template_versions(
        &self,
        template: Option<&str>,
        version: VersionChoice,
    ) -> AwsResult<Vec<TemplateVersion>> {
        Ok(self.describe_versions(template, version).await?.into_iter().filter_map(templates::view).collect())
    }
}

#[async_trait::async_trait]
impl AutoScaling for AutoScalingAdapter {
    async fn create_template_version(&self, version: &NewTemplateVersion) -> AwsResult<TemplateVersion> {
        const ACTION: &str = "ec2:CreateLaunchTemplateVersion";
        let source =
            self.describe_versions(Some(&version.template_id), VersionChoice::Number(version.source)).await?.pop();
        let source = required(source.and_then(|source| source.launch_template_data), DESCRIBE_VERSIONS, "version")?;
        let request = (self.ec2_writes.create_launch_template_version())
            .launch_template_id(&version.template_id)
            .source_version(version.source.to_string())
            .version_description(&version.description)
            .client_token(&version.client_token)
            .launch_template_data(templates::changes(&source, version.profile.as_deref()));
        required(request.send().await.raw(ACTION)?.launch_template_version.and_then(templates::view), ACTION, "version")
    }

    async fn delete_template_version(&self, template: &str, number: u64) -> AwsResult<()> {
        const ACTION: &str = "ec2:DeleteLaunchTemplateVersions";
        let request = self.ec2_writes.delete_launch_template_versions().launch_template_id(template);
        let reply = request.versions(number.to_string()).send().await.raw(ACTION)?;
        // A refusal comes inside a success.
        let failure = reply.unsuccessfully_deleted_launch_template_versions().iter().find_map(|it| it.response_error());
        failure.map_or(Ok(()), |failure| {
            Err(AwsError::new(
                ACTION,
                400,
                failure.code().map_or("", |code| code.as_str()),
                failure.message().unwrap_or_default(),
            ))
        })
    }

    async fn set_default_version(&self, template: &str, number: u64) -> AwsResult<()> {
        let request = self.ec2_writes.modify_launch_template().launch_template_id(template);
        request.default_version(number.to_string()).send().await.raw("ec2:ModifyLaunchTemplate").map(drop)
    }

    async fn pin_template_version(&self, group: &str, template: &str, number: u64) -> AwsResult<()> {
        let request = self.writes.update_auto_scaling_group().auto_scaling_group_name(group);
        // A mixed instances policy is sent back whole.
        let request = match self.describe_group(group).await?.and_then(|group| group.mixed_instances_policy) {
            Some(policy) => request.mixed_instances_policy(groups::pinned_policy(policy, template, number)),
            None => request.launch_template(groups::pinned(template, number)),
        };
        request.send().await.raw("autoscaling:UpdateAutoScalingGroup").map(drop)
    }

    async fn try_launch(
        &self,
        version: &TemplateVersion,
        profile: Option<&str>,
        subnet: Option<&str>,
    ) -> AwsResult<()> {
        let template = LaunchTemplateSpecification::builder()
            .launch_template_id(&version.template_id)
            .version(version.number.to_string());
        let profile = profile.map(|profile| {
            let (arn, name) = templates::arn_or_name(profile);
            IamInstanceProfileSpecification::builder().set_arn(arn).set_name(name).build()
        });
        let request = (self.ec2_reads.run_instances().dry_run(true).min_count(1).max_count(1))
            .launch_template(template.build())
            .set_iam_instance_profile(profile)
            .set_subnet_id(subnet.map(Into::into));
        request.send().await.raw("ec2:RunInstances").map(drop)
    }
}
