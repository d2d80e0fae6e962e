//! What the reaper must do, and when.

use serde::{Deserialize, Serialize};

use super::{
    keys::{REMINDERS, key},
    record::{Batch, Record, Stored, all_readable, first_readable},
};
use crate::{
    env::Env,
    model::{CoreResult, FIRST_FORMAT, Format, Holding, Run, StackCall, THIRD_FORMAT, Time, format_of_holdings},
    ports::Key,
};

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
    /// A call that would create these got no answer, so they may appear after their run is over.
    Tombstone { holdings: Vec<Holding>, rechecks: usize },
    /// The time is up for something that `retire: DURATION` keeps.
    Retire,
}

impl Record for Reminder {
    fn format(&self) -> Format {
        match &self.duty {
            Duty::Announce | Duty::AnswerStack => FIRST_FORMAT,
            Duty::Retire => THIRD_FORMAT,
            Duty::Tombstone { holdings, .. } => format_of_holdings(holdings),
        }
    }
}

impl Reminder {
    pub fn new(run: &Run, due: Time, duty: Duty) -> Self {
        Self { due, deployment: run.deployment.clone(), run: run.id.clone(), duty }
    }

    /// It falls due only after the run's own execution has had time to announce the end.
    pub fn to_announce(run: &Run) -> Self {
        Self::new(run, run.progress.ended_at.unwrap_or_default().plus(45), Duty::Announce)
    }

    pub fn to_answer_stack(run: &Run, call: &StackCall) -> Self {
        Self::new(run, call.answer_by, Duty::AnswerStack)
    }

    pub fn key(&self) -> Key {
        let duty = match self.duty {
            Duty::Announce => "announce",
            Duty::AnswerStack => "stack",
            Duty::Tombstone { .. } => "tombstone",
            // Every run that ends meanwhile sets it again, and one is enough.
            Duty::Retire => return key(REMINDERS, format!("{}#{}#retire", self.due, self.deployment)),
        };
        key(REMINDERS, format!("{}#{}#{duty}", self.due, self.run))
    }

    pub fn set(self, batch: &mut Batch<'_>) {
        batch.overwrite(self.key(), self);
    }

    /// Whether the reaper is still to look for something that one of the deployment's runs may have left.
    pub async fn has_tombstones(env: &Env, deployment: &str) -> CoreResult<bool> {
        let reminders = all_readable::<Self>(env, REMINDERS, "").await?;
        Ok(reminders.iter().any(|it| it.deployment == deployment && matches!(it.duty, Duty::Tombstone { .. })))
    }

    pub async fn due(env: &Env, limit: usize) -> CoreResult<Vec<Stored<Self>>> {
        let mut reminders = first_readable::<Self>(env, REMINDERS, limit).await?;
        reminders.retain(|reminder| reminder.due <= env.now());
        Ok(reminders)
    }
}
