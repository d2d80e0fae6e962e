use settle_spec::{LaunchTemplate, MetadataOptions, Tags};

use crate::model::{
    AssociationView, AwsError, AwsResult, InstanceDetails, InstanceFilter, InstanceView, Launch, TemplateView,
};

/// Profiles are given by ARN.
#[async_trait::async_trait]
pub trait Ec2Reader: Send + Sync {
    /// By filter, so an unknown id is left out and is no error. Terminated instances may be among them.
    async fn instances(&self, filter: InstanceFilter<'_>) -> AwsResult<Vec<InstanceView>>;
    async fn instance_details(&self, _ids: &[String]) -> AwsResult<Vec<InstanceDetails>> {
        AwsError::not_implemented("ec2:DescribeInstances")
    }
    async fn launch_template(&self, _template: &LaunchTemplate) -> AwsResult<TemplateView> {
        AwsError::not_implemented("ec2:DescribeLaunchTemplateVersions")
    }
    /// The group's id.
    async fn default_security_group(&self, _vpc_id: &str) -> AwsResult<Option<String>> {
        AwsError::not_implemented("ec2:DescribeSecurityGroups")
    }
}

/// The writes, and the reads that only steps make.
#[async_trait::async_trait]
pub trait Ec2: Ec2Reader {
    /// Launches exactly one instance.
    async fn run_instance(&self, launch: &Launch<'_>) -> AwsResult<InstanceView>;
    /// Those of `ids` whose instance and system status checks both pass.
    async fn instances_with_status_ok(&self, ids: &[String]) -> AwsResult<Vec<String>>;
    async fn terminate(&self, ids: &[String]) -> AwsResult<()>;
    /// DescribeImages.
    async fn root_device_name(&self, image_id: &str) -> AwsResult<String>;

    /// Of the instance's first network interface.
    async fn set_security_groups(&self, id: &str, groups: &[String]) -> AwsResult<()>;
    async fn set_metadata_options(&self, _id: &str, _options: MetadataOptions) -> AwsResult<()> {
        AwsError::not_implemented("ec2:ModifyInstanceMetadataOptions")
    }
    /// The ids of the volumes that have the tag.
    async fn volumes_tagged(&self, _key: &str, _value: &str) -> AwsResult<Vec<String>> {
        AwsError::not_implemented("ec2:DescribeVolumes")
    }
    /// `id` is an instance's or a volume's, here and in `delete_tags`.
    async fn create_tags(&self, id: &str, tags: &Tags) -> AwsResult<()>;
    async fn delete_tags(&self, id: &str, keys: &[String]) -> AwsResult<()>;

    async fn associations(&self, instance_ids: &[String]) -> AwsResult<Vec<AssociationView>>;
    async fn associate(&self, instance_id: &str, profile: &str) -> AwsResult<()>;
    async fn replace_association(&self, association_id: &str, profile: &str) -> AwsResult<()>;
    async fn disassociate(&self, association_id: &str) -> AwsResult<()>;
}
