use serde::{Deserialize, Serialize};

use crate::model::time::Time;

/// A group that is not being deleted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupView {
    pub name: String,
    /// Its own, and those of a mixed instances policy's overrides. Empty with a launch configuration.
    pub templates: Vec<TemplateChoice>,
    /// One of its subnets, if it names any.
    pub subnet: Option<String>,
    pub has_warm_pool: bool,
    /// The AWS service that manages the group, if any.
    pub operator: Option<String>,
    /// The ids of its instances, apart from those that it is terminating or detaching.
    pub members: Vec<String>,
}

/// The version of a launch template that a group launches from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TemplateChoice {
    pub id: String,
    pub version: VersionChoice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum VersionChoice {
    Latest,
    Default,
    Number(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateVersion {
    pub template_id: String,
    pub template_name: String,
    pub number: u64,
    pub description: String,
    /// A name or an ARN, as the template has it.
    pub profile: Option<String>,
    /// Equal for two versions exactly when they differ in the profile at most.
    pub fingerprint: String,
}

/// A copy of the version `source`.
#[derive(Clone, Debug, PartialEq)]
pub struct NewTemplateVersion {
    pub template_id: String,
    pub source: u64,
    /// A name or an ARN. `None` keeps what the source has.
    pub profile: Option<String>,
    pub description: String,
    pub client_token: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScalingActivity {
    pub started_at: Time,
    pub is_over: bool,
    /// Auto Scaling's message, if it failed.
    pub failure: Option<String>,
}

impl VersionChoice {
    /// An omitted version means the default one.
    pub fn parse(text: &str) -> Self {
        if text == "$Latest" { Self::Latest } else { text.parse().map_or(Self::Default, Self::Number) }
    }
}

impl std::fmt::Display for VersionChoice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Latest => f.write_str("$Latest"),
            Self::Default => f.write_str("$Default"),
            Self::Number(number) => write!(f, "{number}"),
        }
    }
}
