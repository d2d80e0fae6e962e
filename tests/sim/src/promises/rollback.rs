//! Promise 2: all or nothing.

use settle_core::api::{RunView, Status};

use crate::{RunKey, World, aws::Subject};

impl World {
    /// Promise 2.
    pub(super) fn check_rolled_back(&self, key: &RunKey, view: &RunView) -> Vec<String> {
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
