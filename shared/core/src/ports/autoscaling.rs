//! Auto Scaling groups, and the launch templates of EC2 that they launch from.

use crate::model::{AwsResult, GroupView, NewTemplateVersion, ScalingActivity, TemplateVersion, VersionChoice};

/// Templates are given by id.
#[async_trait::async_trait]
pub trait AutoScalingReader: Send + Sync {
    /// `None` if it is missing or being deleted.
    async fn group(&self, name: &str) -> AwsResult<Option<GroupView>>;
    /// Without their members.
    async fn all_groups(&self) -> AwsResult<Vec<GroupView>>;
    async fn is_refreshing(&self, group: &str) -> AwsResult<bool>;
    /// The newest few, the newest first.
    async fn scaling_activities(&self, group: &str) -> AwsResult<Vec<ScalingActivity>>;
    /// One template's version. Without a template, the latest or the default version of every one.
    async fn template_versions(
        &self,
        template: Option<&str>,
        version: VersionChoice,
    ) -> AwsResult<Vec<TemplateVersion>>;
}

#[async_trait::async_trait]
pub trait AutoScaling: AutoScalingReader {
    async fn create_template_version(&self, version: &NewTemplateVersion) -> AwsResult<TemplateVersion>;
    async fn delete_template_version(&self, template: &str, number: u64) -> AwsResult<()>;
    async fn set_default_version(&self, template: &str, number: u64) -> AwsResult<()>;
    /// Makes the group launch from that version wherever it names the template, and changes nothing else.
    async fn pin_template_version(&self, group: &str, template: &str, number: u64) -> AwsResult<()>;
    /// A dry run of RunInstances from the version, with `profile` in place of its own. It always ends in an error,
    /// which is `DryRunOperation` if the launch would have worked.
    async fn try_launch(&self, version: &TemplateVersion, profile: Option<&str>, subnet: Option<&str>)
    -> AwsResult<()>;
}
