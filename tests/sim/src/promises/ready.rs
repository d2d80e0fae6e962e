//! Promise 1: ready means usable.

use settle_core::api::{Action, RunView};
use settle_spec::{Principal, Seconds, Spec};

use super::{
    conformance::{self, Difference},
    ownership,
    writes::Effect,
};
use crate::{
    RunKey, World,
    aws::{Field, Millis, Subject},
};

pub(super) struct PermissionChange {
    pub at: Millis,
    /// The `settle` of the spec that made it.
    pub settle: Seconds,
    /// The longer time that its own service takes, with the default `settle`.
    pub spread: Seconds,
    pub run: String,
    /// A role or a policy; for users and groups, the attachment.
    pub about: Subject,
    /// What was written to.
    pub subject: Subject,
    pub is_revocation: bool,
    pub description: String,
}

impl World {
    /// A run succeeds only once its changes have settled and the account matches its spec.
    pub(super) fn check_ready(&self, key: &RunKey, view: &RunView) -> Vec<String> {
        let run = &self.audit.runs[key];
        if run.action != Action::Apply {
            return Vec::new();
        }
        let mut findings = Vec::new();
        for change in &self.audit.deployments[&view.deployment].permission_changes {
            if self.is_young(change, key) && self.is_in_service(&change.about, view) {
                findings.push(format!("promise 1: succeeded too soon after {}", change.description));
            }
        }
        findings.extend(self.check_revoked_before_bake(key, view));
        for difference in self.undelivered(key, view) {
            findings.push(format!("promise 1: succeeded, but {difference}"));
        }
        findings
    }

    /// No workload starts on a permission that is younger than `settle`, or yet to come.
    pub(super) fn check_settled(&self, effect: &Effect<'_>) -> Vec<String> {
        let run = &self.audit.runs[effect.run];
        let mut findings = Vec::new();
        if let Some(role) = self.role_put_to_work(effect) {
            for change in &self.audit.deployments[effect.deployment()].permission_changes {
                if !change.is_revocation && self.is_young(change, effect.run) && self.affects(&change.about, &role) {
                    findings.push(format!("promise 1: a workload starts too soon after {}", change.description));
                }
            }
        }
        for change in self.permission_changes(effect) {
            for role in &run.roles_put_to_work {
                if !change.is_revocation && !effect.undo && self.affects(&change.about, role) {
                    findings.push(format!("promise 1: a workload started on {role} before this grant"));
                }
            }
        }
        findings
    }

    /// Where the account differs from the spec of a committed run, but for damage that came too late for its plan.
    pub(super) fn undelivered(&self, key: &RunKey, view: &RunView) -> Vec<Difference> {
        let run = &self.audit.runs[key];
        if !run.converges() {
            return Vec::new();
        }
        let is_excused = |field: &Field| {
            let deviation = self.standing_deviation(&view.deployment, field);
            deviation.is_some_and(|deviation| self.is_unseen_damage(run, deviation))
        };
        let mut differences = conformance::differences(self, &run.spec, &view.outputs);
        differences.retain(|difference| !difference.field.as_ref().is_some_and(is_excused));
        differences
    }

    /// Two clocks can be apart by twice the skew.
    ///
    /// A service's own delay counts for this run's changes, and for an earlier run's grant that this run's spec has too.
    fn is_young(&self, change: &PermissionChange, key: &RunKey) -> bool {
        let spec = &self.audit.runs[key].spec;
        let settle = spec.options.settle.min(change.settle);
        let is_relied_on = || !change.is_revocation && self.grants_on(spec, change);
        let has_spread = change.spread > 0 && (change.run == key.1 || is_relied_on());
        let spread = if has_spread { change.spread * settle.min(8) / 8 } else { 0 };
        let settled_at = change.at + Millis::from(settle.max(spread)) * 1000;
        self.aws.now + 2 * self.faults.skew < settled_at
    }

    /// Whether the spec grants on the change's host, and the role still has something there.
    fn grants_on(&self, spec: &Spec, change: &PermissionChange) -> bool {
        let is_in_force = self.aws.fields_of(&change.subject).0.keys().any(|field| field.resource() == change.about);
        is_in_force && ownership::named_in(spec).contains(&change.subject)
    }

    /// A change to something that has been replaced or deleted need not settle.
    pub(super) fn is_in_service(&self, subject: &Subject, view: &RunView) -> bool {
        match subject {
            Subject::Role(_) if self.aws.owner(subject) == Some(&view.deployment) => {
                conformance::subjects_in(&view.outputs).contains(subject)
            }
            Subject::Attachment(..) => true,
            _ => self.aws.exists(subject),
        }
    }

    /// Whether a change to `subject` changes what the role may do.
    fn affects(&self, subject: &Subject, role: &str) -> bool {
        match subject {
            Subject::Role(name) => name == role,
            Subject::Policy(name) => {
                let policy = self.aws.policies.get(name);
                policy.is_some_and(|policy| self.aws.is_attached(&Principal::role(role), &policy.arn))
            }
            _ => false,
        }
    }
}
