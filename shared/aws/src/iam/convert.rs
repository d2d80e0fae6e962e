//! Between the SDK's IAM types and the core's.

use std::collections::HashMap;

use aws_sdk_iam::{
    operation::list_entities_for_policy::ListEntitiesForPolicyOutput,
    types::{InstanceProfile, Policy, Role, SummaryKeyType, Tag},
};
use aws_smithy_types::DateTime;
use settle_core::{
    Time,
    ports::{AwsError, AwsResult, PolicyView, ProfileView, Quotas, RoleSettings, RoleView},
};
use settle_spec::{PolicyDocument, Principal, PrincipalKind, Tags};

use crate::error::required;

pub fn role(role: Role, action: &str) -> AwsResult<RoleView> {
    let settings = RoleSettings {
        trust: document(role.assume_role_policy_document, action)?,
        description: role.description.unwrap_or_default(),
        max_session_duration: role.max_session_duration.map_or(3600, i32::unsigned_abs),
        permissions_boundary: role.permissions_boundary.and_then(|boundary| boundary.permissions_boundary_arn),
    };
    Ok(RoleView {
        arn: role.arn,
        id: role.role_id,
        created_at: time(role.create_date),
        settings,
        tags: tags(role.tags),
    })
}

pub fn policy(policy: Policy, action: &str) -> AwsResult<PolicyView> {
    Ok(PolicyView {
        arn: required(policy.arn, action, "ARN")?,
        description: policy.description.unwrap_or_default(),
        default_version: required(policy.default_version_id, action, "default version")?,
        tags: tags(policy.tags),
    })
}

pub fn profile(profile: InstanceProfile) -> ProfileView {
    ProfileView {
        arn: profile.arn,
        created_at: time(profile.create_date),
        role: profile.roles.into_iter().next().map(|role| role.arn),
        tags: tags(profile.tags),
    }
}

pub fn document(text: Option<String>, action: &str) -> AwsResult<PolicyDocument> {
    PolicyDocument::from_aws(&required(text, action, "document")?).map_err(|why| AwsError::unanswered(action, why))
}

pub fn holders(page: ListEntitiesForPolicyOutput) -> impl Iterator<Item = Principal> {
    let roles = page.policy_roles.into_iter().flatten().map(|role| (PrincipalKind::Role, role.role_name));
    let users = page.policy_users.into_iter().flatten().map(|user| (PrincipalKind::User, user.user_name));
    let groups = page.policy_groups.into_iter().flatten().map(|group| (PrincipalKind::Group, group.group_name));
    roles.chain(users).chain(groups).filter_map(|(kind, name)| Some(Principal { kind, name: name? }))
}

pub fn quotas(summary: &HashMap<SummaryKeyType, i32>) -> Quotas {
    let quota = |key: &str| summary.get(&key.into()).and_then(|&value| usize::try_from(value).ok());
    let default = Quotas::default();
    Quotas {
        policies_per_role: quota("AttachedPoliciesPerRoleQuota").unwrap_or(default.policies_per_role),
        policies_per_user: quota("AttachedPoliciesPerUserQuota").unwrap_or(default.policies_per_user),
        policies_per_group: quota("AttachedPoliciesPerGroupQuota").unwrap_or(default.policies_per_group),
        trust_size: quota("AssumeRolePolicySizeQuota").unwrap_or(default.trust_size),
    }
}

pub fn sdk_tags(tags: &Tags) -> Option<Vec<Tag>> {
    let tag = |(key, value)| Tag::builder().key(key).value(value).build().expect("a tag needs only these two fields");
    (!tags.is_empty()).then(|| tags.iter().map(tag).collect())
}

pub fn unless_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

fn tags(tags: Option<Vec<Tag>>) -> Tags {
    tags.into_iter().flatten().map(|tag| (tag.key, tag.value)).collect()
}

fn time(date: DateTime) -> Time {
    Time(date.to_millis().map_or(0, i64::unsigned_abs))
}
