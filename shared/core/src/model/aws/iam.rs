use serde::{Deserialize, Serialize};
use settle_spec::{PolicyDocument, Seconds, Tags};

use crate::model::time::Time;

/// The default holds AWS's default quotas, for entries that the summary lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quotas {
    pub policies_per_role: usize,
    pub policies_per_user: usize,
    pub policies_per_group: usize,
    pub trust_size: usize,
}

impl Default for Quotas {
    fn default() -> Self {
        Self { policies_per_role: 10, policies_per_user: 10, policies_per_group: 10, trust_size: 2048 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Taggable {
    Role(String),
    Policy(String),
    Profile(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewEntity {
    pub name: String,
    pub path: String,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RoleSettings {
    pub trust: PolicyDocument,
    /// Empty when there is none.
    pub description: String,
    pub max_session_duration: Seconds,
    pub permissions_boundary: Option<String>,
}

impl RoleSettings {
    /// Compares the trust policies by meaning, and the rest exactly.
    pub fn same_as(&self, other: &Self) -> bool {
        self.trust.same_meaning(&other.trust) && *self == Self { trust: self.trust.clone(), ..other.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoleView {
    pub arn: String,
    pub id: String,
    pub created_at: Time,
    pub settings: RoleSettings,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrincipalView {
    pub arn: String,
    pub permissions_boundary: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyView {
    pub arn: String,
    /// Empty when there is none.
    pub description: String,
    pub default_version: String,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyVersion {
    /// `v1`, `v2`, and so on.
    pub id: String,
    pub is_default: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProfileView {
    pub arn: String,
    pub created_at: Time,
    /// The ARN of the role in it.
    pub role: Option<String>,
    pub tags: Tags,
}
