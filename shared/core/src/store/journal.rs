//! What each step has done, or may have done. The plan holds its intent and the prior value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Record, Stored, all, get_or_default, key};
use crate::{
    Env, Fault, Time,
    limits::RUN_RETENTION,
    plan::StepId,
    ports::{AwsError, AwsResult},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Entry {
    pub attempts: u32,
    pub started_at: Option<Time>,
    /// Set once it is done or has failed.
    pub ended_at: Option<Time>,
    pub fault: Option<Fault>,
    /// Set while an invocation is at work. If it is found expired, that invocation died.
    pub working_until: Option<Time>,
    /// AWS accepted a write.
    pub wrote: bool,
    /// Set once a write went unanswered: until then it may yet land.
    pub in_doubt_until: Option<Time>,
    pub wait: Option<Wait>,
    pub retry_at: Option<Time>,
    /// Server faults and crashes in a row.
    pub stumbles: u32,
    pub propagation_millis: u64,
    pub lease_millis: u64,
    pub memo: Memo,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wait {
    pub what: String,
    pub cause: WaitCause,
    /// Since when it has waited for anything.
    pub since: Time,
    /// Since when it has met an error that it will not wait out for ever.
    pub grace_since: Option<Time>,
    pub last_seen_at: Time,
    /// Of this cause, in a row.
    pub tries: u32,
    pub error: Option<AwsError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitCause {
    Propagation,
    /// Something is starting, stopping or updating.
    Transition,
    Contention,
    Throttling,
}

/// What a step learned, for its next attempt, its undo, later steps and the inventory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Memo {
    /// What it made: a role's unique id, an instance's id, or a version.
    pub made: Option<String>,
    /// The highest version of a policy or function before its first write.
    pub highest_version: Option<u64>,
    /// The function's revision that its last update was based on.
    pub revision: Option<String>,
    /// Which instance type and subnet a launch has come to.
    pub choice: usize,
    pub root_device: Option<String>,
    pub private_ips: BTreeMap<String, String>,
    /// It never saw what it was to delete, so that may yet turn up.
    pub unseen: bool,
    pub warning: Option<String>,
}

impl Record for Entry {
    fn expires_at(&self, now: Time) -> Option<Time> {
        Some(now.plus(RUN_RETENTION))
    }
}

impl Entry {
    pub async fn load(env: &Env, run: &str, step: StepId, undo: bool) -> AwsResult<Stored<Self>> {
        get_or_default(env, key(partition(run), format!("{}#{step:05}", if undo { "undo" } else { "do" }))).await
    }

    pub fn is_done(&self) -> bool {
        self.ended_at.is_some() && self.fault.is_none()
    }

    /// Whether a write of its own may have worked without its knowing.
    pub fn is_in_doubt(&self) -> bool {
        self.in_doubt_until.is_some() || self.working_until.is_some()
    }

    pub fn may_have_written(&self) -> bool {
        self.wrote || self.is_in_doubt()
    }

    /// From when nothing that it sent can still land.
    pub fn quiet_at(&self) -> Time {
        self.working_until.max(self.in_doubt_until).unwrap_or_default()
    }
}

#[derive(Debug, Default)]
pub struct Journal {
    pub forward: BTreeMap<StepId, Entry>,
    pub undo: BTreeMap<StepId, Entry>,
}

impl Journal {
    pub async fn load(env: &Env, run: &str) -> AwsResult<Self> {
        let mut journal = Self::default();
        for entry in all::<Entry>(env, &partition(run), "").await? {
            let Some((side, Ok(step))) = entry.key.sort.split_once('#').map(|(side, step)| (side, step.parse())) else {
                return Err(super::unreadable(&entry.key, "not a step"));
            };
            if side == "undo" { &mut journal.undo } else { &mut journal.forward }.insert(step, entry.value);
        }
        Ok(journal)
    }

    pub fn entries(&self) -> impl Iterator<Item = (StepId, &Entry)> {
        self.forward.iter().chain(&self.undo).map(|(step, entry)| (*step, entry))
    }
}

fn partition(run: &str) -> String {
    format!("journal#{run}")
}
