//! Promise 3: make before break. Also promise 6 for launches, which is judged by the same count of a fleet.

use settle_core::ports::InstanceState;

use super::writes::Effect;
use crate::{
    World,
    aws::{Instance, Part, Subject},
};

/// One group of instances in the run's spec.
struct Fleet<'a> {
    count: usize,
    /// Every instance that the group has ever had, with its id.
    members: Vec<(&'a String, &'a Instance)>,
}

impl World {
    /// A role or a profile is stripped and deleted only once nothing runs on it.
    pub(super) fn check_unused(&self, effect: &Effect<'_>) -> Option<String> {
        let run = &self.audit.runs[effect.run];
        match (effect.action, effect.subject) {
            ("iam:DeleteRole", Subject::Role(name)) if run.spec.options.drain.is_none() => {
                self.check_role_drained(effect, name)
            }
            ("iam:RemoveRoleFromInstanceProfile", Subject::Profile(name)) => {
                // The rollback of a repair leaves a profile as empty as the run found it.
                let was_empty = self.aws.profiles.at(name, run.started_at).is_some_and(|found| found.role.is_none());
                let may_be_emptied = run.spec.options.allow_gap || (effect.undo && was_empty);
                if may_be_emptied { None } else { self.check_profile_unused(name) }
            }
            ("iam:DeleteInstanceProfile", Subject::Profile(name)) => self.check_profile_unused(name),
            ("iam:DetachRolePolicy" | "iam:DeleteRolePolicy", _) if effect.undo => self.check_new_role_unused(effect),
            _ => None,
        }
    }

    /// Nothing starts to run on a role or a profile that is gone, however stale the service's view of it is.
    pub(super) fn check_started_on_what_exists(&self, effect: &Effect<'_>) -> Option<String> {
        let added = effect.added();
        let missing =
            added.iter().find(|fact| match (fact.split_once(" role "), fact.split_once(": profile Some(\"")) {
                (Some((_, role)), _) if matches!(effect.subject, Subject::Function(_) | Subject::Service(_)) => {
                    !self.aws.exists(&Subject::role(role))
                }
                (_, Some((_, profile))) => !self.aws.exists(&Subject::profile(profile.trim_end_matches("\")"))),
                _ => false,
            });
        missing.map(|fact| format!("promise 3: what this names was deleted: {fact}"))
    }

    /// A rollback leaves the permissions of a role that it made if an instance or a function runs on it.
    fn check_new_role_unused(&self, effect: &Effect<'_>) -> Option<String> {
        let role = effect.edits.keys().next()?.resource();
        let arn =
            &self.aws.roles.get(&role.name().into()).filter(|_| self.audit.runs[effect.run].made.contains(&role))?.arn;
        let mut profiles = self.aws.profiles.all().filter(|(_, profile)| profile.role.as_ref() == Some(arn));
        let has_function = self.aws.functions.values().any(|function| function.needs_until(arn) == Some(u64::MAX));
        let has_task = self.aws.ecs.needs_until(arn) > Some(self.aws.now);
        let direct =
            (has_function || has_task).then(|| "promise 3: a function or a task still runs on the role".to_owned());
        direct.or_else(|| profiles.find_map(|(name, _)| self.check_profile_unused(name)))
    }

    pub(super) fn check_fleet(&self, effect: &Effect<'_>) -> Option<String> {
        match effect.subject {
            Subject::Launch(token) => self.check_launched_once(effect, token),
            Subject::Instance(id) if effect.action == "ec2:TerminateInstances" => self.check_fleet_stays_up(effect, id),
            _ => None,
        }
    }

    /// The role was out of service from the run's first revocation on it, or else from its deletion.
    fn check_role_drained(&self, effect: &Effect<'_>, name: &String) -> Option<String> {
        let (deployment, run) = effect.run;
        let arn = &self.aws.roles.last_known(name)?.arn;
        let of_functions = self.aws.functions.values().filter_map(|function| function.needs_until(arn));
        let needed_until = of_functions.chain(self.aws.ecs.needs_until(arn)).max()?;
        let mut changes = self.audit.deployments[deployment].permission_changes.iter();
        let stripped =
            changes.find(|change| change.run == *run && change.is_revocation && change.about == *effect.subject);
        let at = stripped.map_or(self.aws.now, |change| change.at);
        let how = stripped.map_or("the deletion", |change| &change.description);
        (at + 2 * self.faults.skew < needed_until)
            .then(|| format!("promise 3: {how} hit a function's invocations or a task"))
    }

