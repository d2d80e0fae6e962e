mod convert;

use aws_sdk_iam::{Client, types::PolicyScopeType};
use settle_core::Time;
use settle_core::ports::{
    AwsError, AwsResult, Iam, IamReader, NewEntity, PolicyVersion, PolicyView, PrincipalView, ProfileView, Quotas,
    RoleSettings, RoleView, Taggable,
};
use settle_spec::{
    PolicyDocument, Principal,
    PrincipalKind::{Group, Role, User},
    Seconds, Tags,
};

use crate::{
    connection::{Connection, Patience},
    error::{Raw, required},
    pages::all_pages,
    time::time_of,
};

pub struct IamAdapter {
    reads: Client,
    writes: Client,
}

impl IamAdapter {
    pub fn new(connection: &Connection) -> Self {
        let client = |patience| Client::new(&connection.config("IAM", patience));
        Self { reads: client(Patience::READ), writes: client(Patience::WRITE) }
    }
}

/// A missing name has no path and no boundary, so a right that is limited by either refuses a write to it as a denial.
/// Reads are not limited, so `read` tells the two apart. It is made only after a denial.
async fn or_missing<T>(outcome: AwsResult<()>, read: impl Future<Output = AwsResult<T>>) -> AwsResult<()> {
    match outcome {
        Err(denial) if denial.code == "AccessDenied" => Err(match read.await {
            Err(missing) if missing.code == "NoSuchEntity" => AwsError { action: denial.action, ..missing },
            _ => denial,
        }),
        outcome => outcome,
    }
}

/// Sends a request whose reply holds nothing.
macro_rules! send {
    ($request:expr, $action:literal) => {
        $request.send().await.raw($action).map(drop)
    };
}

#[async_trait::async_trait]
impl IamReader for IamAdapter {
    async fn quotas(&self) -> AwsResult<Quotas> {
        let reply = self.reads.get_account_summary().send().await.raw("iam:GetAccountSummary")?;
        Ok(convert::quotas(&reply.summary_map.unwrap_or_default()))
    }

    async fn get_role(&self, role: &str) -> AwsResult<RoleView> {
        const ACTION: &str = "iam:GetRole";
        let reply = self.reads.get_role().role_name(role).send().await.raw(ACTION)?;
        convert::role(required(reply.role, ACTION, "role")?, ACTION)
    }

    async fn role_last_used(&self, role: &str) -> AwsResult<Option<Time>> {
        let reply = self.reads.get_role().role_name(role).send().await.raw("iam:GetRole")?;
        Ok(reply.role().and_then(|role| role.role_last_used()?.last_used_date()).map(time_of))
    }

    async fn profiles_of_role(&self, role: &str) -> AwsResult<Vec<String>> {
        let request = self.reads.list_instance_profiles_for_role().role_name(role);
        let profiles = all_pages!(request, "iam:ListInstanceProfilesForRole", |page| page.instance_profiles);
        Ok(profiles.into_iter().map(|profile| profile.arn).collect())
    }

    async fn inline_policy_names(&self, role: &str) -> AwsResult<Vec<String>> {
        Ok(all_pages!(self.reads.list_role_policies().role_name(role), "iam:ListRolePolicies", |page| page
            .policy_names))
    }

    async fn get_inline_policy(&self, role: &str, name: &str) -> AwsResult<PolicyDocument> {
        const ACTION: &str = "iam:GetRolePolicy";
        let reply = self.reads.get_role_policy().role_name(role).policy_name(name).send().await.raw(ACTION)?;
        convert::document(Some(reply.policy_document), ACTION)
    }

