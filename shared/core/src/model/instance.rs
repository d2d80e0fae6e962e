use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use settle_spec::Tags;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldInstance {
    pub index: u32,
    /// `None` when its launch was never answered. Then only its token finds it.
    pub id: Option<String>,
    pub private_ip: Option<String>,
    /// The fields that cannot change in place.
    pub shape: BTreeMap<String, Value>,
    pub profile: Option<String>,
    pub security_group_ids: Vec<String>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LaunchInstance {
    /// The key of its settings in the plan.
    pub group: String,
    pub token: String,
    pub tags: Tags,
    /// Each type is tried in each subnet, in order. Either list may be empty.
    pub instance_types: Vec<String>,
    pub subnet_ids: Vec<String>,
}
