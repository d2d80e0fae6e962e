//! What a step asks of AWS. Every op is safe to repeat, and safe as an undo of something that never happened.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use settle_spec::{MetadataOptions, PolicyDocument, Seconds, Tags, WaitFor};

use super::{
    attachment::{Attach, Detach},
    aws::{NewEntity, RoleSettings, Taggable},
    entity::Owned,
    group::{MoveMembers, SwitchTemplate},
    instance::LaunchInstance,
    key_grant::HeldKeyGrant,
    limits::{LAUNCHES_PER_WAVE, WAVE_SIZE},
    protocol::Operation,
    role::RoleContents,
    service::ServiceChange,
    tags::TagEdit,
    target::Target,
};

/// An index into a plan's steps. A step comes after all the steps that it waits for.
pub type StepId = usize;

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
    SetMetadataOptions {
        instance: String,
        options: MetadataOptions,
    },
    RetagInstance {
        instance: String,
        tags: TagEdit,
    },
    /// With `again`, it associates even the profile that the instance has. That is how an instance learns that its
    /// profile holds a new role.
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
    /// Moves the alias from version `from` to the one that `publish` made. As an undo, it moves it back.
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
    SetQueueGrant {
        queue: String,
        sid: String,
        statements: Vec<Value>,
    },
    SetTopicGrant {
        topic: String,
        sid: String,
        statements: Vec<Value>,
    },
    CreateKeyGrant(HeldKeyGrant),
    RevokeKeyGrant(HeldKeyGrant),

    /// Registers a copy of the revision that the service runs, with the new roles.
    RegisterRevision(ServiceChange),
    /// Deregisters what the step that it undoes has registered.
    DeregisterRevision(ServiceChange),
    /// Puts the service on the revision that `register` made, and waits for that rollout. As an undo, it goes back to the
    /// revision that it left, or to a copy of a later release.
    RollOut {
        change: ServiceChange,
        register: Option<StepId>,
        /// The plan takes a permission from an old role, so the step waits for its last task however long that runs.
        outlasts_old_tasks: bool,
    },

    SwitchTemplate(SwitchTemplate),
    MoveMembers(MoveMembers),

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

/// All that the engine knows about an op.
pub struct OpInfo {
    /// The function that performs it.
    pub operation: Operation,
    /// What it locks, so that nobody else writes there meanwhile.
    pub lease: Option<Target>,
    /// What AWS must be able to see for the call to work, besides the leased target.
    pub needs: Option<Target>,
    /// It creates an IAM entity, and an unanswered call may do so long after it was sent.
    pub may_create_late: bool,
    /// AWS answers with an id or a version, which the step's holding must record.
    pub returns_id: bool,
    /// A client token makes it safe to send again while an earlier call may still land.
    pub has_client_token: bool,
    /// It only tidies up, so its failure is a warning.
    pub is_optional: bool,
    /// It starts a long delay in AWS, so it goes ahead of the other ops that need its lease.
    pub goes_first: bool,
    /// It needs no lease, and may start in the invocation of a step of the same operation that it waits for.
    pub may_follow_in_invocation: bool,
    pub max_per_wave: usize,
}

impl Op {
    /// The tags that it puts on a role, policy, profile or running instance.
    pub fn tags_set(&self) -> Option<&Tags> {
        if let Self::Retag { tags, .. } | Self::RetagInstance { tags, .. } = self {
            Some(&tags.set)
        } else if let Self::CreateRole { entity, .. }
        | Self::CreatePolicy { entity, .. }
        | Self::CreateProfile { entity } = self
        {
            Some(&entity.tags)
        } else {
            None
        }
    }

    /// Whether it only records a claim on what AWS has already.
    pub fn only_claims(&self) -> bool {
        matches!(self, Self::Attach(Attach { there_first: Some(true), .. }))
    }

