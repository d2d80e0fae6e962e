//! Why a step waits. The sentence that users see is derived from the reason, so rewording one changes nothing else.

use serde::{Deserialize, Serialize};

use settle_spec::{Seconds, limits::MAX_DRAIN};

use super::{
    aws::AwsError,
    limits::{ROLLOUT_TIME, SHUTDOWN_TIME},
    time::Time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wait {
    /// `None` in an entry that the first release wrote.
    pub reason: Option<WaitReason>,
    /// The reason in words.
    pub what: String,
    pub cause: WaitCause,
    /// When the step began to wait, for whatever reason.
    pub since: Time,
    /// The first release kept its one grace period here. Only such an entry has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_since: Option<Time>,
    pub last_seen_at: Time,
    /// How many tries in a row have ended in this cause.
    pub tries: u32,
    pub error: Option<AwsError>,
}

/// The clock of one grace period. It runs on through waits for other reasons.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grace {
    pub reason: WaitReason,
    /// The code of the error behind the wait. Each has a clock of its own.
    pub code: Option<String>,
    pub since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitCause {
    Propagation,
    /// Something is starting, stopping or updating.
    Transition,
    Contention,
    Throttling,
}

/// The names are stored in the journal. A reason that has a grace period must carry nothing that varies between tries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitReason {
    // Any step.
    OtherChange,
    LeaseTaken { holder: String, target: String },
    Throttled { action: String },
    Unanswered { action: String },
    CredentialsRejected,
    CreationUnseen,
    NotCaughtUp,
    ShownInUse,
    NewEntityDenied,
    OtherDeploymentDrains { deployment: String },
    IndexingUses,
    MemberRefuses,
    // IAM.
    RemovalUnseen,
    NameTaken,
    OtherUnderName,
    EntityInUse,
    ProfileFull,
    VersionListStale,
    DetachmentUnseen,

    // Documents with principals.
    PrincipalUnseen,
    PrincipalIdUnresolved,
    HostPolicyStale { service: String, noun: String },

    // EC2.
    ProfileUnseen,
    ProfileRoleUnseen,
    LaunchInDoubt,
    NoCapacity,
    InstancesStarting { running: usize, of: usize },
    StatusChecksPending,
    AssociationMissing,
    InstanceUnseen,
    InstancesTerminating,
    InstanceStartingOrStopping,
    AssociationChanging,
    AssociationMayBeStale,
    MetadataOptionsPending,

    // Lambda.
    RoleUnassumable,
    PermissionsUnseen,
    FailedUpdateShown,
    FunctionUpdating,
    VersionStarting,
    AliasShifting,

    // KMS.
    KeyGrantUnseen,

    // ECS. `trouble` is what ECS last said against the rollout.
    OtherRollout,
    RolloutUnseen,
    RolloutUnderWay { running: u32, of: u32, trouble: Option<String> },
    TaskRoleUnseen { trouble: String },
    TaskRoleWrong,
    OldTasksStopping,
    LookingAtServices,

    // Auto Scaling.
    GroupUpdateUnseen,
    MembersMoving { left: usize, of: usize },
    LaunchesUnderWay,
}

impl Wait {
    /// Whether a rollback or a retirement should go on waiting for this, beyond its own time.
    pub fn is_worth_more_time(&self, now: Time) -> bool {
        let longest: Seconds = if self.reason == Some(WaitReason::InstancesTerminating) {
            SHUTDOWN_TIME
        } else if matches!(self.reason, Some(WaitReason::OtherDeploymentDrains { .. } | WaitReason::AliasShifting)) {
            MAX_DRAIN
        } else if self.is_for_rollout() {
            ROLLOUT_TIME
        } else {
            0
        };
        now < self.since.plus(longest)
    }

    fn is_for_rollout(&self) -> bool {
        use WaitReason::*;
        matches!(self.reason, Some(OtherRollout | RolloutUnderWay { .. } | OldTasksStopping))
    }

    /// What to do when time has run out during this wait. `has_spec_deadline` is false after the commit and in a rollback.
    pub fn advice(&self, has_spec_deadline: bool) -> &'static str {
        if self.reason == Some(WaitReason::InstancesTerminating) {
            "EC2 is still at work. Another run will finish once the instances are terminated."
        } else if !has_spec_deadline {
            "Run it again."
        } else if self.is_for_rollout() {
            "The service's events in ECS show what holds its rollout up. If it is only slow, raise options.deadline."
        } else if self.cause == WaitCause::Propagation {
            "IAM can take 15 minutes to spread a change. Set `deadline: 20m` under `options` before you try again, \
             because a new try makes new resources and waits for them from the start."
        } else {
            "Run it again. If AWS is slow today, raise options.deadline."
        }
    }
}

