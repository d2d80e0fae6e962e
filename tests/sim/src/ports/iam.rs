use settle_core::{Time, ports::*};
use settle_spec::{PolicyDocument, Principal, PrincipalKind, Seconds, Tags};

use super::write_call;
use crate::{
    aws::{Aws, EPOCH, Subject},
    process::Process,
};

#[async_trait::async_trait]
impl IamReader for Process {
    async fn quotas(&self) -> AwsResult<Quotas> {
        self.read("iam:GetAccountSummary", |aws| Ok(aws.quotas)).await
    }

    async fn get_role(&self, role: &str) -> AwsResult<RoleView> {
        let mut view = self.read("iam:GetRole", |aws| aws.get_role(role)).await?;
        self.sim.world().sabotage_role_view(&mut view);
        Ok(view)
    }

    async fn role_last_used(&self, role: &str) -> AwsResult<Option<Time>> {
        let last_use =
            |aws: &mut Aws| aws.get_role(role).map(|_| aws.roles_last_used.get(role).map(|at| Time(EPOCH.0 + at)));
        self.read("iam:GetRole", last_use).await
    }

    async fn profiles_of_role(&self, role: &str) -> AwsResult<Vec<String>> {
        self.read("iam:ListInstanceProfilesForRole", |aws| aws.profiles_of_role(role)).await
    }

    async fn inline_policy_names(&self, role: &str) -> AwsResult<Vec<String>> {
        self.read("iam:ListRolePolicies", |aws| aws.inline_policy_names(role)).await
    }

    async fn get_inline_policy(&self, role: &str, name: &str) -> AwsResult<PolicyDocument> {
        self.read("iam:GetRolePolicy", |aws| aws.get_inline_policy(role, name)).await
    }

    async fn get_principal(&self, principal: &Principal) -> AwsResult<PrincipalView> {
        let action = by_kind(principal, ["iam:GetRole", "iam:GetUser", "iam:GetGroup"]);
        self.read(action, |aws| aws.get_principal(principal)).await
    }

    async fn attached_policies(&self, principal: &Principal) -> AwsResult<Vec<String>> {
        let actions = ["iam:ListAttachedRolePolicies", "iam:ListAttachedUserPolicies", "iam:ListAttachedGroupPolicies"];
        self.read(by_kind(principal, actions), |aws| aws.attached_policies(principal)).await
    }

    async fn customer_policies(&self) -> AwsResult<Vec<String>> {
        self.read("iam:ListPolicies", |aws| Ok(aws.customer_policies())).await
    }

    async fn get_policy(&self, policy: &str) -> AwsResult<PolicyView> {
        self.read("iam:GetPolicy", |aws| aws.get_policy(policy)).await
    }

    async fn policy_holders(&self, policy: &str) -> AwsResult<Vec<Principal>> {
        self.read("iam:ListEntitiesForPolicy", |aws| aws.policy_holders(policy)).await
    }

    async fn policy_versions(&self, policy: &str) -> AwsResult<Vec<PolicyVersion>> {
        self.read("iam:ListPolicyVersions", |aws| aws.policy_versions(policy)).await
    }

    async fn get_policy_version(&self, policy: &str, version: &str) -> AwsResult<PolicyDocument> {
        self.read("iam:GetPolicyVersion", |aws| aws.get_policy_version(policy, version)).await
    }

    async fn get_profile(&self, profile: &str) -> AwsResult<ProfileView> {
        self.read("iam:GetInstanceProfile", |aws| aws.get_profile(profile)).await
    }

    async fn get_identity_provider(&self, arn: &str) -> AwsResult<()> {
        let action =
            if arn.contains(":saml-provider/") { "iam:GetSAMLProvider" } else { "iam:GetOpenIDConnectProvider" };
        let absent = || AwsError::new(action, 404, "NoSuchEntity", format!("Provider not found for arn {arn}"));
        self.read(action, |aws| aws.identity_providers.get(arn).map(drop).ok_or_else(absent)).await
    }
}

#[async_trait::async_trait]
impl Iam for Process {
    async fn tag(&self, entity: &Taggable, tags: &Tags) -> AwsResult<()> {
        let action = by_entity(entity, ["iam:TagRole", "iam:TagPolicy", "iam:TagInstanceProfile"]);
        write_call!(self, action, [Subject::of(entity)], [entity, tags], |aws| { aws.tag(&entity, tags) })
    }

    async fn untag(&self, entity: &Taggable, keys: &[String]) -> AwsResult<()> {
        let action = by_entity(entity, ["iam:UntagRole", "iam:UntagPolicy", "iam:UntagInstanceProfile"]);
        write_call!(self, action, [Subject::of(entity)], [entity, keys], |aws| { aws.untag(&entity, &keys) })
    }

    async fn create_role(&self, role: &NewEntity, settings: &RoleSettings) -> AwsResult<String> {
        write_call!(self, "iam:CreateRole", [Subject::role(&role.name)], [role, settings], |aws| {
            aws.create_role(&role, &settings)
        })
    }

    async fn update_role(&self, role: &str, description: &str, max_session: Seconds) -> AwsResult<()> {
        write_call!(self, "iam:UpdateRole", [Subject::role(role)], [role, description], |aws| {
            aws.update_role(&role, &description, max_session)
        })
    }

