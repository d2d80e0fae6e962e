use serde::{Deserialize, Serialize};
use settle_spec::{PolicyDocument, Principal, Seconds, Tags};

use super::AwsResult;
use crate::Time;

/// Roles and profiles are given by name, managed policies by ARN.
#[async_trait::async_trait]
pub trait IamReader: Send + Sync {
    /// GetAccountSummary.
    async fn quotas(&self) -> AwsResult<Quotas>;
    async fn get_role(&self, role: &str) -> AwsResult<RoleView>;
    /// ARNs of the profiles that hold the role.
    async fn profiles_of_role(&self, role: &str) -> AwsResult<Vec<String>>;
    async fn inline_policy_names(&self, role: &str) -> AwsResult<Vec<String>>;
    async fn get_inline_policy(&self, role: &str, name: &str) -> AwsResult<PolicyDocument>;
    /// GetRole, GetUser or GetGroup.
    async fn get_principal(&self, principal: &Principal) -> AwsResult<PrincipalView>;
    async fn attached_policies(&self, principal: &Principal) -> AwsResult<Vec<String>>;
    /// ARNs of all customer managed policies.
    async fn customer_policies(&self) -> AwsResult<Vec<String>>;
    async fn get_policy(&self, policy: &str) -> AwsResult<PolicyView>;
    /// Who has it attached.
    async fn policy_holders(&self, policy: &str) -> AwsResult<Vec<Principal>>;
    async fn policy_versions(&self, policy: &str) -> AwsResult<Vec<PolicyVersion>>;
    async fn get_policy_version(&self, policy: &str, version: &str) -> AwsResult<PolicyDocument>;
    async fn get_profile(&self, profile: &str) -> AwsResult<ProfileView>;
}

#[async_trait::async_trait]
pub trait Iam: IamReader {
    async fn tag(&self, entity: &Taggable, tags: &Tags) -> AwsResult<()>;
    async fn untag(&self, entity: &Taggable, keys: &[String]) -> AwsResult<()>;

    /// Returns the role's unique id.
    async fn create_role(&self, role: &NewEntity, settings: &RoleSettings) -> AwsResult<String>;
    async fn update_role(&self, role: &str, description: &str, max_session: Seconds) -> AwsResult<()>;
    async fn update_trust(&self, role: &str, trust: &PolicyDocument) -> AwsResult<()>;
    async fn put_boundary(&self, role: &str, boundary: &str) -> AwsResult<()>;
    async fn delete_role(&self, role: &str) -> AwsResult<()>;

    async fn put_inline_policy(&self, role: &str, name: &str, document: &PolicyDocument) -> AwsResult<()>;
    async fn delete_inline_policy(&self, role: &str, name: &str) -> AwsResult<()>;

    async fn attach_policy(&self, principal: &Principal, policy: &str) -> AwsResult<()>;
    async fn detach_policy(&self, principal: &Principal, policy: &str) -> AwsResult<()>;

    async fn create_policy(&self, policy: &NewEntity, description: &str, document: &PolicyDocument) -> AwsResult<()>;
    async fn delete_policy(&self, policy: &str) -> AwsResult<()>;

    /// Makes it the default, and returns its id.
    async fn create_policy_version(&self, policy: &str, document: &PolicyDocument) -> AwsResult<String>;
    async fn set_default_policy_version(&self, policy: &str, version: &str) -> AwsResult<()>;
    async fn delete_policy_version(&self, policy: &str, version: &str) -> AwsResult<()>;

    async fn create_profile(&self, profile: &NewEntity) -> AwsResult<()>;
    async fn add_role_to_profile(&self, profile: &str, role: &str) -> AwsResult<()>;
    async fn remove_role_from_profile(&self, profile: &str, role: &str) -> AwsResult<()>;
    async fn delete_profile(&self, profile: &str) -> AwsResult<()>;
}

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
    /// With the trust compared by meaning.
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
