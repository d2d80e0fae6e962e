//! The seven promises, checked at every write and at the end of every run.
//!
//! The checkers share no code with the planner: they know the specs that were sent, and what happens in AWS.

mod at_rest;
mod conformance;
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
        asked.extend(writes::named_in(spec));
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
        for finding in findings.into_iter().chain(check_explained(&view)) {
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

    /// Promise 1.
    fn check_ready(&mut self, key: &RunKey, view: &RunView) -> Vec<String> {
        let (run, watched) = (&self.audit.runs[key], &self.audit.deployments[&key.0]);
        if run.action != Action::Apply {
            return Vec::new();
        }
        // A role that was replaced serves nobody.
        let still_matters = |change: &&PermissionChange| match &change.about {
            Subject::Role(name) if self.aws.owner(&change.about) == Some(&key.0) => {
                view.outputs.roles.values().any(|role| role.name == *name)
            }
            about => matches!(about, Subject::Attachment(..)) || self.aws.tags_of(about).is_some(),
        };
        let young = watched.permission_changes.iter().filter(|it| self.is_young(it, &run.spec)).filter(still_matters);
        let mut findings: Vec<_> =
            young.map(|it| format!("promise 1: succeeded too soon after {}", it.description)).collect();
        if watched.disturbed_at.is_none_or(|at| at + self.aws.delays.iam.1 < run.started_at) {
            let differences = conformance::differences(self, &run.spec, &view.outputs);
            findings.extend(differences.into_iter().map(|it| format!("promise 1: succeeded, but {it}")));
        }
        findings
    }

    /// Two clocks can be apart by twice the skew.
    fn is_young(&self, change: &PermissionChange, spec: &Spec) -> bool {
        self.aws.now + 2 * self.faults.skew < change.at + Millis::from(spec.options.settle.min(change.settle)) * 1000
    }

    /// Promise 2.
    fn check_rolled_back(&self, key: &RunKey, view: &RunView) -> Vec<String> {
        // An attachment stays for another claimant, and a tombstone sees to what lands late.
        let is_excused = |subject: &Subject| match subject {
            Subject::Attachment(..) => {
                self.audit.deployments.iter().any(|(name, other)| *name != key.0 && other.asked.contains(subject))
            }
            _ => self.audit.overdue.contains(subject),
        };
        // What was wrong before it began, by drift or a run that could not finish, it may have put right.
        let run = &self.audit.runs[key];
        let is_disturbed = self.audit.deployments.get(&key.0).is_some_and(|it| it.disturbed_at.is_some());
        let is_clean = |run: &RunView| {
            run.status == Status::Succeeded && !run.warnings.iter().any(|it| it.message.starts_with("could not"))
        };
        let earlier = self.audit.ended.iter().filter(|it| it.deployment == key.0 && !is_clean(it));
        let earlier: Vec<_> = earlier.map(|it| &self.audit.runs[&(key.0.clone(), it.id.clone())].net).collect();
        let says_so = view.warnings.iter().any(|warning| warning.message.contains("was not rolled back"));
        let was_wrong = |subject: &Subject| {
            let mut writes = earlier.iter().flat_map(|net| net.values()).filter(|(_, it)| it == subject);
            let follows_a_failure = !earlier.is_empty();
            says_so && (is_disturbed || follows_a_failure)
                || is_disturbed && follows_a_failure
                || writes.any(|(left, _)| *left != 0)
        };
        let left = run.net.iter().filter(|(_, (count, it))| *count != 0 && !is_excused(it) && !was_wrong(it));
        left.map(|(fact, (count, _))| format!("promise 2: the rollback left {count:+} {fact}")).collect()
    }
}

/// Promise 4.
fn check_explained(view: &RunView) -> Option<String> {
    let is_explained = match (view.status, &view.error) {
        (Status::Stuck, Some(error)) => !error.remaining.is_empty(),
        (Status::Failed | Status::Cancelled, Some(error)) => !error.message.is_empty(),
        (Status::Succeeded | Status::Superseded, _) => true,
        _ => false,
    };
    (!is_explained).then(|| format!("promise 4: the run is {:?} with the error {:?}", view.status, view.error))
}
