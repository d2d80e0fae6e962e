//! Promise 2: all or nothing. A run leaves the account as it was, or is stuck and lists what it leaves.

use settle_core::api::{RunView, Status};

use crate::{
    RunKey, World,
    aws::{Edit, Field, Millis, Part, Subject, folded},
};

/// For so long after a run, a rollback need not break again what it has repaired.
const REPAIR_WINDOW: Millis = 5 * 60_000;

impl World {
    /// Judges a run that ended without a commit.
    pub(super) fn check_rolled_back(&self, key: &RunKey, view: &RunView) -> Vec<String> {
        let mut findings = Vec::new();
        for (field, edit) in self.lasting_edits(key) {
            let is_listed = view.status == Status::Stuck && self.is_listed(&field.resource(), &remaining(view));
            if is_listed || self.is_late_create(key, &field) || self.is_shared_attachment(key, &field) {
                continue;
            }
            let left = format!("{:?} in place of {:?}", edit.after, edit.before);
            if self.is_recent_repair(key, &field, &edit) || self.cannot_be_restored(key, &field, &edit) {
                // An undo sets a grant whole, also those statements that it has no need to change.
                let is_same_grant = |undone: &Field| field.subject.is_host() && undone.resource() == field.resource();
                let was_undone =
                    self.audit.runs[key].undone.iter().any(|undone| *undone == field || is_same_grant(undone));
                if !was_undone && !warns_of_a_repair(view) {
                    findings.push(format!("promise 2: no warning names the repair that left {left}"));
                }
            } else if view.status == Status::Stuck {
                findings.push(format!("promise 2: the stuck run does not list that it left {left}"));
            } else {
                findings.push(format!("promise 2: the rollback left {left}"));
            }
        }
        findings
    }

    /// Judges a run that committed and did not succeed.
    pub(super) fn check_stuck_after_commit(&self, key: &RunKey, view: &RunView) -> Vec<String> {
        if view.status != Status::Stuck {
            return vec![format!("promise 2: the run committed, and ends as {:?}", view.status)];
        }
        let is_listed = |field: &Field| self.is_listed(&field.resource(), &remaining(view));
        let mut undelivered = self.undelivered(key, view);
        undelivered.retain(|difference| !difference.field.as_ref().is_some_and(is_listed));
        undelivered
            .iter()
            .map(|difference| format!("promise 2: the stuck run does not list that {difference}"))
            .collect()
    }

    /// Whether one of the lines names the subject. An instance whose launch got no answer is known by its token.
    pub(super) fn is_listed(&self, subject: &Subject, lines: &[String]) -> bool {
        let token = self.aws.tags_of(subject).and_then(|tags| tags.get("settle:token"));
        let mut words = lines.iter().flat_map(|line| line.split([' ', '/', '(', ')', ',', '=']));
        words.any(|word| word.eq_ignore_ascii_case(subject.name()) || token.is_some_and(|token| token == word))
    }

    fn is_late_create(&self, key: &RunKey, field: &Field) -> bool {
        self.audit.deployments[&key.0].late_creates.get(&field.subject) == Some(key)
    }

    /// The first claimant attaches a policy and the last detaches it, and those may be different deployments.
    fn is_shared_attachment(&self, key: &RunKey, field: &Field) -> bool {
        let started_at = self.audit.runs[key].started_at;
        let others = self.audit.deployments.iter().filter(|(name, _)| **name != key.0);
        let mut claims = others.filter_map(|(_, other)| other.claimed_until.get(&field.subject));
        matches!(field.subject, Subject::Attachment(..)) && claims.any(|until| *until >= started_at)
    }

    /// Whether the field was wrong before the run and is right now, so soon after another run that the read which
    /// showed it wrong may have been stale.
    fn is_recent_repair(&self, key: &RunKey, field: &Field, edit: &Edit) -> bool {
        let deployment = &self.audit.deployments[&key.0];
        let window = REPAIR_WINDOW + 2 * self.faults.skew;
        let is_recent = deployment.last_run_ended_at.is_some_and(|at| self.audit.runs[key].started_at < at + window);
        // The same goes for making an entity that a stuck run may have made, or detaching what it may have left.
        let resource = field.resource();
        let is_detached = matches!(field.subject, Subject::Attachment(..)) && edit.after.is_empty();
        let was_in_doubt = (self.audit.runs[key].made.contains(&resource) || is_detached)
            && self.is_listed(&resource, &deployment.listed_as_remaining);
        is_recent && (was_in_doubt || self.is_put_right(&key.0, field, edit))
    }

    /// AWS refuses a trust that names a deleted principal, and a deleted role or profile for a workload.
    fn cannot_be_restored(&self, key: &RunKey, field: &Field, edit: &Edit) -> bool {
        match (&field.subject, &field.part) {
            (Subject::Role(name), Part::Trust) => {
                let role = self.aws.roles.at(name, self.audit.runs[key].started_at);
                let trusted = role.map(|role| self.aws.show_principals(&role.settings.trust.0).aws_principals());
                trusted.unwrap_or_default().iter().any(|principal| principal.starts_with("AROA"))
            }
            (_, Part::RoleOf(_)) => {
                let mut roles = edit.before.iter().filter_map(|fact| fact.split_once(" role "));
                roles.any(|(_, arn)| self.aws.roles.get(&folded(arn)).is_none())
            }
            (Subject::Group(_), Part::InstanceProfile) => {
                let mut profiles = edit.before.iter().filter_map(|fact| fact.split('"').nth(1));
                profiles.any(|arn| !self.aws.exists(&Subject::profile(arn)))
            }
            _ => false,
        }
    }
}

pub(super) fn remaining(view: &RunView) -> Vec<String> {
    view.error.as_ref().map(|error| error.remaining.clone()).unwrap_or_default()
}

/// A warning excuses nothing, but a repair that stays must have one.
fn warns_of_a_repair(view: &RunView) -> bool {
    view.warnings.iter().any(|warning| warning.message.contains("was not rolled back"))
}
