//! What a step asks of AWS. Every op is safe to repeat, and safe as an undo of something that never happened.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use settle_spec::{PolicyDocument, Principal, Seconds, Tags, WaitFor};

use crate::{
    plan::StepId,
    ports::{NewEntity, RoleSettings, Taggable},
    protocol::Operation,
    target::Target,
};

/// Roles and profiles are named by ARN unless the field says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Op {
    CreateRole {
        entity: NewEntity,
        settings: RoleSettings,
    },
    SetTrust {
        role: String,
        trust: PolicyDocument,
    },
    SetRoleDetails {
        role: String,
        description: String,
        max_session: Seconds,
    },
    SetBoundary {
        role: String,
        boundary: String,
    },
    DeleteRole {
        role: Owned,
        contents: RoleContents,
    },
    PutInlinePolicy {
        role: String,
        name: String,
        document: PolicyDocument,
    },
    DeleteInlinePolicy {
        role: String,
        name: String,
    },
    Retag {
        entity: Taggable,
        tags: TagEdit,
    },

    CreatePolicy {
        entity: NewEntity,
        arn: String,
        description: String,
        document: PolicyDocument,
    },
    PutPolicyDocument {
        policy: String,
        document: PolicyDocument,
        prior_version: String,
    },
    RestorePolicyVersion {
        policy: String,
        version: String,
    },
    PrunePolicyVersions {
        policy: String,
    },
    DeletePolicy {
        policy: Owned,
        detached_from: Vec<Target>,
    },
    Attach(Attach),
    Detach(Detach),

    CreateProfile {
        entity: NewEntity,
    },
    AddRoleToProfile {
        profile: String,
        role: String,
    },
    RemoveRoleFromProfile {
        profile: String,
        role: String,
    },
    DeleteProfile {
        profile: Owned,
        role: String,
    },

    Launch(LaunchInstance),
    ConfirmInstances {
        launches: Vec<StepId>,
        profile: Option<String>,
        wait_for: WaitFor,
    },
    SetSecurityGroups {
        instance: String,
        groups: Vec<String>,
    },
    RetagInstance {
        instance: String,
        tags: TagEdit,
    },
    /// `again` re-associates even the same profile, which is how an instance learns of a new role in it.
    Associate {
        instance: String,
        profile: Option<String>,
        again: bool,
    },
    /// `tokens` find the instances whose launch was never answered.
    Terminate {
        ids: Vec<String>,
        tokens: Vec<String>,
    },

    SwitchRole {
        function: String,
        from: String,
        to: String,
    },
    Publish {
        function: String,
        role: String,
        fingerprint: String,
    },
    Unpublish {
        function: String,
        role: String,
    },
    /// Invokes the version that `publish` made, or else `$LATEST`.
    Check {
        function: String,
        publish: Option<StepId>,
        payload: String,
    },
    /// From version `from` to the one that `publish` made; as an undo, back.
    MoveAlias {
        function: String,
        alias: String,
        from: String,
        publish: StepId,
    },

    /// Makes `statements` the only ones whose `Sid` starts with `sid`.
    SetGrant {
        bucket: String,
        sid: String,
        statements: Vec<Value>,
    },
    ConfirmProfileUnused {
        profile: String,
    },
    /// With `contents`, anything else in or on the role also counts as a use.
    ConfirmRoleUnused {
        role: String,
        functions: Vec<String>,
        contents: Option<RoleContents>,
    },
}

/// Something to delete, provided that it is still the one that we made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owned {
    pub arn: String,
    pub token: String,
    pub id: Option<String>,
}

