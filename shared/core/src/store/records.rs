//! Deployments and their runs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use settle_spec::Spec;

use super::{Blob, Record, Stored, deployment_partition, get, get_or_default, key, unreadable};
use crate::{
    Env, Fault, Time,
    api::{Action, Door, Outputs, Phase, Status, Warning},
    inventory::{Holding, Inventory},
    limits::{LEASE, RUN_RETENTION},
    observe::Observed,
    plan::Plan,
    ports::{AwsResult, Key},
    protocol::Execution,
    stack::{Abandonment, StackCall, StackOwner},
};

pub const DEPLOYMENTS: &str = "deployments";
pub const RUN_PREFIX: &str = "run#";

/// It outlives a destroy, and so does `sequence`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Deployment {
    /// The lock: the run that holds it from its acceptance to its finish.
    pub holder: Option<String>,
    /// The newest request that arrived meanwhile.
    pub queued: Option<String>,
    pub latest_run: Option<String>,
    /// Seeds the next plan's names. It changes with every run that had steps, so no name is used twice.
    pub seed: String,
    pub sequence: Option<i64>,
    pub latest_event_at: Option<Time>,
    pub inventory: Option<Blob<Inventory>>,
    pub unsettled_since: Option<Time>,
    /// When it last let go of something without deleting it. What it held then is no stray for being there.
    pub forgot_at: Option<Time>,
    pub stack: Option<StackOwner>,
    pub abandoned: Option<Abandonment>,
    /// Destroyed or released.
    pub gone: bool,
}

impl Record for Deployment {}

impl Deployment {
    pub async fn load(env: &Env, name: &str) -> AwsResult<Stored<Self>> {
        get_or_default(env, key(DEPLOYMENTS, name)).await
    }

    /// Whether a tombstone's resource may have been retained or released since, rather than deleted.
    pub fn may_have_forgotten(&self, holding: &Holding) -> bool {
        self.forgot_at.zip(holding.written_at).is_some_and(|(forgot, held)| held <= forgot.plus(LEASE))
    }

    pub async fn read_inventory(&self, env: &Env) -> AwsResult<Arc<Inventory>> {
        match &self.inventory {
            Some(blob) => blob.read(env).await,
            None => Ok(Arc::default()),
        }
    }
}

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
    pub spec: Option<Blob<Spec>>,
    pub approved_digest: Option<String>,
    pub stack: Option<StackCall>,
    /// With [`Action::Sweep`].
    pub strays: Vec<Holding>,
    #[serde(flatten)]
    pub progress: Progress,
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
    pub committed_at: Option<Time>,
    pub ended_at: Option<Time>,
    /// Of the current phase: the spec's until the commit or the rollback, then the cleanup's.
    pub deadline: Option<Time>,
    /// What planning has read so far, when one invocation was not enough.
    pub observed: Option<Blob<Observed>>,
    pub plan: Option<Blob<Plan>>,
    /// Once set before the commit, no step goes forward.
    pub fault: Option<Fault>,
    pub verdict: Option<Status>,
    pub warnings: Vec<Warning>,
    pub outputs: Outputs,
}

impl Record for Run {
    fn expires_at(&self, _now: Time) -> Option<Time> {
        // A little before its plan and journal, which were written earlier.
        self.progress.ended_at.map(|_| self.requested_at.plus(RUN_RETENTION - 7 * 86_400))
    }
}

impl Run {
    pub fn key(deployment: &str, id: &str) -> Key {
        key(deployment_partition(deployment), format!("{RUN_PREFIX}{id}"))
    }

    pub async fn load(env: &Env, deployment: &str, id: &str) -> AwsResult<Stored<Self>> {
        let key = Self::key(deployment, id);
        get(env, &key).await?.ok_or_else(|| unreadable(&key, "no such run"))
    }

    pub fn execution(&self) -> Execution {
        Execution { deployment: self.deployment.clone(), run: self.id.clone(), epoch: self.progress.epoch }
    }

    pub fn status(&self) -> Status {
        self.progress.verdict.unwrap_or(match self.progress.phase {
            Phase::Queued => Status::Queued,
            Phase::RollBack if self.progress.plan.is_some() => Status::RollingBack,
            _ => Status::Running,
        })
    }

    /// Whether it can still be cancelled.
    pub fn is_going_forward(&self) -> bool {
        matches!(self.progress.phase, Phase::Queued | Phase::Plan | Phase::Make)
    }

    pub fn is_late(&self, now: Time) -> bool {
        self.progress.deadline.is_some_and(|deadline| now >= deadline)
    }

    /// An empty one for a run that has none.
    pub async fn read_plan(&self, env: &Env) -> AwsResult<Arc<Plan>> {
        match &self.progress.plan {
            Some(blob) => blob.read(env).await,
            None => Ok(Arc::default()),
        }
    }

    pub async fn read_spec(&self, env: &Env) -> AwsResult<Arc<Spec>> {
        match &self.spec {
            Some(blob) => blob.read(env).await,
            None => Ok(Arc::default()),
        }
    }

    pub fn end(&mut self, verdict: Status, now: Time) {
        let progress = &mut self.progress;
        (progress.phase, progress.verdict, progress.ended_at) = (Phase::Over, Some(verdict), Some(now));
    }
}
