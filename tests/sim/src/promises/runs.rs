//! Follows each run from its start to its end, and has the checks judge it there.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use settle_core::{
    api::{Action, Outputs, RunView, Status},
    protocol::{Execution, Next},
    query,
};
use settle_spec::{Bake, Options, Spec};

use super::{ending, ownership};
use crate::{
    RunKey, Sim, World,
    aws::{Edit, Field, Millis, Subject},
    shape::{RENAMED, renamed},
};

pub(super) struct RunRecord {
    pub action: Action,
    /// What the account must match once the run has committed.
    pub spec: Arc<Spec>,
    pub started_at: Millis,
    pub deadline_at: Option<Millis>,
    pub is_committed: bool,
    pub committed_at: Option<Millis>,
    /// That of its spec, unless it is a repair or was told to skip it.
    pub bake: Option<Bake>,
    pub first_write_at: Option<Millis>,
    pub last_write_before_commit: Option<Millis>,
    pub is_over: bool,
    /// For how long it has waited, going forward, since its deadline or its cancel.
    pub overtime: Millis,
    pub last_wait_ended_at: Millis,
    /// Each field that it has changed, from before its first write to after its last. The commit starts this afresh.
    pub edits: BTreeMap<Field, Edit>,
    /// The fields that an undo has written to.
    pub undone: BTreeSet<Field>,
    /// The IAM entities that it has created.
    pub made: BTreeSet<Subject>,

    /// Which resource each key of its spec stands for.
    pub resources: Outputs,
    pub roles_put_to_work: BTreeSet<String>,
    pub launched: BTreeSet<String>,
}

impl RunRecord {
    fn new(action: Action, spec: Arc<Spec>, resources: Outputs, started_at: Millis) -> Self {
        Self {
            action,
            spec,
            started_at,
            deadline_at: None,
            is_committed: false,
            committed_at: None,
            bake: None,
            first_write_at: None,
            last_write_before_commit: None,
            is_over: false,
            overtime: 0,
            last_wait_ended_at: 0,
            edits: BTreeMap::new(),
            undone: BTreeSet::new(),
            made: BTreeSet::new(),

            resources,
            roles_put_to_work: BTreeSet::new(),
            launched: BTreeSet::new(),
        }
    }

    /// Whether it sets out to make the whole deployment match its spec. A retire or a sweep only deletes.
    pub fn converges(&self) -> bool {
        matches!(self.action, Action::Apply | Action::Destroy | Action::Release)
    }

    /// Only an apply is sent with a spec, so the other actions have the default deadline.
    fn time_allowed(&self) -> Millis {
        let seconds =
            if self.action == Action::Apply { self.spec.options.deadline } else { Options::default().deadline };
        Millis::from(seconds) * 1000
    }
}

impl Sim {
    pub fn look_up(&self, (deployment, run): &RunKey) -> Option<RunView> {
        self.probe(async |env| query::run(&env, deployment, run).await).ok()
    }

    /// Call it when any execution starts. Only a run's first one counts.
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
        world.record_start(key, &view);
    }

    /// Call it when the run may have ended.
    pub(crate) fn notice_end(&self, key: &RunKey) {
        if self.world().audit.runs.get(key).is_none_or(|run| run.is_over) {
            return;
        }
        if let Some(view) = self.look_up(key).filter(|view| view.status.is_final()) {
            self.world().judge_end(key, view);
        }
    }
}

impl World {
    /// Call it with each answer that tells the state machine where to go.
    pub(crate) fn notice_directive(&mut self, key: &RunKey, next: Next) {
        let Some(run) = self.audit.runs.get_mut(key) else { return };
        match next {
            // The run has left the queue by now, so the product's own deadline is no later than this one.
            Next::Plan if run.deadline_at.is_none() => run.deadline_at = Some(self.aws.now + run.time_allowed()),
            Next::Retire => self.record_commit(key),
            _ => {}
        }
    }