/// What we put in or on a role. A stale read may show any of it after it has gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RoleContents {
    pub policies: Vec<String>,
    pub inline_policies: Vec<String>,
    pub profiles: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TagEdit {
    pub set: Tags,
    pub remove: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attach {
    pub principal: Principal,
    pub policy: String,
    pub claimant: String,
    /// Whether somebody else had attached it first. `None` where that may have changed since the plan.
    pub there_first: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Detach {
    pub principal: Principal,
    pub policy: String,
    pub claimant: String,
    /// Detach it even if it was there first: the role is ours, and its spec does not list the policy.
    pub as_owner: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LaunchInstance {
    /// The key of its settings in the plan.
    pub group: String,
    pub token: String,
    pub tags: Tags,
    /// Each is tried in each subnet, in order. Either may be empty.
    pub instance_types: Vec<String>,
    pub subnet_ids: Vec<String>,
}

impl Op {
    pub fn operation(&self) -> Operation {
        match self {
            Self::CreateRole { .. } => Operation::CreateRole,
            Self::SetTrust { .. } | Self::SetRoleDetails { .. } | Self::SetBoundary { .. } => Operation::UpdateRole,
            Self::DeleteRole { .. } => Operation::DeleteRole,
            Self::PutInlinePolicy { .. } => Operation::PutInlinePolicy,
            Self::DeleteInlinePolicy { .. } => Operation::DeleteInlinePolicy,
            Self::Retag { .. } => Operation::TagEntity,
            Self::CreatePolicy { .. } => Operation::CreatePolicy,
            Self::PutPolicyDocument { .. } | Self::RestorePolicyVersion { .. } | Self::PrunePolicyVersions { .. } => {
                Operation::UpdatePolicy
            }
            Self::DeletePolicy { .. } => Operation::DeletePolicy,
            Self::Attach(_) => Operation::AttachPolicy,
            Self::Detach(_) => Operation::DetachPolicy,
            Self::CreateProfile { .. } => Operation::CreateProfile,
            Self::AddRoleToProfile { .. } => Operation::AddRoleToProfile,
            Self::RemoveRoleFromProfile { .. } => Operation::RemoveRoleFromProfile,
            Self::DeleteProfile { .. } => Operation::DeleteProfile,
            Self::Launch(_) => Operation::LaunchInstance,
            Self::ConfirmInstances { .. } => Operation::ConfirmInstances,
            Self::SetSecurityGroups { .. } | Self::RetagInstance { .. } => Operation::UpdateInstance,
            Self::Associate { .. } => Operation::AssociateProfile,
            Self::Terminate { .. } => Operation::TerminateInstances,
            Self::SwitchRole { .. } => Operation::SwitchFunctionRole,
            Self::Publish { .. } | Self::Unpublish { .. } => Operation::PublishVersion,
            Self::Check { .. } => Operation::CheckFunction,
            Self::MoveAlias { .. } => Operation::MoveAlias,
            Self::SetGrant { .. } => Operation::EditBucketPolicy,
            Self::ConfirmProfileUnused { .. } | Self::ConfirmRoleUnused { .. } => Operation::ConfirmUnused,
        }
    }

    /// What must have no other writer meanwhile.
    pub fn lease(&self) -> Option<Target> {
        Some(match self {
            Self::CreateRole { entity: NewEntity { name: role, .. }, .. }
            | Self::SetTrust { role, .. }
            | Self::SetRoleDetails { role, .. }
            | Self::SetBoundary { role, .. }
            | Self::DeleteRole { role: Owned { arn: role, .. }, .. }
            | Self::PutInlinePolicy { role, .. }
            | Self::DeleteInlinePolicy { role, .. }
            | Self::AddRoleToProfile { role, .. }
            | Self::RemoveRoleFromProfile { role, .. }
            | Self::Retag { entity: Taggable::Role(role), .. } => Target::role(role),
            Self::CreatePolicy { arn: policy, .. }
            | Self::PutPolicyDocument { policy, .. }
            | Self::RestorePolicyVersion { policy, .. }
            | Self::PrunePolicyVersions { policy }
            | Self::DeletePolicy { policy: Owned { arn: policy, .. }, .. }
            | Self::Retag { entity: Taggable::Policy(policy), .. } => Target::policy(policy),
            Self::CreateProfile { entity: NewEntity { name: profile, .. } }
            | Self::DeleteProfile { profile: Owned { arn: profile, .. }, .. }
            | Self::Retag { entity: Taggable::Profile(profile), .. } => Target::profile(profile),
            Self::Attach(Attach { principal, .. }) | Self::Detach(Detach { principal, .. }) => {
                Target::principal(principal)
            }
            Self::SetGrant { bucket, .. } => Target::bucket(bucket),
            _ => return None,
        })
    }

    /// Everything that AWS must be able to see for the call to work.
    pub fn relies_on(&self) -> Vec<Target> {
        let also = match self {
            Self::Attach(Attach { policy, .. }) => Some(Target::policy(policy)),
            Self::AddRoleToProfile { profile, .. } | Self::RemoveRoleFromProfile { profile, .. } => {
                Some(Target::profile(profile))
            }
            Self::SetSecurityGroups { instance, .. }
            | Self::RetagInstance { instance, .. }
            | Self::Associate { instance, .. } => Some(Target::instance(instance)),
            _ => None,
        };
        self.lease().into_iter().chain(also).collect()
    }

    /// Tidying: its failure is a warning and holds nothing up.
    pub fn is_optional(&self) -> bool {
        matches!(self, Self::PrunePolicyVersions { .. } | Self::Unpublish { .. })
    }
}

impl TagEdit {
    /// The edit that gives `wanted`, and its inverse. Tags that were never `ours` are left alone.
    pub fn between(current: &Tags, ours: &Tags, wanted: &Tags) -> (Self, Self) {
        let set: Tags = (wanted.iter())
            .filter(|(key, value)| current.get(*key) != Some(value))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let remove: Vec<_> =
            ours.keys().filter(|key| !wanted.contains_key(*key) && current.contains_key(*key)).cloned().collect();
        let back = Self {
            set: set.keys().chain(&remove).filter_map(|key| Some((key.clone(), current.get(key)?.clone()))).collect(),
            remove: set.keys().filter(|key| !current.contains_key(*key)).cloned().collect(),
        };
        (Self { set, remove }, back)
    }

    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }
}
