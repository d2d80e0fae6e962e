//! The reaper's duties, waiting for their time.

use serde::{Deserialize, Serialize};

use super::{Batch, Record, Run, Stored, first, key};
use crate::{
    Env, Time,
    inventory::Holding,
    ports::{AwsResult, Key},
};

pub const REMINDERS: &str = "reminders";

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
