//! Runs waiting for their turn.

use serde::{Deserialize, Serialize};

use super::{
    keys::{LINE, key},
    record::{Batch, Record, first_readable},
};
use crate::{
    classify::Class,
    env::Env,
    model::{AwsResult, CoreResult, Execution, Run, Time},
};

/// The place in line of a run that holds its deployment's lock. The oldest few execute. The rest wait here, and
/// their deadlines have not started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub deployment: String,
    pub run: String,
    pub started: bool,
}

impl Record for Ticket {}

impl Ticket {
    pub fn issue(batch: &mut Batch<'_>, run: &Run) {
        let ticket = Self { deployment: run.deployment.clone(), run: run.id.clone(), started: false };
        batch.overwrite(key(LINE, run.progress.ticket.clone().unwrap_or_default()), ticket);
    }

    pub fn sort_key(run: &str, now: Time) -> String {
        format!("{now}#{run}")
    }

    /// Starts the runs whose turn has come, or `only` one of them. A run's turn comes when it is among the oldest,
    /// so there is no counter to contend for.
    pub async fn start_due(env: &Env, only: Option<&str>) -> CoreResult<()> {
        for mut ticket in first_readable::<Self>(env, LINE, env.installation.max_concurrent_runs).await? {
            if !ticket.started && only.is_none_or(|run| run == ticket.run) {
                let Self { deployment, run, .. } = ticket.value.clone();
                start_execution(env, &Execution { deployment, run, epoch: 0 }).await?;
                ticket.started = true;
                ticket.save(env).await?;
            }
        }
        Ok(())
    }

    /// The reaper tries again within a minute, and its alarm goes off if it fails too.
    pub async fn start_due_or_leave_to_reaper(env: &Env, only: Option<&str>) {
        if let Err(error) = Self::start_due(env, only).await {
            tracing::warn!(%error, "a run is recorded but not started; the reaper will start it");
        }
    }
}

/// Safe to repeat, because Step Functions accepts an execution's name only once.
pub async fn start_execution(env: &Env, execution: &Execution) -> AwsResult<()> {
    match env.workflow().start(execution).await {
        Err(error) if error.is(Class::AlreadyExists) => Ok(()),
        other => other,
    }
}
