//! What `options.bake` adds to promise 2: nothing is committed that has not been watched in force for its whole time.

use settle_core::api::RunView;

use crate::{
    RunKey, World,
    aws::{Millis, Subject},
};

/// An alarm that fires and recovers this shortly before the last look may not be in its history yet.
const HISTORY_LAG: Millis = 2_000;

impl World {
    /// Call it at the commit.
    pub(super) fn check_baked(&self, key: &RunKey) -> Vec<String> {
        let run = &self.audit.runs[key];
        let Some((bake, last_write_at)) = run.bake.as_ref().zip(run.last_write_before_commit) else {
            return Vec::new();
        };
        let end = (last_write_at + Millis::from(bake.time) * 1000).saturating_sub(2 * self.faults.skew);
        let mut findings = Vec::new();
        if self.aws.now < end {
            findings.push(format!("bake: the run commits {} ms after its last write", self.aws.now - last_write_at));
        }
        let watched_from = run.first_write_at.unwrap_or(last_write_at) + 2 * self.faults.skew;
        for name in
            bake.alarms.iter().filter(|name| self.aws.alarms[*name].fired_between(watched_from, end - HISTORY_LAG))
        {
            findings.push(format!("bake: the run commits although {name} fired"));
        }
        findings
    }

    /// What stays must have lost its permissions before the bake, and not after it.
    pub(super) fn check_revoked_before_bake(&self, key: &RunKey, view: &RunView) -> Vec<String> {
        let run = &self.audit.runs[key];
        let Some(committed_at) = run.committed_at.filter(|_| run.bake.is_some()) else { return Vec::new() };
        let changes = self.audit.deployments[&key.0].permission_changes.iter();
        let late = changes.filter(|change| change.run == key.1 && change.is_revocation && change.at > committed_at);
        // The last claimant detaches a policy, and that may turn out to be this run only after it was planned.
        let is_shared = |subject: &Subject| {
            let others = self.audit.deployments.iter().filter(|(name, _)| **name != key.0);
            others.flat_map(|(_, other)| &other.asked).any(|asked| asked == subject)
        };
        late.filter(|change| self.is_in_service(&change.about, view) && !is_shared(&change.subject))
            .map(|change| format!("bake: {} came after the commit", change.description))
            .collect()
    }
}
