use settle_spec::{PolicyDocument, Principal, Seconds, Tags};

use crate::model::{
    AwsError, AwsResult, NewEntity, PolicyVersion, PolicyView, PrincipalView, ProfileView, Quotas, RoleSettings,
    RoleView, Taggable, Time,
};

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
    /// GetOpenIDConnectProvider or GetSAMLProvider. Only whether it fails matters.
    async fn get_identity_provider(&self, _arn: &str) -> AwsResult<()> {
        AwsError::not_implemented("iam:GetOpenIDConnectProvider")
    }
    /// GetRole's `RoleLastUsed`.
    async fn role_last_used(&self, _role: &str) -> AwsResult<Option<Time>> {
        AwsError::not_implemented("iam:GetRole")
    }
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