    fn record_start(&mut self, key: RunKey, view: &RunView) {
        let committed = self.audit.committed(&view.deployment);
        let sent = view.idempotency_key.as_ref().and_then(|idempotency_key| self.audit.sent.get(idempotency_key));
        let is_sent = sent.is_some();
        let spec = match view.action {
            Action::Destroy | Action::Release => {
                Arc::new(Spec { options: committed.options.clone(), ..Spec::default() })
            }
            Action::Apply | Action::Retire | Action::Sweep => sent.cloned().unwrap_or(committed),
        };
        let claims = ownership::named_in(&spec).into_iter().map(|subject| (subject, Millis::MAX));
        let deployment = self.audit.deployment(&view.deployment);
        deployment.claimed_until.extend(claims);
        let resources = under_both_keys(deployment.outputs.clone());
        let must_bake = view.action == Action::Apply && is_sent && !self.audit.skips_bakes;
        let bake = spec.options.bake.clone().filter(|_| must_bake);
        let run = RunRecord { bake, ..RunRecord::new(view.action, spec, resources, self.aws.now) };
        self.audit.runs.insert(key, run);
    }

    fn record_commit(&mut self, key: &RunKey) {
        let Some(run) = self.audit.runs.get_mut(key).filter(|run| !run.is_committed && !run.is_over) else { return };
        run.is_committed = true;
        run.committed_at = Some(self.aws.now);
        run.edits.clear();
        let spec = run.spec.clone();
        self.audit.adopted.extend(ownership::adopted_in(&spec));
        self.audit.deployment(&key.0).committed = spec;
        self.report(key, self.check_not_cancelled(key));
        self.report(key, self.check_baked(key));
    }

    fn judge_end(&mut self, key: &RunKey, view: RunView) {
        let warnings: Vec<_> = view.warnings.iter().map(|warning| &warning.message).collect();
        self.note(format_args!("run {key:?} is {:?}: {:?} {warnings:?}", view.status, view.error));
        if view.status == Status::Succeeded {
            // A run with nothing to retire goes from its commit straight to its end.
            self.record_commit(key);
        }
        let findings = match view.status {
            Status::Succeeded => self.check_ready(key, &view),
            _ if self.audit.runs[key].is_committed => self.check_stuck_after_commit(key, &view),
            _ => self.check_rolled_back(key, &view),
        };
        self.report(key, findings);
        self.report(key, ending::check_explained(&view));
        self.record_deviations_left(key, &view);
        self.record_end(key, view);
    }

    fn record_end(&mut self, key: &RunKey, view: RunView) {
        let now = self.aws.now;
        let run = self.audit.runs.get_mut(key).expect("the run has started");
        run.is_over = true;
        let deployment = self.audit.deployments.entry(view.deployment.clone()).or_default();
        deployment.last_run_ended_at = Some(now);
        deployment.outputs = view.outputs.clone();
        if view.status == Status::Succeeded && run.converges() {
            let still_named = ownership::named_in(&run.spec);
            for (subject, until) in &mut deployment.claimed_until {
                if !still_named.contains(subject) {
                    *until = now.min(*until);
                }
            }
        }
        self.audit.ended.push(view);
    }

    pub(super) fn report(&mut self, (deployment, run): &RunKey, findings: impl IntoIterator<Item = String>) {
        for finding in findings {
            self.broken(format!("{finding} [{deployment} {run}]"));
        }
    }
}

/// A renamed key stands for the resource that it stood for before.
fn under_both_keys(mut outputs: Outputs) -> Outputs {
    fn copy<T: Clone>(section: &mut BTreeMap<String, T>, key: &str) {
        if let Some(resource) = section.get(key).or(section.get(&renamed(key))).cloned() {
            section.entry(key.into()).or_insert(resource.clone());
            section.entry(renamed(key)).or_insert(resource);
        }
    }
    for (_, key) in RENAMED {
        copy(&mut outputs.roles, key);
        copy(&mut outputs.policies, key);
        copy(&mut outputs.instance_profiles, key);
        copy(&mut outputs.instances, key);
    }
    outputs
}
