use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::time::Time;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ServiceName {
    pub cluster: String,
    pub name: String,
}

/// A service whose status is `ACTIVE`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceView {
    pub name: ServiceName,
    pub task_definition: String,
    pub desired_count: u32,
    /// `ECS`, `CODE_DEPLOY` or `EXTERNAL`.
    pub controller: String,
    /// `ROLLING`, `BLUE_GREEN` and so on.
    pub strategy: String,
    pub is_express: bool,
    pub has_circuit_breaker: bool,
    /// The primary one comes first. A service with an external controller has none.
    pub rollouts: Vec<Rollout>,
    /// The newest comes first.
    #[serde(skip)]
    pub events: Vec<(Time, String)>,
}

/// What ECS calls a deployment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    pub task_definition: String,
    pub created_at: Time,
    /// `None` behind a Classic Load Balancer.
    pub state: Option<RolloutState>,
    pub state_reason: String,
    pub running_count: u32,
    pub failed_tasks: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RolloutState {
    InProgress,
    Completed,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RoleField {
    TaskRole,
    ExecutionRole,
}

/// The ARN of each role that a task has.
pub type TaskRoles = BTreeMap<RoleField, String>;

/// One revision. It is never stored or logged, since its environment may hold secrets.
#[derive(Clone, PartialEq)]
pub struct TaskDefinition {
    pub arn: String,
    pub is_active: bool,
    pub roles: TaskRoles,
    /// The rest of a request that would register it, as ECS's own JSON. So it has fields that the SDK does not know.
    pub settings: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TaskView {
    pub arn: String,
    pub task_definition: String,
    /// The roles that it was started with in place of its definition's.
    pub role_overrides: TaskRoles,
    pub created_at: Time,
    /// ECS has begun to stop it, or has done so.
    pub is_told_to_stop: bool,
    pub is_stopped: bool,
    pub stop_code: String,
    /// With what its containers gave as their own reasons and exit codes.
    pub stopped_reason: String,
}

impl fmt::Display for ServiceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.cluster, self.name)
    }
}

impl ServiceView {
    pub fn primary(&self) -> Option<&Rollout> {
        self.rollouts.first()
    }

    /// Without a state, a rollout is over once it is the only one.
    pub fn state(&self) -> RolloutState {
        let by_count = if self.rollouts.len() > 1 { RolloutState::InProgress } else { RolloutState::Completed };
        self.primary().and_then(|rollout| rollout.state).unwrap_or(by_count)
    }

    pub fn is_failing(&self) -> bool {
        match self.state() {
            RolloutState::InProgress => self.primary().is_some_and(|rollout| rollout.failed_tasks > 0),
            RolloutState::Completed => false,
            RolloutState::Failed => true,
        }
    }

    /// Every revision that it runs or is moving to.
    pub fn revisions(&self) -> impl Iterator<Item = &String> {
        let of_rollouts = self.rollouts.iter().map(|rollout| &rollout.task_definition);
        of_rollouts.chain([&self.task_definition]).filter(|arn| !arn.is_empty())
    }
}

impl RoleField {
    pub const ALL: [Self; 2] = [Self::TaskRole, Self::ExecutionRole];

    pub fn noun(self) -> &'static str {
        match self {
            Self::TaskRole => "task role",
            Self::ExecutionRole => "execution role",
        }
    }
}