    fn check_profile_unused(&self, name: &String) -> Option<String> {
        let arn = &self.aws.profiles.last_known(name)?.arn;
        let launches_with_it = |name: &&String| {
            self.aws.exists(&Subject::Group((*name).clone())) && self.aws.launch_profile(name).as_ref() == Some(arn)
        };
        if let Some(group) = self.aws.groups.all().map(|(name, _)| name).find(launches_with_it) {
            return Some(format!("promise 3: {group} still launches with the profile"));
        }
        let (user, _) = self.aws.ec2.instances.all().find(|(id, instance)| {
            instance.profile() == Some(arn)
                && instance.state(self.aws.now) != InstanceState::Terminated
                && !self.was_launched_late(id)
        })?;
        Some(format!("promise 3: {user} still uses the profile"))
    }

    /// Promise 6: a token launches one instance, and a run no more than the count.
    fn check_launched_once(&self, effect: &Effect<'_>, token: &str) -> Option<String> {
        let Fleet { count, members } = self.fleet_of(effect)?;
        let launched = &self.audit.runs[effect.run].launched;
        let is_new = |id: &String, instance: &Instance| launched.contains(id) || instance.launch.token == token;
        let new = members.iter().filter(|(id, instance)| is_new(id, instance) && instance.ends_at.is_none()).count();
        let has_twin = self.aws.ec2.launched_with(token).len() > 1;
        (new > count || has_twin).then(|| format!("promise 6: {new} instances launched for a count of {count}"))
    }

    /// Terminating an instance that was in service never takes a fleet below its count.
    fn check_fleet_stays_up(&self, effect: &Effect<'_>, id: &String) -> Option<String> {
        let Fleet { count, members } = self.fleet_of(effect)?;
        let was_in_service = self.aws.ec2.instances.get(id)?.runs_at <= self.aws.now
            && !self.audit.runs[effect.run].launched.contains(id)
            && !self.was_launched_late(id);
        let is_up = |state| matches!(state, InstanceState::Running | InstanceState::Stopped);
        let up = members.iter().filter(|(_, instance)| is_up(instance.state(self.aws.now))).count();
        let lost = members.iter().filter(|(id, _)| self.is_lost_to_a_vandal(effect, id)).count();
        (was_in_service && up + lost < count).then(|| format!("promise 3: only {up} of {count} instances run"))
    }

    /// Whether a vandal terminated the instance, and this run could not be expected to replace it.
    fn is_lost_to_a_vandal(&self, effect: &Effect<'_>, id: &str) -> bool {
        let run = &self.audit.runs[effect.run];
        let existence = Subject::Instance(id.into()).field(Part::Main);
        self.standing_deviation(effect.deployment(), &existence).is_some_and(|deviation| {
            deviation.vandalized_at.is_some() && (!run.converges() || self.is_unseen_damage(run, deviation))
        })
    }

    fn was_launched_late(&self, id: &str) -> bool {
        self.audit.deployments.values().any(|record| record.late_creates.contains_key(&Subject::Instance(id.into())))
    }

    /// The fleet of the instance that the write is about.
    fn fleet_of(&self, effect: &Effect<'_>) -> Option<Fleet<'_>> {
        let address = self.aws.tags_of(effect.subject)?.get("settle:resource")?;
        let group = self.audit.runs[effect.run].spec.instances.get(address.strip_prefix("instances.")?)?;
        let ids = self.aws.ec2.tagged("settle:deployment", effect.deployment());
        let instances = ids.filter_map(|id| Some((id, self.aws.ec2.instances.get(id)?)));
        let members = instances.filter(|(_, instance)| instance.tags.get("settle:resource") == Some(address)).collect();
        Some(Fleet { count: group.count as usize, members })
    }
}
