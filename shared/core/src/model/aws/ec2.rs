use serde::{Deserialize, Serialize};
use settle_spec::{LaunchTemplate, MetadataOptions, RootVolume, Tags};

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

/// What an instance was launched with, where the spec may have left the choice to EC2.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceDetails {
    pub id: String,
    pub image_id: Option<String>,
    pub instance_type: Option<String>,
    pub subnet_id: Option<String>,
    pub key_name: Option<String>,
    pub vpc_id: Option<String>,
    pub metadata_options: MetadataOptions,
    pub are_metadata_options_pending: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TemplateView {
    pub has_network_interfaces: bool,
    pub security_group_ids: Vec<String>,
    pub has_security_groups_by_name: bool,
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
