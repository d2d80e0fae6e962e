//! Promise 1: ready means usable.

use settle_core::api::{Action, RunView};
use settle_spec::{Principal, Spec};

use super::{PermissionChange, conformance, writes::Effect};
use crate::{
    RunKey, World,
    aws::{Millis, Subject},
};

impl World {
    /// Promise 1.
    pub(super) fn check_ready(&mut self, key: &RunKey, view: &RunView) -> Vec<String> {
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
    pub(super) fn is_young(&self, change: &PermissionChange, spec: &Spec) -> bool {
        self.aws.now + 2 * self.faults.skew < change.at + Millis::from(spec.options.settle.min(change.settle)) * 1000
    }

    /// Promise 1: no workload starts on a permission that is younger than `settle`, or yet to come.
    pub(super) fn check_settled(&self, effect: &Effect<'_>) -> Vec<String> {
        let run = &self.audit.runs[effect.run];
        let concerns = |about: &Subject, role: &String| match about {
            Subject::Role(name) => name == role,
            Subject::Policy(name) => {
                self.aws.policies.get(name).is_some_and(|it| self.aws.is_attached(&Principal::role(role), &it.arn))
            }
            _ => false,
        };
        let mut findings = Vec::new();
        if let Some((role, watched)) = self.role_put_to_work(effect).zip(self.audit.deployments.get(&effect.run.0)) {
            let grants = watched.permission_changes.iter().filter(|it| !it.is_revocation && concerns(&it.about, &role));
            let young = grants.filter(|change| self.is_young(change, &run.spec));
            findings.extend(young.map(|it| format!("promise 1: a workload starts too soon after {}", it.description)));
        }
        for (about, _) in self.permission_changes(effect).iter().filter(|(_, revokes)| !revokes && !effect.undo) {
            let at_work = run.roles_put_to_work.iter().filter(|role| concerns(about, role));
            findings.extend(at_work.map(|role| format!("promise 1: a workload started on {role} before this grant")));
        }
        findings
    }
}