    async fn get_principal(&self, Principal { kind, name }: &Principal) -> AwsResult<PrincipalView> {
        let (arn, permissions_boundary) = match kind {
            Role => self.get_role(name).await.map(|role| (role.arn, role.settings.permissions_boundary))?,
            User => {
                let reply = self.reads.get_user().user_name(name).send().await.raw("iam:GetUser")?;
                let user = required(reply.user, "iam:GetUser", "user")?;
                (user.arn, user.permissions_boundary.and_then(|boundary| boundary.permissions_boundary_arn))
            }
            Group => {
                let reply = self.reads.get_group().group_name(name).max_items(1).send().await.raw("iam:GetGroup")?;
                (required(reply.group, "iam:GetGroup", "group")?.arn, None)
            }
        };
        Ok(PrincipalView { arn, permissions_boundary })
    }

    async fn attached_policies(&self, Principal { kind, name }: &Principal) -> AwsResult<Vec<String>> {
        let pages = match kind {
            Role => {
                let request = self.reads.list_attached_role_policies().role_name(name);
                all_pages!(request, "iam:ListAttachedRolePolicies", |page| page.attached_policies)
            }
            User => {
                let request = self.reads.list_attached_user_policies().user_name(name);
                all_pages!(request, "iam:ListAttachedUserPolicies", |page| page.attached_policies)
            }
            Group => {
                let request = self.reads.list_attached_group_policies().group_name(name);
                all_pages!(request, "iam:ListAttachedGroupPolicies", |page| page.attached_policies)
            }
        };
        Ok(pages.into_iter().flatten().filter_map(|policy| policy.policy_arn).collect())
    }

    async fn customer_policies(&self) -> AwsResult<Vec<String>> {
        let request = self.reads.list_policies().scope(PolicyScopeType::Local).max_items(1000);
        let pages = all_pages!(request, "iam:ListPolicies", |page| page.policies);
        Ok(pages.into_iter().flatten().filter_map(|policy| policy.arn).collect())
    }

    async fn get_policy(&self, policy: &str) -> AwsResult<PolicyView> {
        const ACTION: &str = "iam:GetPolicy";
        let reply = self.reads.get_policy().policy_arn(policy).send().await.raw(ACTION)?;
        convert::policy(required(reply.policy, ACTION, "policy")?, ACTION)
    }

    async fn policy_holders(&self, policy: &str) -> AwsResult<Vec<Principal>> {
        let request = self.reads.list_entities_for_policy().policy_arn(policy);
        Ok(all_pages!(request, "iam:ListEntitiesForPolicy", |page| convert::holders(page)))
    }

    async fn policy_versions(&self, policy: &str) -> AwsResult<Vec<PolicyVersion>> {
        let request = self.reads.list_policy_versions().policy_arn(policy);
        let versions = all_pages!(request, "iam:ListPolicyVersions", |page| page.versions).into_iter().flatten();
        Ok(versions
            .filter_map(|it| Some(PolicyVersion { id: it.version_id?, is_default: it.is_default_version }))
            .collect())
    }

    async fn get_policy_version(&self, policy: &str, version: &str) -> AwsResult<PolicyDocument> {
        const ACTION: &str = "iam:GetPolicyVersion";
        let reply = self.reads.get_policy_version().policy_arn(policy).version_id(version).send().await.raw(ACTION)?;
        convert::document(reply.policy_version.and_then(|version| version.document), ACTION)
    }

    async fn get_profile(&self, profile: &str) -> AwsResult<ProfileView> {
        const ACTION: &str = "iam:GetInstanceProfile";
        let reply = self.reads.get_instance_profile().instance_profile_name(profile).send().await.raw(ACTION)?;
        required(reply.instance_profile, ACTION, "profile").map(convert::profile)
    }

    async fn get_identity_provider(&self, arn: &str) -> AwsResult<()> {
        if arn.contains(":saml-provider/") {
            return send!(self.reads.get_saml_provider().saml_provider_arn(arn), "iam:GetSAMLProvider");
        }
        let request = self.reads.get_open_id_connect_provider().open_id_connect_provider_arn(arn);
        send!(request, "iam:GetOpenIDConnectProvider")
    }
}

