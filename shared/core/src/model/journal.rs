//! What each step has done, or may have done. The plan holds its intent and the prior value.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    fault::Fault,
    op::StepId,
    service::SentRollout,
    time::Time,
    wait::{Grace, Wait},
};

#[derive(Debug, Default)]
pub struct Journal {
    pub forward: BTreeMap<StepId, Entry>,
    pub undo: BTreeMap<StepId, Entry>,
}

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
    /// Set while an invocation is working on the step. If this time has passed, that invocation died.
    #[serde(skip_serializing_if = "is_default")]
    pub working_until: Option<Time>,
    /// AWS accepted a write.
    #[serde(skip_serializing_if = "is_default")]
    pub wrote: bool,
    /// Set once a write got no answer. That write may still land until this time.
    #[serde(skip_serializing_if = "is_default")]
    pub in_doubt_until: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub wait: Option<Wait>,
    #[serde(skip_serializing_if = "is_default")]
    pub graces: Vec<Grace>,
    #[serde(skip_serializing_if = "is_default")]
    pub retry_at: Option<Time>,
    /// Counts server faults and crashes.
    #[serde(rename = "stumbles", skip_serializing_if = "is_default")]
    pub faults_in_a_row: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub propagation_millis: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub lease_millis: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub memo: Memo,
}

/// What a step learned, for its next attempt, its undo, later steps and the inventory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Memo {
    /// What it made: a role's unique id, an instance's or a grant's id, a version or a revision.
    #[serde(skip_serializing_if = "is_default")]
    pub made: Option<String>,
    /// The highest version of a policy, function, task definition or launch template before its first write.
    #[serde(skip_serializing_if = "is_default")]
    pub highest_version: Option<u64>,
    /// The revision or version that its last write was based on, or the association that it first saw.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: Option<String>,
    /// When the first update of the function failed, and how many have failed.
    #[serde(skip_serializing_if = "is_default")]
    pub failed_updates: Option<(Time, u32)>,
    /// The index of the pair of instance type and subnet that a launch is trying.
    #[serde(skip_serializing_if = "is_default")]
    pub choice: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub root_device: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub private_ips: BTreeMap<String, String>,
    /// The associations that it ended, which a stale read may still show.
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Vec<String>,
    /// AWS never showed what the step was to delete, so it may still appear.
    #[serde(skip_serializing_if = "is_default")]
    pub unseen: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub warning: Option<String>,
    /// When it last sent the write that switches a service or a group. Cleared if AWS refused that.
    #[serde(skip_serializing_if = "is_default")]
    pub switched_at: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub rollout: Option<SentRollout>,
    /// What it need not do again: the members that it has associated, or the revisions that it found harmless.
    #[serde(skip_serializing_if = "is_default")]
    pub dealt_with: BTreeSet<String>,
}

impl Journal {
    pub fn entries(&self) -> impl Iterator<Item = (StepId, &Entry)> {
        self.forward.iter().chain(&self.undo).map(|(step, entry)| (*step, entry))
    }
}

impl Entry {
    pub fn is_done(&self) -> bool {
        self.ended_at.is_some() && self.fault.is_none()
    }

    /// Whether a write may have worked without the step having heard so.
    pub fn is_in_doubt(&self) -> bool {
        self.in_doubt_until.is_some() || self.working_until.is_some()
    }

    pub fn may_have_written(&self) -> bool {
        self.wrote || self.is_in_doubt()
    }

    /// The time after which no call that the step sent can still land.
    pub fn quiet_at(&self) -> Time {
        self.working_until.max(self.in_doubt_until).unwrap_or_default()
    }
}

/// The whole journal is read before every wave, so entries leave out what they can.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