    pub fn info(&self) -> OpInfo {
        use Operation::*;
        let on_role = |operation, role: &str| OpInfo::new(operation, Some(Target::role(role)));
        let on_policy = |operation, policy: &str| OpInfo::new(operation, Some(Target::policy(policy)));
        let on_profile = |operation, profile: &str| OpInfo::new(operation, Some(Target::profile(profile)));
        let on_principal = |operation, principal| OpInfo::new(operation, Some(Target::principal(principal)));
        let without_lease = |operation| OpInfo::new(operation, None);
        match self {
            Self::CreateRole { entity, .. } => {
                OpInfo { may_create_late: true, returns_id: true, ..on_role(CreateRole, &entity.name) }
            }
            Self::SetTrust { role, .. } | Self::SetRoleDetails { role, .. } | Self::SetBoundary { role, .. } => {
                on_role(UpdateRole, role)
            }
            Self::DeleteRole { role, .. } => on_role(DeleteRole, &role.arn),
            Self::PutInlinePolicy { role, .. } => on_role(PutInlinePolicy, role),
            Self::DeleteInlinePolicy { role, .. } => on_role(DeleteInlinePolicy, role),
            Self::Retag { entity: Taggable::Role(role), .. } => on_role(TagEntity, role),
            Self::Retag { entity: Taggable::Policy(policy), .. } => on_policy(TagEntity, policy),
            Self::Retag { entity: Taggable::Profile(profile), .. } => on_profile(TagEntity, profile),

            Self::CreatePolicy { arn, .. } => {
                OpInfo { may_create_late: true, returns_id: true, ..on_policy(CreatePolicy, arn) }
            }
            Self::PutPolicyDocument { policy, .. } => OpInfo { returns_id: true, ..on_policy(UpdatePolicy, policy) },
            Self::RestorePolicyVersion { policy, .. } => on_policy(UpdatePolicy, policy),
            Self::PrunePolicyVersions { policy } => OpInfo { is_optional: true, ..on_policy(UpdatePolicy, policy) },
            Self::DeletePolicy { policy, .. } => on_policy(DeletePolicy, &policy.arn),
            Self::Attach(op) => on_principal(AttachPolicy, &op.principal).needs(Target::policy(&op.policy)),
            Self::Detach(op) => on_principal(DetachPolicy, &op.principal),

            Self::CreateProfile { entity } => {
                OpInfo { may_create_late: true, ..on_profile(CreateProfile, &entity.name) }
            }
            Self::AddRoleToProfile { profile, role } => {
                OpInfo { goes_first: true, ..on_role(AddRoleToProfile, role).needs(Target::profile(profile)) }
            }
            Self::RemoveRoleFromProfile { profile, role } => {
                on_role(RemoveRoleFromProfile, role).needs(Target::profile(profile))
            }
            Self::DeleteProfile { profile, .. } => on_profile(DeleteProfile, &profile.arn),

            Self::Launch(_) => OpInfo {
                returns_id: true,
                has_client_token: true,
                may_follow_in_invocation: true,
                max_per_wave: LAUNCHES_PER_WAVE,
                ..without_lease(LaunchInstance)
            },
            Self::ConfirmInstances { .. } => without_lease(ConfirmInstances),
            Self::SetSecurityGroups { instance, .. }
            | Self::SetMetadataOptions { instance, .. }
            | Self::RetagInstance { instance, .. } => without_lease(UpdateInstance).needs(Target::instance(instance)),
            Self::Associate { instance, .. } => without_lease(AssociateProfile).needs(Target::instance(instance)),
            Self::Terminate { .. } => without_lease(TerminateInstances),

            Self::SwitchRole { .. } => without_lease(SwitchFunctionRole),
            Self::Publish { .. } => without_lease(PublishVersion),
            Self::Unpublish { .. } => OpInfo { is_optional: true, ..without_lease(PublishVersion) },
            Self::Check { .. } => without_lease(CheckFunction),
            Self::MoveAlias { .. } => without_lease(MoveAlias),

            Self::SetGrant { bucket, .. } => OpInfo::new(EditBucketPolicy, Some(Target::bucket(bucket))),
            Self::SetQueueGrant { queue, .. } => OpInfo::new(EditQueuePolicy, Some(Target::queue(queue))),
            Self::SetTopicGrant { topic, .. } => OpInfo::new(EditTopicPolicy, Some(Target::topic(topic))),
            Self::CreateKeyGrant(_) => OpInfo { returns_id: true, ..without_lease(CreateKeyGrant) },
            Self::RevokeKeyGrant(_) => without_lease(RevokeKeyGrant),
            Self::RegisterRevision(_) => without_lease(RegisterTaskDefinition),
            Self::DeregisterRevision(_) => OpInfo { is_optional: true, ..without_lease(RegisterTaskDefinition) },
            Self::RollOut { .. } => without_lease(RollOutService),
            // A group with several templates has a step for each, and they all rewrite one mixed instances policy.
            Self::SwitchTemplate(op) => OpInfo::new(SwitchLaunchTemplate, Some(Target::auto_scaling_group(&op.group))),
            Self::MoveMembers(_) => without_lease(MoveGroupMembers),
            Self::ConfirmProfileUnused { .. } | Self::ConfirmRoleUnused { .. } => without_lease(ConfirmUnused),
        }
    }
}

impl OpInfo {
    fn new(operation: Operation, lease: Option<Target>) -> Self {
        Self {
            operation,
            lease,
            needs: None,
            may_create_late: false,
            returns_id: false,
            has_client_token: false,
            is_optional: false,
            goes_first: false,
            may_follow_in_invocation: false,
            max_per_wave: WAVE_SIZE,
        }
    }

    fn needs(self, target: Target) -> Self {
        Self { needs: Some(target), ..self }
    }
}
