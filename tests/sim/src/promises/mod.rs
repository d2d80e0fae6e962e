//! The seven promises, checked at every write and at the end of every run.
//!
//! The checkers share no code with the planner: they know the specs that were sent, and what happens in AWS.

mod at_rest;
mod conformance;
mod ending;
mod in_use;
mod ownership;
mod ready;
mod rollback;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use settle_core::{
    api::{Action, RunView, Status},
    protocol::Execution,
    query,
};
use settle_spec::{Seconds, Spec};

use crate::{
    RunKey, Sim, World,
    aws::{Millis, Subject},
};

#[derive(Default)]
pub struct Audit {
    pub findings: Vec<String>,
    /// Facts that others made, and that no run may remove.
    pub theirs: BTreeSet<String>,
    /// Every run that executed and is over, in the order in which they ended.
    pub ended: Vec<RunView>,
    /// Writes that changed something: when, which action, and on what.
    pub changes: Vec<(Millis, &'static str, Subject)>,
    /// By idempotency key.
    sent: BTreeMap<String, Arc<Spec>>,
    deployments: BTreeMap<String, Watched>,
    runs: BTreeMap<RunKey, WatchedRun>,
    /// Until when a write of ours to each entity is on its way.
    in_flight: BTreeMap<String, Millis>,
    /// Creates that will land after their lease has run out.
    overdue: BTreeSet<Subject>,
}

#[derive(Default)]
struct Watched {
    committed: Arc<Spec>,
    /// What any of its specs has named that others own.
    asked: BTreeSet<Subject>,
    permission_changes: Vec<PermissionChange>,
    disturbed_at: Option<Millis>,
}

struct PermissionChange {
    at: Millis,
    /// The `settle` of the spec that made it.
    settle: Seconds,
    run: String,
    /// A role or a policy; for users and groups, the attachment.
    about: Subject,
    is_revocation: bool,
    description: String,
}

struct WatchedRun {
    action: Action,
    spec: Arc<Spec>,
    started_at: Millis,
    /// How often it has made each fact true, less how often false.
    net: BTreeMap<String, (i32, Subject)>,
    roles_put_to_work: BTreeSet<String>,
    launched: BTreeSet<String>,
    is_over: bool,
}

impl Audit {
    /// Call it before sending the spec.
    pub fn expect(&mut self, deployment: &str, idempotency_key: &str, spec: &Spec) {
        let asked = &mut self.deployments.entry(deployment.into()).or_default().asked;
        asked.extend(ownership::named_in(spec));
        self.sent.insert(idempotency_key.into(), Arc::new(spec.clone()));
    }

    /// Somebody else has changed what the deployment owns, so a run under way cannot vouch for it.
    pub fn disturb(&mut self, deployment: &str, now: Millis) {
        self.deployments.entry(deployment.into()).or_default().disturbed_at = Some(now);
    }

    pub fn committed(&self, deployment: &str) -> Arc<Spec> {
        self.deployments.get(deployment).map(|it| it.committed.clone()).unwrap_or_default()
    }
}

impl Sim {
    pub fn look_up(&self, (deployment, run): &RunKey) -> Option<RunView> {
        self.probe(async |env| query::run(&env, deployment, run).await).ok()
    }

    pub(crate) fn notice_start(&self, execution: &Execution) {
        let key = (execution.deployment.clone(), execution.run.clone());
        if self.world().audit.runs.contains_key(&key) {
            return;
        }
        let Some(view) = self.look_up(&key) else {
            return self.world().broken(format!("{} was started and never recorded", execution.name()));
        };
        let mut world = self.world();
        world.note(format_args!("execution {} starts: {:?} {:?}", execution.name(), view.action, view.idempotency_key));
        let committed = world.audit.committed(&key.0);
        let spec = match view.action {
            Action::Destroy | Action::Release => {
                Arc::new(Spec { options: committed.options.clone(), ..Spec::default() })
            }
            _ => view.idempotency_key.and_then(|key| world.audit.sent.get(&key).cloned()).unwrap_or(committed),
        };
        let run = WatchedRun {
            action: view.action,
            spec,
            started_at: world.aws.now,
            net: BTreeMap::new(),
            roles_put_to_work: BTreeSet::new(),
            launched: BTreeSet::new(),
            is_over: false,
        };
        world.audit.runs.insert(key, run);
    }

    pub(crate) fn notice_end(&self, key: &RunKey) {
        if self.world().audit.runs.get(key).is_none_or(|run| run.is_over) {
            return;
        }
        let Some(view) = self.look_up(key).filter(|view| view.status.is_final()) else { return };
        let mut world = self.world();
        let warnings: Vec<_> = view.warnings.iter().map(|warning| &warning.message).collect();
        world.note(format_args!("run {key:?} is {:?}: {:?} {warnings:?}", view.status, view.error));
        let findings = match view.status {
            Status::Succeeded => {
                world.notice_commit(key);
                world.check_ready(key, &view)
            }
            Status::Failed | Status::Cancelled => world.check_rolled_back(key, &view),
            _ => Vec::new(),
        };
        for finding in findings.into_iter().chain(ending::check_explained(&view)) {
            world.broken(format!("{finding} [{} {}]", key.0, key.1));
        }
        world.audit.runs.entry(key.clone()).and_modify(|run| run.is_over = true);
        world.audit.ended.push(view);
    }
}

impl World {
    pub(crate) fn notice_commit(&mut self, key: &RunKey) {
        let Some(run) = self.audit.runs.get(key) else { return };
        if !run.is_over {
            self.audit.deployments.entry(key.0.clone()).or_default().committed = run.spec.clone();
        }
    }
}
