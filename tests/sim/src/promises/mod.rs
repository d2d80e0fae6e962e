//! The seven promises, checked at every write, at the end of every run, and once all is at rest.
//!
//! The checks share no code with the planner. They know the specs that were sent and what happened in AWS, and they
//! keep their own record of both. Nothing that the product says of itself, such as a warning, excuses a finding.

mod at_rest;
mod bake;
mod conformance;
mod deviations;
mod ending;
mod in_use;
mod ownership;
mod ready;
mod rollback;
mod runs;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use settle_core::api::{Outputs, RunView};
use settle_spec::Spec;
pub(crate) use writes::WriteCall;

use self::{
    deviations::{Deviation, HalfMade},
    ready::PermissionChange,
    runs::RunRecord,
};
use crate::{
    RunKey,
    aws::{Field, Millis, Subject},
};

/// The checks' record, and what they have found.
#[derive(Default)]
pub struct Audit {
    pub findings: Vec<String>,
    /// Facts that others made, and that no run may remove.
    pub theirs: BTreeSet<String>,
    /// The roles that vandals gave to services. A put-back leaves a role that somebody else chose.
    pub chosen_by_vandals: BTreeSet<String>,
    /// Every run that executed and is over, in the order in which they ended.
    pub ended: Vec<RunView>,
    /// Writes that changed something: when, which action, and on what.
    pub changes: Vec<(Millis, &'static str, Subject)>,
    /// Whether the requests that start from now on ask to skip the bake.
    pub skips_bakes: bool,
    /// The specs that were sent, by idempotency key.
    sent: BTreeMap<String, Arc<Spec>>,
    deployments: BTreeMap<String, DeploymentRecord>,
    runs: BTreeMap<RunKey, RunRecord>,
    /// When a caller was first told that its cancel was accepted. The run may not have started by then.
    cancels: BTreeMap<RunKey, Millis>,
    /// Until when a write of ours to each entity is on its way.
    in_flight: BTreeMap<String, Millis>,
    /// What a committed spec has adopted, and so may have changed or deleted for good.
    adopted: BTreeSet<Subject>,
}

#[derive(Default)]
struct DeploymentRecord {
    committed: Arc<Spec>,
    /// What any of its specs has named that others own.
    asked: BTreeSet<Subject>,
    /// Until when it may have had a claim on each of those. `Millis::MAX` while it still may.
    claimed_until: BTreeMap<Subject, Millis>,
    last_run_ended_at: Option<Millis>,
    /// As its last run gave them.
    outputs: Outputs,
    permission_changes: Vec<PermissionChange>,
    deviations: BTreeMap<Field, Deviation>,
    half_made: Vec<HalfMade>,
    /// What its stuck runs have listed as remaining, from the last commit on.
    listed_as_remaining: Vec<String>,
    /// What was made by a create that landed after its function had ended, and whose it was. The reaper sees to these.
    late_creates: BTreeMap<Subject, RunKey>,
}

impl Audit {
    /// Call it before sending the spec.
    pub fn expect(&mut self, deployment: &str, idempotency_key: &str, spec: &Spec) {
        self.deployment(deployment).asked.extend(ownership::named_in(spec));
        self.sent.insert(idempotency_key.into(), Arc::new(spec.clone()));
    }

    pub(crate) fn has_write_on_its_way(&self, subject: &Subject, now: Millis) -> bool {
        subject.lock().and_then(|entity| self.in_flight.get(&entity)).is_some_and(|until| now <= *until)
    }

    pub(crate) fn has_adopted(&self, subject: &Subject) -> bool {
        self.adopted.contains(subject)
    }

    pub fn committed(&self, deployment: &str) -> Arc<Spec> {
        self.deployments.get(deployment).map(|record| record.committed.clone()).unwrap_or_default()
    }

    fn deployment(&mut self, name: &str) -> &mut DeploymentRecord {
        self.deployments.entry(name.into()).or_default()
    }
}
