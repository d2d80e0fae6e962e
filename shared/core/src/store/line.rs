//! The two queues: runs waiting for their turn, and duties waiting for their time.

use serde::{Deserialize, Serialize};

use super::{Batch, Record, Run, Stored, first, key};
use crate::{
    Class, Env, Time, classify,
    inventory::Holding,
    ports::{AwsResult, Key},
    protocol::Execution,
};

pub const LINE: &str = "line";
pub const REMINDERS: &str = "reminders";

/// A run that holds its deployment. The oldest few execute; a burst waits here, where no deadline is running.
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

    pub fn place(run: &str, now: Time) -> String {
        format!("{now}#{run}")
    }

    /// Starts the runs whose turn has come, or `only` one of them. Being oldest is all it takes, so there is no
    /// counter to contend for. A failure is left to the reaper.
    pub async fn admit(env: &Env, only: Option<&str>) {
        let admit = async {
            for mut ticket in first::<Self>(env, LINE, env.installation.max_concurrent_runs).await? {
                if !ticket.started && only.is_none_or(|run| run == ticket.run) {
                    let Self { deployment, run, .. } = ticket.value.clone();
                    start(env, &Execution { deployment, run, epoch: 0 }).await?;
                    ticket.started = true;
                    ticket.save(env).await?;
                }
            }
            AwsResult::Ok(())
        };
        if let Err(error) = admit.await {
            tracing::warn!(%error, "a run is recorded but not started; the reaper will start it");
        }
    }
}

/// Safe to repeat: an execution's name is used once.
pub async fn start(env: &Env, execution: &Execution) -> AwsResult<()> {
    match env.workflow().start(execution).await {
        Err(error) if classify(&error) == Class::AlreadyExists => Ok(()),
        other => other,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reminder {
    pub due: Time,
    pub deployment: String,
    pub run: String,
    pub duty: Duty,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Duty {
    /// The run is over, and its caller has not been told.
    Announce,
    /// The stack is about to give up on the run.
    AnswerStack,
    /// These were rolled back without being seen, and may turn up late.
    Tombstone { holdings: Vec<Holding>, rechecks: usize },
}

impl Record for Reminder {}

impl Reminder {
    pub fn new(run: &Run, due: Time, duty: Duty) -> Self {
        Self { due, deployment: run.deployment.clone(), run: run.id.clone(), duty }
    }

    /// Due once the run's own execution has had its chance.
    pub fn to_announce(run: &Run) -> Self {
        Self::new(run, run.progress.ended_at.unwrap_or_default().plus(45), Duty::Announce)
    }

    pub fn key(&self) -> Key {
        let duty = match self.duty {
            Duty::Announce => "announce",
            Duty::AnswerStack => "stack",
            Duty::Tombstone { .. } => "tombstone",
        };
        key(REMINDERS, format!("{}#{}#{duty}", self.due, self.run))
    }

    pub fn set(self, batch: &mut Batch<'_>) {
        batch.overwrite(self.key(), self);
    }

    pub async fn due(env: &Env, limit: usize) -> AwsResult<Vec<Stored<Self>>> {
        let mut reminders = first::<Self>(env, REMINDERS, limit).await?;
        reminders.retain(|reminder| reminder.due <= env.now());
        Ok(reminders)
    }
}
