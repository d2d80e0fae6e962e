//! One attempt to apply, destroy, retire or release a deployment.

use serde::{Deserialize, Serialize};
use settle_spec::{Address, SourceNotes, Spec};

use super::{
    api::{Action, Door, Outputs, Phase, Status, Warning},
    blob::Blob,
    fault::Fault,
    holding::{Generation, Holding},
    inventory::Inventory,
    observed::Observed,
    plan::Plan,
    protocol::Execution,
    scope::Scope,
    stack::StackCall,
    time::Time,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: String,
    pub deployment: String,
    pub action: Action,
    pub door: Door,
    pub requested_by: String,
    pub idempotency_key: Option<String>,
    pub requested_at: Time,
    pub spec: Option<Blob<RequestedSpec>>,
    pub approved_digest: Option<String>,
    pub stack: Option<StackCall>,
    /// What an [`Action::Sweep`] is to delete: resources that appeared after their run had rolled back.
    pub strays: Vec<Holding>,
    /// What an [`Action::Release`] is to forget, if not the whole deployment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<Address>,
    /// Whether an [`Action::Apply`] ignores `options.bake`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_bake: bool,
    /// Whether an [`Action::Retire`] leaves what `retire: DURATION` still keeps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retires_only_due: bool,
    /// Whether an [`Action::Apply`] turns the deployment's `hold` on or off. `None` leaves it as it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<bool>,
    /// The last generation that an [`Action::Retire`] covers, if not all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retires_through: Option<Generation>,
    #[serde(default, skip_serializing_if = "Scope::is_home")]
    pub scope: Scope,
    #[serde(flatten)]
    pub progress: Progress,
}

/// One of a deployment's stored specs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum Revision {
    Committed,
    /// The last one that was committed before that, and differs from it.
    Previous,
    OfRun(String),
}

/// A run's spec, with the notes that give its findings their lines.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RequestedSpec {
    #[serde(flatten)]
    pub spec: Spec,
    #[serde(default, skip_serializing_if = "SourceNotes::is_empty")]
    pub source: SourceNotes,
}

impl RequestedSpec {
    /// The places of a very large spec would outweigh it. Its further findings have their paths alone.
    const MAX_PLACES: usize = 1000;

    pub fn new(mut spec: Spec) -> Self {
        let mut source = std::mem::take(&mut spec.source);
        source.places = source.places.into_iter().take(Self::MAX_PLACES).collect();
        source.files.retain(|path, _| source.places.contains_key(path));
        Self { spec, source }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    pub phase: Phase,
    pub epoch: u32,
    pub restarts: u32,
    /// The sort key of its place in the line.
    pub ticket: Option<String>,
    pub started_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bake_started_at: Option<Time>,
    pub committed_at: Option<Time>,
    pub ended_at: Option<Time>,
    /// The spec's deadline at first. The commit or a rollback replaces it with the cleanup's.
    pub deadline: Option<Time>,
    /// What planning has read so far, when one invocation was not enough.
    pub observed: Option<Blob<Observed>>,
    pub plan: Option<Blob<Plan>>,
    /// The next inventory, from when it is first written until the deployment points to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_inventory: Option<Blob<Inventory>>,
    /// If this is set before the commit, no further step goes forward.
    pub fault: Option<Fault>,
    #[serde(rename = "verdict")]
    pub final_status: Option<Status>,
    pub warnings: Vec<Warning>,
    pub outputs: Outputs,
}

impl Run {
    pub fn execution(&self) -> Execution {
        Execution { deployment: self.deployment.clone(), run: self.id.clone(), epoch: self.progress.epoch }
    }

    pub fn status(&self) -> Status {
        self.progress.final_status.unwrap_or(match self.progress.phase {
            Phase::Queued => Status::Queued,
            Phase::RollBack if self.progress.plan.is_some() => Status::RollingBack,
            Phase::Plan | Phase::Make | Phase::Retire | Phase::RollBack | Phase::Over => Status::Running,
        })
    }

    /// Whether it has neither committed nor begun to roll back, and so can still be cancelled.
    pub fn is_going_forward(&self) -> bool {
        matches!(self.progress.phase, Phase::Queued | Phase::Plan | Phase::Make)
    }

    pub fn is_baking(&self) -> bool {
        self.progress.phase == Phase::Make && self.progress.bake_started_at.is_some()
    }

    pub fn is_late(&self, now: Time) -> bool {
        self.progress.deadline.is_some_and(|deadline| now >= deadline)
    }

    pub fn end(&mut self, status: Status, now: Time) {
        self.progress.phase = Phase::Over;
        self.progress.final_status = Some(status);
        self.progress.ended_at = Some(now);
    }
}
