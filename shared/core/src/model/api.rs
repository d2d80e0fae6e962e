//! What callers see: the JSON of the HTTP API, the events and `--json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use settle_access::{AccessChange, Answer, Decision, Level, Permission, Trusted};
use settle_spec::{Finding, Place, Problem};

use super::{fault::Fault, time::Time};

/// The `resource` of the step, and of the errors, that belong to the bake.
pub const BAKE: &str = "options.bake";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    pub id: String,
    pub deployment: String,
    #[serde(default)]
    pub account: String,
    #[serde(default)]
    pub region: String,
    pub action: Action,
    pub status: Status,
    pub phase: Phase,
    pub door: Door,
    pub requested_by: String,
    pub idempotency_key: Option<String>,
    pub requested_at: Time,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub error: Option<Fault>,
    pub warnings: Vec<Warning>,
    /// Empty in lists of runs.
    pub steps: Vec<StepView>,
    pub outputs: Outputs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Apply,
    Destroy,
    /// Delete what was replaced and kept.
    Retire,
    /// Forget the deployment and delete nothing.
    Release,
    /// Delete what an unanswered call made after its run had rolled back.
    Sweep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    RollingBack,
    Succeeded,
    Failed,
    Cancelled,
    Stuck,
    Superseded,
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::RollingBack)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    #[default]
    Queued,
    Plan,
    /// Before the commit: every step can be undone.
    Make,
    /// After the commit: drain, revoke and delete.
    Retire,
    RollBack,
    Over,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Door {
    Api,
    EventBridge,
    CloudFormation,
    /// A repair under `onDrift: repair`.
    Drift,
    Reaper,
}

/// One with a `code` is a finding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Warning {
    pub resource: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Such as `policies.read.document.Statement[0].Action[1]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The included file that `place` is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl Warning {
    pub fn new(resource: impl ToString, message: impl Into<String>) -> Self {
        Self { resource: resource.to_string(), message: message.into(), ..Self::default() }
    }

    /// The same, as a reason to refuse a spec.
    pub fn to_problem(&self) -> Problem {
        let code = self.code.as_ref().map(|code| format!(" [{code}]")).unwrap_or_default();
        let path = self.path.as_ref().unwrap_or(&self.resource).clone();
        Problem {
            path,
            message: self.message.clone() + &code,
            hint: self.hint.clone(),
            place: self.place,
            file: self.file.clone(),
        }
    }
}

impl From<Finding> for Warning {
    fn from(Finding { resource, code, path, message, hint, place, file }: Finding) -> Self {
        Self {
            code: Some(code.name()),
            hint: Some(hint),
            path: Some(path),
            place,
            file,
            ..Self::new(resource, message)
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepView {
    pub resource: String,
    pub action: Change,
    /// What the step does, such as "attach policy read-assets".
    pub summary: String,
    pub status: StepStatus,
    pub attempts: u32,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    /// Such as "EC2 cannot see the profile yet". Stays after the wait, to say where the time went.
    pub waiting_for: Option<String>,
    pub waiting_since: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Pending,
    Running,
    Waiting,
    Done,
    Failed,
    /// The run ended without it.
    Skipped,
    Undoing,
    Undone,
    /// Its undo could not finish.
    Stuck,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    Create,
    /// Creates the successor of something that will be retired.
    Replace,
    Adopt,
    Update,
    Attach,
    Detach,
    Delete,
    Terminate,
    /// Leaves it in place and stops managing it.
    Forget,
    /// Reads or invokes, and changes nothing.
    Check,
    Wait,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Outputs {
    pub roles: BTreeMap<String, Named>,
    pub policies: BTreeMap<String, Named>,
    pub instance_profiles: BTreeMap<String, Named>,
    pub instances: BTreeMap<String, Fleet>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    pub arn: String,
}

/// In the order of the instances' indexes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fleet {
    pub ids: Vec<String>,
    pub private_ips: Vec<String>,
}

/// A plan or a drift report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanView {
    pub digest: String,
    #[serde(default)]
    pub account: String,
    #[serde(default)]
    pub region: String,
    /// What changes for each role whose access changes. Empty in a drift report.
    #[serde(default)]
    pub access: Vec<AccessChange>,
    pub warnings: Vec<Warning>,
    pub steps: Vec<PlannedStep>,
    /// Whether it takes something out of service and keeps it. Under `hold` that begins a new generation.
    #[serde(default, rename = "keepsReplaced")]
    pub keeps_replaced: bool,
    /// The outputs after it, without the instances that it launches. Only the plan of an apply has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Outputs>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlannedStep {
    pub resource: String,
    pub action: Change,
    pub summary: String,
    /// An object of fields, or null. Policy documents are under `document` and `trust`.
    pub before: Value,
    pub after: Value,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeploymentView {
    pub name: String,
    #[serde(default)]
    pub account: String,
    #[serde(default)]
    pub region: String,
    /// The spec that was last committed, without user data. Null in lists, and when there is none.
    pub spec: Value,
    pub outputs: Outputs,
    /// Replaced resources that are still in place, by ARN or id.
    pub retiring: Vec<String>,
    /// Those of them that are kept on purpose.
    #[serde(default)]
    pub kept: Vec<KeptView>,
    /// Whether an apply keeps all that leaves the spec, until `retire?through=` names its generation.
    #[serde(default)]
    pub hold: bool,
    #[serde(default)]
    pub generation: u32,
    /// The CloudFormation stack that owns it.
    pub stack_id: Option<String>,
    pub latest_run: Option<RunView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptView {
    pub resource: String,
    /// As in `retiring`.
    pub id: String,
    /// The last generation in which it was live, while `hold` keeps it.
    #[serde(default)]
    pub generation: Option<u32>,
    /// When it is retired by itself. Null if that takes `settle retire` or its stack.
    pub until: Option<Time>,
    /// The use of a role that put its retirement off.
    pub last_used: Option<Time>,
}

/// A spec as a run had it, without user data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpecView {
    /// Null for the committed spec.
    pub run: Option<String>,
    pub spec: Value,
}

/// One line that a function logged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogLine {
    pub time: Time,
    pub level: String,
    pub function: Option<String>,
    pub message: String,
    /// Whatever else the line says.
    pub fields: BTreeMap<String, Value>,
}

/// How a deployment's last automatic drift check ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DriftCheck {
    pub at: Time,
    pub result: DriftResult,
    pub error: Option<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DriftResult {
    Clean,
    Drifted,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it back as `?nextToken=`.
    pub next_token: Option<String>,
}

/// Why a request was not accepted or a question not answered.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{fault}")]
pub struct Rejection {
    pub reason: Reason,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Trying again will not help. The fault's kind says why.
    Refused,
    NotFound,
    Paused,
    /// The same request may work later.
    Unavailable,
}

impl From<Fault> for Rejection {
    fn from(fault: Fault) -> Self {
        Self { reason: Reason::Refused, fault }
    }
}

impl From<Vec<Problem>> for Rejection {
    fn from(problems: Vec<Problem>) -> Self {
        Fault::from(problems).into()
    }
}
