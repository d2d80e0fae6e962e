//! Loads a run's journal, which has one item for each step and each undo.

use super::{
    keys::key,
    record::{Record, Stored, all, get_or_default, unreadable},
};
use crate::{
    env::Env,
    model::{CoreResult, Entry, Journal, RUN_RETENTION, StepId, Time},
};

impl Record for Entry {
    fn expires_at(&self, now: Time) -> Option<Time> {
        Some(now.plus(RUN_RETENTION))
    }
}

impl Entry {
    pub async fn load(env: &Env, run: &str, step: StepId, undo: bool) -> CoreResult<Stored<Self>> {
        let direction = if undo { "undo" } else { "do" };
        get_or_default(env, key(partition(run), format!("{direction}#{step:05}"))).await
    }
}

impl Journal {
    pub async fn load(env: &Env, run: &str) -> CoreResult<Self> {
        let mut journal = Self::default();
        for entry in all::<Entry>(env, &partition(run), "").await? {
            let (direction, step) = entry.key.sort.split_once('#').unwrap_or_default();
            let step = step.parse().map_err(|_| unreadable(&entry.key, "not a step"))?;
            let entries = if direction == "undo" { &mut journal.undo } else { &mut journal.forward };
            entries.insert(step, entry.value);
        }
        Ok(journal)
    }
}

fn partition(run: &str) -> String {
    format!("journal#{run}")
}
