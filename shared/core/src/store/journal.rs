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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Entry {
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub started_at: Option<Time>,
    /// Set once it is done or has failed.
    #[serde(skip_serializing_if = "is_default")]
    pub ended_at: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub fault: Option<Fault>,
    /// Set while an invocation is at work. If it is found expired, that invocation died.
    #[serde(skip_serializing_if = "is_default")]
    pub working_until: Option<Time>,
    /// AWS accepted a write.
    #[serde(skip_serializing_if = "is_default")]
    pub wrote: bool,
    /// Set once a write went unanswered: until then it may yet land.
    #[serde(skip_serializing_if = "is_default")]
    pub in_doubt_until: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub wait: Option<Wait>,
    #[serde(skip_serializing_if = "is_default")]
    pub retry_at: Option<Time>,
    /// Server faults and crashes in a row.
    #[serde(skip_serializing_if = "is_default")]
    pub stumbles: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub propagation_millis: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub lease_millis: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub memo: Memo,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Memo {
    /// What it made: a role's unique id, an instance's id, or a version.
    #[serde(skip_serializing_if = "is_default")]
    pub made: Option<String>,
    /// The highest version of a policy or function before its first write.
    #[serde(skip_serializing_if = "is_default")]
    pub highest_version: Option<u64>,
    /// The function's revision that its last update was based on, or the association that it first saw.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// When an update of the function first ended as failed, and how many have.
    #[serde(skip_serializing_if = "is_default")]
    pub failed_updates: Option<(Time, u32)>,
    /// Which instance type and subnet a launch has come to.
    #[serde(skip_serializing_if = "is_default")]
    pub choice: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub root_device: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub private_ips: BTreeMap<String, String>,
    /// The associations that it ended, which a stale read may still show.
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Vec<String>,
    /// It never saw what it was to delete, so that may yet turn up.
    #[serde(skip_serializing_if = "is_default")]
    pub unseen: bool,
    #[serde(skip_serializing_if = "is_default")]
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

/// The whole journal is read before every wave, so entries leave out what they can.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
