use settle_spec::Tags;

use crate::model::{AssociationView, AwsResult, InstanceFilter, InstanceView, Launch};

/// Profiles are given by ARN.
#[async_trait::async_trait]
pub trait Ec2Reader: Send + Sync {
    /// By filter, so an unknown id is left out and is no error. Terminated instances may be among them.
    async fn instances(&self, filter: InstanceFilter<'_>) -> AwsResult<Vec<InstanceView>>;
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

    async fn set_security_groups(&self, id: &str, groups: &[String]) -> AwsResult<()>;
    async fn create_tags(&self, id: &str, tags: &Tags) -> AwsResult<()>;
    async fn delete_tags(&self, id: &str, keys: &[String]) -> AwsResult<()>;

    async fn associations(&self, instance_ids: &[String]) -> AwsResult<Vec<AssociationView>>;
    async fn associate(&self, instance_id: &str, profile: &str) -> AwsResult<()>;
    async fn replace_association(&self, association_id: &str, profile: &str) -> AwsResult<()>;
    async fn disassociate(&self, association_id: &str) -> AwsResult<()>;
}
