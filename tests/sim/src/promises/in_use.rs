//! Promise 3: make before break.

use settle_core::ports::InstanceState;

use super::writes::Effect;
use crate::{World, aws::Subject};

impl World {
    /// Promise 3: a role or a profile is stripped and deleted only once nothing runs on it.
    pub(super) fn check_unused(&self, effect: &Effect<'_>) -> Option<String> {
        let run = &self.audit.runs[effect.run];
        let options = &run.spec.options;
        match (effect.action, effect.subject) {
            ("iam:DeleteRole", Subject::Role(name)) if options.drain.is_none() => {
                let arn = &self.aws.roles.last_known(name)?.arn;
                let needed_until =
                    self.aws.functions.values().filter_map(|function| function.needs_until(arn)).max()?;
                let mut changes = self.audit.deployments.get(&effect.run.0)?.permission_changes.iter();
                let stripped =
                    changes.find(|it| it.run == effect.run.1 && it.is_revocation && it.about == *effect.subject);
                let (at, how) = stripped.map_or((self.aws.now, "the deletion"), |it| (it.at, &it.description));
                (at + 2 * self.faults.skew < needed_until)
                    .then(|| format!("promise 3: {how} hit a function's invocations"))
            }
            ("iam:RemoveRoleFromInstanceProfile", _) if options.allow_gap => None,
            // The rollback of a repair leaves a profile as empty as the run found it.
            ("iam:RemoveRoleFromInstanceProfile", Subject::Profile(name))
                if effect.undo && self.aws.profiles.at(name, run.started_at).is_some_and(|it| it.role.is_none()) =>
            {
                None
            }
            ("iam:RemoveRoleFromInstanceProfile" | "iam:DeleteInstanceProfile", Subject::Profile(name)) => {
                let arn = &self.aws.profiles.last_known(name)?.arn;
                let (user, _) = self.aws.ec2.instances.all().find(|(_, instance)| {
                    instance.profile() == Some(arn)
                        && instance.state(self.aws.now) != InstanceState::Terminated
                        && !self.audit.overdue.contains(&Subject::Launch(instance.launch.token.clone()))
                })?;
                Some(format!("promise 3: {user} still uses the profile"))
            }
            _ => None,
        }
    }

    /// Promise 3: a fleet never dips below its count. Promise 6: a run launches no more than that count.
    pub(super) fn check_fleet(&self, effect: &Effect<'_>) -> Option<String> {
        let run = &self.audit.runs[effect.run];
        let address = self.aws.tags_of(effect.subject)?.get("settle:resource")?;
        let count = run.spec.instances.get(address.strip_prefix("instances.")?)?.count as usize;
        let fleet = self.aws.ec2.tagged("settle:deployment", &effect.run.0);
        let fleet = fleet.filter_map(|id| Some((id, self.aws.ec2.instances.get(id)?)));
        let fleet: Vec<_> = fleet.filter(|(_, it)| it.tags.get("settle:resource") == Some(address)).collect();
        let is_up = |state| matches!(state, InstanceState::Running | InstanceState::Stopped);
        match effect.subject {
            Subject::Launch(token) => {
                let is_new = |id, launch_token: &String| run.launched.contains(id) || launch_token == token;
                let new = fleet.iter().filter(|(id, it)| is_new(*id, &it.launch.token) && it.ends_at.is_none()).count();
                let is_twin = self.aws.ec2.launched_with(token).len() > 1;
                (new > count || is_twin).then(|| format!("promise 6: {new} instances launched for a count of {count}"))
            }
            Subject::Instance(id) if effect.action == "ec2:TerminateInstances" && !run.launched.contains(id) => {
                let is_stray = |token: &String| self.audit.overdue.contains(&Subject::Launch(token.clone()));
                let up = fleet.iter().filter(|(_, it)| is_up(it.state(self.aws.now))).count();
                let was_up = fleet
                    .iter()
                    .any(|(it, was)| *it == id && was.runs_at <= self.aws.now && !is_stray(&was.launch.token));
                let is_disturbed = self.audit.deployments.get(&effect.run.0)?.disturbed_at.is_some();
                (was_up && !is_disturbed && up < count)
                    .then(|| format!("promise 3: only {up} of {count} instances run"))
            }
            _ => None,
        }
    }
}