impl WaitReason {
    /// Its cause, and the sentence for users.
    pub fn explain(&self) -> (WaitCause, String) {
        use WaitCause::*;
        let (cause, sentence) = match self {
            Self::OtherChange => (Contention, "another change to it is in progress"),
            Self::LeaseTaken { holder, target } => (Contention, &*format!("{holder} has the lease on {target}")),
            Self::Throttled { action } => (Throttling, &*format!("AWS is throttling {action}")),
            Self::Unanswered { action } => {
                (Throttling, &*format!("{action} got no clear answer, and may yet take effect"))
            }
            Self::CredentialsRejected => (Transition, "AWS rejects the function's credentials"),
            Self::CreationUnseen => (Propagation, "AWS cannot see what was just created yet"),
            Self::NotCaughtUp => (Propagation, "AWS may not have caught up yet"),
            Self::ShownInUse => (Propagation, "AWS still shows it in use"),

            Self::NewEntityDenied => (Propagation, "AWS denies the call, and may not see what it names yet"),
            Self::OtherDeploymentDrains { deployment } => {
                (Transition, &*format!("a function of the deployment {deployment} may still be running on it"))
            }
            Self::MemberRefuses => (Propagation, "the member account does not let settle's function in"),
            Self::IndexingUses => (Transition, "settle is finding out what older deployments use"),
            Self::PrincipalIdUnresolved => (Propagation, "the policy names a role by an id that may be new or deleted"),
            Self::MetadataOptionsPending => (Transition, "EC2 is applying the metadata options"),
            Self::VersionStarting => (Transition, "Lambda is preparing the new version"),
            Self::AliasShifting => (Transition, "Lambda is moving the alias's provisioned concurrency"),
            Self::RemovalUnseen => (Propagation, "IAM cannot see yet what is to be removed"),
            Self::NameTaken => (Propagation, "IAM says that the name is taken, and does not show yet by what"),
            Self::OtherUnderName => (Propagation, "IAM shows another resource under the name, perhaps an earlier one"),
            Self::EntityInUse => (Propagation, "IAM still sees it in use"),
            Self::ProfileFull => (Propagation, "IAM says that the profile is full, and does not show yet with what"),
            Self::VersionListStale => (Propagation, "IAM's list of the policy's versions is out of date"),
            Self::DetachmentUnseen => (Propagation, "IAM still counts a policy that was detached"),

            Self::PrincipalUnseen => (Propagation, "AWS cannot see a principal of the document yet"),
            Self::HostPolicyStale { service, noun } => {
                (Propagation, &*format!("{service} does not show the latest {noun} policy yet"))
            }

            Self::ProfileUnseen => (Propagation, "EC2 cannot see the profile yet"),
            Self::ProfileRoleUnseen => (Propagation, "EC2 cannot see the profile's role yet"),
            Self::LaunchInDoubt => (Transition, "an unanswered launch may yet take effect"),
            Self::NoCapacity => (Transition, "EC2 has no capacity; trying the next type or subnet"),
            Self::InstancesStarting { running, of } => {
                (Transition, &*format!("EC2 is starting the instances, {running} of {of} running"))
            }
            Self::StatusChecksPending => (Transition, "the instances' status checks have not passed yet"),
            Self::AssociationMissing => (Propagation, "EC2 has not associated the profile yet"),
            Self::InstanceUnseen => (Propagation, "EC2 cannot see the instance yet"),
            Self::InstancesTerminating => (Transition, "EC2 is terminating the instances"),
            Self::InstanceStartingOrStopping => (Transition, "the instance is starting or stopping"),
            Self::AssociationChanging => (Transition, "EC2 is changing the instance's profile"),
            Self::AssociationMayBeStale => (Propagation, "EC2 may not show the instance's latest profile yet"),

            Self::RoleUnassumable => (Propagation, "Lambda cannot assume the role yet"),
            Self::PermissionsUnseen => (Propagation, "Lambda cannot see the role's permissions yet"),
            Self::FailedUpdateShown => (Transition, "Lambda shows a failed update, perhaps an earlier one"),
            Self::FunctionUpdating => (Transition, "Lambda is updating the function"),
            Self::KeyGrantUnseen => (Propagation, "KMS may not list the grant yet"),
            Self::OtherRollout => (Transition, "another rollout of the service is under way"),
            Self::RolloutUnseen => (Propagation, "ECS may not show the service's latest rollout yet"),
            Self::RolloutUnderWay { running, of, trouble } => {
                let trouble = trouble.as_ref().map(|trouble| format!("; {trouble}")).unwrap_or_default();
                (Transition, &*format!("ECS is rolling the service out, {running} of {of} tasks running{trouble}"))
            }
            Self::TaskRoleUnseen { trouble } => (Propagation, &*format!("ECS cannot use the new role yet; {trouble}")),
            Self::TaskRoleWrong => (Propagation, "ECS cannot use the role, and IAM may not show its latest change yet"),
            Self::OldTasksStopping => (Transition, "tasks of an earlier revision have not stopped yet"),
            Self::LookingAtServices => (Transition, "settle is looking through the services in ManagedServices"),
            Self::GroupUpdateUnseen => (Propagation, "Auto Scaling may not show the group's latest template yet"),
            Self::MembersMoving { left, of } => {
                (Transition, &*format!("EC2 is changing the profile of {left} of the group's {of} instances"))
            }
            Self::LaunchesUnderWay => (Transition, "the group may still be launching from its earlier template"),
        };
        (cause, sentence.into())
    }
}