    async fn update_trust(&self, role: &str, trust: &PolicyDocument) -> AwsResult<()> {
        write_call!(self, "iam:UpdateAssumeRolePolicy", [Subject::role(role)], [role, trust], |aws| {
            aws.update_trust(&role, &trust)
        })
    }

    async fn put_boundary(&self, role: &str, boundary: &str) -> AwsResult<()> {
        write_call!(self, "iam:PutRolePermissionsBoundary", [Subject::role(role)], [role, boundary], |aws| {
            aws.put_boundary(&role, &boundary)
        })
    }

    async fn delete_role(&self, role: &str) -> AwsResult<()> {
        write_call!(self, "iam:DeleteRole", [Subject::role(role)], [role], |aws| aws.delete_role(&role))
    }

    async fn put_inline_policy(&self, role: &str, name: &str, document: &PolicyDocument) -> AwsResult<()> {
        write_call!(self, "iam:PutRolePolicy", [Subject::role(role)], [role, name, document], |aws| {
            aws.put_inline_policy(&role, &name, &document)
        })
    }

    async fn delete_inline_policy(&self, role: &str, name: &str) -> AwsResult<()> {
        write_call!(self, "iam:DeleteRolePolicy", [Subject::role(role)], [role, name], |aws| {
            aws.delete_inline_policy(&role, &name)
        })
    }

    async fn attach_policy(&self, principal: &Principal, policy: &str) -> AwsResult<()> {
        let action = by_kind(principal, ["iam:AttachRolePolicy", "iam:AttachUserPolicy", "iam:AttachGroupPolicy"]);
        let policy = &self.sim.world().aws.policy_arn(policy);
        write_call!(self, action, [Subject::attachment(principal, policy)], [principal, policy], |aws| {
            aws.attach_policy(&principal, &policy)
        })
    }

    async fn detach_policy(&self, principal: &Principal, policy: &str) -> AwsResult<()> {
        let action = by_kind(principal, ["iam:DetachRolePolicy", "iam:DetachUserPolicy", "iam:DetachGroupPolicy"]);
        let policy = &self.sim.world().aws.policy_arn(policy);
        write_call!(self, action, [Subject::attachment(principal, policy)], [principal, policy], |aws| {
            aws.detach_policy(&principal, &policy)
        })
    }

    async fn create_policy(&self, policy: &NewEntity, description: &str, document: &PolicyDocument) -> AwsResult<()> {
        write_call!(self, "iam:CreatePolicy", [Subject::policy(&policy.name)], [policy, description, document], |aws| {
            aws.create_policy(&policy, &description, &document)
        })
    }

    async fn delete_policy(&self, policy: &str) -> AwsResult<()> {
        write_call!(self, "iam:DeletePolicy", [Subject::policy(policy)], [policy], |aws| aws.delete_policy(&policy))
    }

    async fn create_policy_version(&self, policy: &str, document: &PolicyDocument) -> AwsResult<String> {
        write_call!(self, "iam:CreatePolicyVersion", [Subject::policy(policy)], [policy, document], |aws| {
            aws.create_policy_version(&policy, &document)
        })
    }

    async fn set_default_policy_version(&self, policy: &str, version: &str) -> AwsResult<()> {
        write_call!(self, "iam:SetDefaultPolicyVersion", [Subject::policy(policy)], [policy, version], |aws| {
            aws.set_default_policy_version(&policy, &version)
        })
    }

    async fn delete_policy_version(&self, policy: &str, version: &str) -> AwsResult<()> {
        write_call!(self, "iam:DeletePolicyVersion", [Subject::policy(policy)], [policy, version], |aws| {
            aws.delete_policy_version(&policy, &version)
        })
    }

    async fn create_profile(&self, profile: &NewEntity) -> AwsResult<()> {
        write_call!(self, "iam:CreateInstanceProfile", [Subject::profile(&profile.name)], [profile], |aws| {
            aws.create_profile(&profile)
        })
    }

    async fn add_role_to_profile(&self, profile: &str, role: &str) -> AwsResult<()> {
        write_call!(self, "iam:AddRoleToInstanceProfile", [Subject::profile(profile)], [profile, role], |aws| {
            aws.add_role_to_profile(&profile, &role)
        })
    }

    async fn remove_role_from_profile(&self, profile: &str, role: &str) -> AwsResult<()> {
        write_call!(self, "iam:RemoveRoleFromInstanceProfile", [Subject::profile(profile)], [profile, role], |aws| {
            aws.remove_role_from_profile(&profile, &role)
        })
    }

    async fn delete_profile(&self, profile: &str) -> AwsResult<()> {
        write_call!(self, "iam:DeleteInstanceProfile", [Subject::profile(profile)], [profile], |aws| {
            aws.delete_profile(&profile)
        })
    }
}

fn by_kind(principal: &Principal, [role, user, group]: [&'static str; 3]) -> &'static str {
    match principal.kind {
        PrincipalKind::Role => role,
        PrincipalKind::User => user,
        PrincipalKind::Group => group,
    }
}

fn by_entity(entity: &Taggable, [role, policy, profile]: [&'static str; 3]) -> &'static str {
    match entity {
        Taggable::Role(_) => role,
        Taggable::Policy(_) => policy,
        Taggable::Profile(_) => profile,
    }
}
