use serde::{Deserialize, Serialize};
use settle_spec::{LaunchTemplate, MetadataOptions, RootVolume, Tags};

use super::AwsResult;

/// Profiles are given by ARN.
#[async_trait::async_trait]
pub trait Ec2Reader: Send + Sync {
    /// By filter, so an unknown id is left out and is no error. Terminated instances may be among them.
    async fn instances(&self, filter: InstanceFilter<'_>) -> AwsResult<Vec<InstanceView>>;
}

/// With the reads that only steps make.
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

#[derive(Clone, Copy, Debug)]
pub enum InstanceFilter<'a> {
    Ids(&'a [String]),
    Tag { key: &'a str, values: &'a [String] },
    Profiles(&'a [String]),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Launch<'a> {
    pub client_token: String,
    pub instance_type: Option<&'a str>,
    pub subnet_id: Option<&'a str>,
    /// Set whenever `settings.root_volume` is.
    pub root_device_name: Option<&'a str>,
    /// For the instance and its volumes, at launch.
    pub tags: &'a Tags,
    pub settings: &'a LaunchSettings,
}

/// What the instances of one group have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LaunchSettings {
    pub image_id: Option<String>,
    pub profile: Option<String>,
    pub security_group_ids: Vec<String>,
    pub key_name: Option<String>,
    /// Plain text.
    pub user_data: Option<String>,
    pub root_volume: Option<RootVolume>,
    pub launch_template: Option<LaunchTemplate>,
    pub metadata_options: MetadataOptions,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstanceView {
    pub id: String,
    pub state: InstanceState,
    /// StateReason's message; empty when there is none.
    pub state_reason: String,
    pub private_ip: Option<String>,
    pub profile: Option<String>,
    pub security_group_ids: Vec<String>,
    pub tags: Tags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InstanceState {
    Pending,
    Running,
    Stopping,
    Stopped,
    ShuttingDown,
    Terminated,
}

impl InstanceState {
    pub fn is_ending(self) -> bool {
        matches!(self, Self::ShuttingDown | Self::Terminated)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AssociationView {
    pub id: String,
    pub instance_id: String,
    pub profile: String,
    pub state: AssociationState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AssociationState {
    Associating,
    Associated,
    Disassociating,
    Disassociated,
}