#[async_trait::async_trait]
impl Iam for IamAdapter {
    async fn tag(&self, entity: &Taggable, tags: &Tags) -> AwsResult<()> {
        let (iam, tags) = (&self.writes, convert::sdk_tags(tags));
        match entity {
            Taggable::Role(name) => {
                let request = iam.tag_role().role_name(name).set_tags(tags);
                or_missing(send!(request, "iam:TagRole"), self.get_role(name)).await
            }
            Taggable::Policy(arn) => send!(iam.tag_policy().policy_arn(arn).set_tags(tags), "iam:TagPolicy"),
            Taggable::Profile(name) => {
                let request = iam.tag_instance_profile().instance_profile_name(name).set_tags(tags);
                or_missing(send!(request, "iam:TagInstanceProfile"), self.get_profile(name)).await
            }
        }
    }

    async fn untag(&self, entity: &Taggable, keys: &[String]) -> AwsResult<()> {
        let (iam, keys) = (&self.writes, Some(keys.to_vec()));
        match entity {
            Taggable::Role(name) => {
                let request = iam.untag_role().role_name(name).set_tag_keys(keys);
                or_missing(send!(request, "iam:UntagRole"), self.get_role(name)).await
            }
            Taggable::Policy(arn) => send!(iam.untag_policy().policy_arn(arn).set_tag_keys(keys), "iam:UntagPolicy"),
            Taggable::Profile(name) => {
                let request = iam.untag_instance_profile().instance_profile_name(name).set_tag_keys(keys);
                or_missing(send!(request, "iam:UntagInstanceProfile"), self.get_profile(name)).await
            }
        }
    }

    async fn create_role(&self, role: &NewEntity, settings: &RoleSettings) -> AwsResult<String> {
        const ACTION: &str = "iam:CreateRole";
        let request = (self.writes.create_role().role_name(&role.name).path(&role.path))
            .assume_role_policy_document(settings.trust.to_wire())
            .set_description(convert::unless_empty(&settings.description))
            .max_session_duration(settings.max_session_duration.cast_signed())
            .set_permissions_boundary(settings.permissions_boundary.clone())
            .set_tags(convert::sdk_tags(&role.tags));
        Ok(required(request.send().await.raw(ACTION)?.role, ACTION, "role")?.role_id)
    }

    async fn update_role(&self, role: &str, description: &str, max_session: Seconds) -> AwsResult<()> {
        let request = self.writes.update_role().role_name(role).description(description);
        let request = request.max_session_duration(max_session.cast_signed());
        or_missing(send!(request, "iam:UpdateRole"), self.get_role(role)).await
    }

    async fn update_trust(&self, role: &str, trust: &PolicyDocument) -> AwsResult<()> {
        let request = self.writes.update_assume_role_policy().role_name(role).policy_document(trust.to_wire());
        or_missing(send!(request, "iam:UpdateAssumeRolePolicy"), self.get_role(role)).await
    }

    async fn put_boundary(&self, role: &str, boundary: &str) -> AwsResult<()> {
        let request = self.writes.put_role_permissions_boundary().role_name(role).permissions_boundary(boundary);
        or_missing(send!(request, "iam:PutRolePermissionsBoundary"), self.get_role(role)).await
    }

    async fn delete_role(&self, role: &str) -> AwsResult<()> {
        or_missing(send!(self.writes.delete_role().role_name(role), "iam:DeleteRole"), self.get_role(role)).await
    }

    async fn put_inline_policy(&self, role: &str, name: &str, document: &PolicyDocument) -> AwsResult<()> {
        let request = self.writes.put_role_policy().role_name(role).policy_name(name);
        or_missing(send!(request.policy_document(document.to_wire()), "iam:PutRolePolicy"), self.get_role(role)).await
    }

    async fn delete_inline_policy(&self, role: &str, name: &str) -> AwsResult<()> {
        let request = self.writes.delete_role_policy().role_name(role).policy_name(name);
        or_missing(send!(request, "iam:DeleteRolePolicy"), self.get_role(role)).await
    }

