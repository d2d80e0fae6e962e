//! What the state machine and the functions say to each other. It carries ids only.

use serde::{Deserialize, Serialize};
use settle_spec::Seconds;

use super::api::Status;

/// The state machine's input. A run's `epoch` rises with each new execution, which fences off the earlier ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Execution {
    pub deployment: String,
    pub run: String,
    pub epoch: u32,
}

impl Execution {
    /// At most 80 characters of `[0-9A-Za-z_-]`.
    pub fn name(&self) -> String {
        format!("{}_{}_{}", self.deployment, self.run, self.epoch)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        let mut parts = name.rsplitn(3, '_');
        let (epoch, run, deployment) = (parts.next()?.parse().ok()?, parts.next()?, parts.next()?);
        Some(Self { deployment: deployment.into(), run: run.into(), epoch })
    }
}

/// The input of `advance`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advance {
    pub execution: Execution,
    pub command: Command,
    /// From the previous [`Directive`].
    #[serde(default)]
    pub tally: Tally,
    /// One for each item of the wave that just ended.
    #[serde(default)]
    pub outcomes: Vec<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Command {
    Claim,
    /// Choose the next wave of the current phase.
    Next,
    Commit,
}

/// The output of `advance` and `plan`: where the state machine goes next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Directive {
    pub next: Next,
    /// With [`Next::Work`].
    pub work: Vec<Work>,
    /// With [`Next::Wait`].
    pub seconds: Seconds,
    pub tally: Tally,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Next {
    /// Run a wave, then ask again.
    Work,
    /// Sleep, then ask again.
    Wait,
    Plan,
    Make,
    Commit,
    Retire,
    RollBack,
    Finish,
    /// Another execution has the run now.
    Stop,
}

/// An estimate of the execution's history, so that the run can move to a new execution before it is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub events: u32,
    /// The sum of the journal's attempts at the last count.
    pub attempts: u32,
}

/// One item of a wave: steps of one operation, for one invocation. Those that share a lease are done in turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub operation: Operation,
    pub steps: Vec<usize>,
    pub undo: bool,
    /// Whether the Task should retry a "not yet" or a throttle within this wave. `false` when that would hold up other steps.
    pub linger: bool,
}

/// The input of an operation's function. Its output is `{}`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub execution: Execution,
    pub work: Work,
}

/// Empty, unless the item's Task ended in its Catch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub work: Option<Work>,
    pub error: Option<String>,
}

impl From<Next> for Directive {
    fn from(next: Next) -> Self {
        Self { next, work: Vec::new(), seconds: 0, tally: Tally::default() }
    }
}

/// The output of `finish`. The state machine fails unless `succeeded`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finished {
    pub succeeded: bool,
    pub status: Status,
}

/// The error of any function in the state machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {message}", signal.name())]
pub struct TaskError {
    pub signal: Signal,
    pub message: String,
}

/// The names that Retry and Catch match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// A change has not propagated, or something is still starting.
    NotYet,
    /// Another writer has the lease, or AWS refused a concurrent write.
    Busy,
    Throttled,
    /// The table or the workflow could not be reached.
    Unavailable,
    /// The table or the workflow denied the function's call.
    Denied,
    /// The table or the workflow rejected the function's credentials.
    Credentials,
    /// The step failed for good, and the journal says why.
    Failed,
    /// The run has moved on, was cancelled, or belongs to another execution.
    Fenced,
}

impl Signal {
    pub const ALL: [Self; 8] = [
        Self::NotYet,
        Self::Busy,
        Self::Throttled,
        Self::Unavailable,
        Self::Denied,
        Self::Credentials,
        Self::Failed,
        Self::Fenced,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::NotYet => "Settle.NotYet",
            Self::Busy => "Settle.Busy",
            Self::Throttled => "Settle.Throttled",
            Self::Unavailable => "Settle.Unavailable",
            Self::Denied => "Settle.Denied",
            Self::Credentials => "Settle.Credentials",
            Self::Failed => "Settle.Failed",
            Self::Fenced => "Settle.Fenced",
        }
    }

    pub(crate) fn because(self, message: impl ToString) -> TaskError {
        TaskError { signal: self, message: message.to_string() }
    }
}

macro_rules! operations {
    ($($variant:ident $name:literal,)*) => {
        /// One function each, with a role of its own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Operation { $(#[serde(rename = $name)] $variant,)* }

        impl Operation {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

operations! {
    CreateRole "create-role",
    UpdateRole "update-role",
    DeleteRole "delete-role",
    CreatePolicy "create-policy",
    UpdatePolicy "update-policy",
    DeletePolicy "delete-policy",
    CreateProfile "create-profile",
    AddRoleToProfile "add-role-to-profile",
    RemoveRoleFromProfile "remove-role-from-profile",
    DeleteProfile "delete-profile",
    AttachPolicy "attach-policy",
    DetachPolicy "detach-policy",
    PutInlinePolicy "put-inline-policy",
    DeleteInlinePolicy "delete-inline-policy",
    TagEntity "tag-entity",
    LaunchInstance "launch-instance",
    ConfirmInstances "confirm-instances",
    UpdateInstance "update-instance",
    AssociateProfile "associate-profile",
    TerminateInstances "terminate-instances",
    SwitchFunctionRole "switch-function-role",
    PublishVersion "publish-version",
    CheckFunction "check-function",
    MoveAlias "move-alias",
    EditBucketPolicy "edit-bucket-policy",
    ConfirmUnused "confirm-unused",
    EditQueuePolicy "edit-queue-policy",
    EditTopicPolicy "edit-topic-policy",
    CreateKeyGrant "create-key-grant",
    RevokeKeyGrant "revoke-key-grant",
    RegisterTaskDefinition "register-task-definition",
    RollOutService "roll-out-service",
    SwitchLaunchTemplate "switch-launch-template",
    MoveGroupMembers "move-group-members",
}