    async fn attach_policy(&self, principal: &Principal, policy: &str) -> AwsResult<()> {
        let (iam, name) = (&self.writes, &principal.name);
        let outcome = match principal.kind {
            Role => send!(iam.attach_role_policy().role_name(name).policy_arn(policy), "iam:AttachRolePolicy"),
            User => send!(iam.attach_user_policy().user_name(name).policy_arn(policy), "iam:AttachUserPolicy"),
            Group => send!(iam.attach_group_policy().group_name(name).policy_arn(policy), "iam:AttachGroupPolicy"),
        };
        or_missing(outcome, self.get_principal(principal)).await
    }

    async fn detach_policy(&self, principal: &Principal, policy: &str) -> AwsResult<()> {
        let (iam, name) = (&self.writes, &principal.name);
        let outcome = match principal.kind {
            Role => send!(iam.detach_role_policy().role_name(name).policy_arn(policy), "iam:DetachRolePolicy"),
            User => send!(iam.detach_user_policy().user_name(name).policy_arn(policy), "iam:DetachUserPolicy"),
            Group => send!(iam.detach_group_policy().group_name(name).policy_arn(policy), "iam:DetachGroupPolicy"),
        };
        or_missing(outcome, self.get_principal(principal)).await
    }

    async fn create_policy(&self, policy: &NewEntity, description: &str, document: &PolicyDocument) -> AwsResult<()> {
        let request = (self.writes.create_policy().policy_name(&policy.name).path(&policy.path))
            .set_description(convert::unless_empty(description))
            .policy_document(document.to_wire())
            .set_tags(convert::sdk_tags(&policy.tags));
        send!(request, "iam:CreatePolicy")
    }

    async fn delete_policy(&self, policy: &str) -> AwsResult<()> {
        send!(self.writes.delete_policy().policy_arn(policy), "iam:DeletePolicy")
    }

    async fn create_policy_version(&self, policy: &str, document: &PolicyDocument) -> AwsResult<String> {
        const ACTION: &str = "iam:CreatePolicyVersion";
        let request = self.writes.create_policy_version().policy_arn(policy).policy_document(document.to_wire());
        let reply = request.set_as_default(true).send().await.raw(ACTION)?;
        required(reply.policy_version.and_then(|version| version.version_id), ACTION, "version")
    }

    async fn set_default_policy_version(&self, policy: &str, version: &str) -> AwsResult<()> {
        let request = self.writes.set_default_policy_version().policy_arn(policy).version_id(version);
        send!(request, "iam:SetDefaultPolicyVersion")
    }

    async fn delete_policy_version(&self, policy: &str, version: &str) -> AwsResult<()> {
        send!(self.writes.delete_policy_version().policy_arn(policy).version_id(version), "iam:DeletePolicyVersion")
    }

    async fn create_profile(&self, profile: &NewEntity) -> AwsResult<()> {
        let request = self.writes.create_instance_profile().instance_profile_name(&profile.name).path(&profile.path);
        send!(request.set_tags(convert::sdk_tags(&profile.tags)), "iam:CreateInstanceProfile")
    }

    async fn add_role_to_profile(&self, profile: &str, role: &str) -> AwsResult<()> {
        let request = self.writes.add_role_to_instance_profile().instance_profile_name(profile).role_name(role);
        let outcome = or_missing(send!(request, "iam:AddRoleToInstanceProfile"), self.get_profile(profile)).await;
        or_missing(outcome, self.get_role(role)).await
    }

    async fn remove_role_from_profile(&self, profile: &str, role: &str) -> AwsResult<()> {
        let request = self.writes.remove_role_from_instance_profile().instance_profile_name(profile).role_name(role);
        or_missing(send!(request, "iam:RemoveRoleFromInstanceProfile"), self.get_profile(profile)).await
    }

    async fn delete_profile(&self, profile: &str) -> AwsResult<()> {
        let request = self.writes.delete_instance_profile().instance_profile_name(profile);
        or_missing(send!(request, "iam:DeleteInstanceProfile"), self.get_profile(profile)).await
    }
}
