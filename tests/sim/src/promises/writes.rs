//! What must hold whenever one of our writes changes the account.

use settle_core::ports::{AwsResult, InstanceState};
use settle_spec::{Naming, Principal, PrincipalKind, Reference, Section, Spec};

use super::PermissionChange;
use crate::{
    Actor, RunKey, World,
    account::PATH,
    aws::{Aws, Millis, Subject, folded},
};

/// One write's effect on one subject.
struct Effect<'a> {
    run: &'a RunKey,
    undo: bool,
    action: &'static str,
    subject: &'a Subject,
    existed: bool,
    owner_before: Option<String>,
    added: Vec<String>,
    removed: Vec<String>,
}

impl World {
    /// Promise 5: from when a write is sent until it lands, the entity has no other.
    pub(crate) fn write_sent(&mut self, actor: &Actor, subjects: &[Subject], duration: Millis, is_overdue: bool) {
        let now = self.aws.now;
        for entity in subjects.iter().filter_map(Subject::lock) {
            if self.audit.in_flight.insert(entity.clone(), now + duration).is_some_and(|until| now < until) {
                self.broken(format!(
                    "promise 5: {} writes to {entity} while another write is on its way",
                    actor.function
                ));
            }
        }
        self.audit.overdue.extend(subjects.iter().filter(|_| is_overdue).cloned());
    }

    pub(crate) fn watch<T>(
        &mut self,
        actor: &Actor,
        action: &'static str,
        subjects: &[Subject],
        change: impl FnOnce(&mut Aws) -> AwsResult<T>,
    ) -> AwsResult<T> {
        let look = |subject| (self.aws.facts_of(subject), self.aws.owner(subject).map(str::to_owned));
        let before: Vec<_> = subjects.iter().map(look).collect();
        let reply = change(&mut self.aws)?;
        self.note(format_args!("  {action} {subjects:?}"));
        let Some(run) = actor.run.as_ref().filter(|run| self.audit.runs.contains_key(*run)) else {
            self.broken(format!("promise 7: {} called {action} outside any run", actor.function));
            return Ok(reply);
        };
        for (subject, (mut removed, owner_before)) in subjects.iter().zip(before) {
            let (existed, mut added) = (!removed.is_empty(), self.aws.facts_of(subject));
            added.retain(|fact| removed.iter().position(|it| it == fact).map(|at| removed.swap_remove(at)).is_none());
            if !added.is_empty() || !removed.is_empty() {
                self.judge(&Effect { run, undo: actor.undo, action, subject, existed, owner_before, added, removed });
            }
        }
        Ok(reply)
    }

    fn judge(&mut self, effect: &Effect<'_>) {
        let is_overdue = !effect.existed && self.audit.overdue.contains(effect.subject);
        let mut findings = self.check_asked(effect);
        if !is_overdue {
            if self.audit.runs[effect.run].is_over {
                findings.push("promise 2: a run that is over changed the account".into());
            }
            findings.extend(self.check_settled(effect));
            findings.extend(self.check_unused(effect));
            findings.extend(self.check_fleet(effect));
        }
        self.record(effect);
        for finding in findings {
            self.broken(format!(
                "{finding}, in {} {:?} [{} {}]",
                effect.action, effect.subject, effect.run.0, effect.run.1
            ));
        }
    }

    fn record(&mut self, effect: &Effect<'_>) {
        let settle = self.audit.runs[effect.run].spec.options.settle;
        let (now, put_to_work) = (self.aws.now, self.role_put_to_work(effect));
        let changes = self.permission_changes(effect).into_iter().map(|(about, is_revocation)| PermissionChange {
            at: now,
            settle,
            run: effect.run.1.clone(),
            about,
            is_revocation,
            description: format!("{} {:?}", effect.action, effect.subject),
        });
        self.audit.deployments.entry(effect.run.0.clone()).or_default().permission_changes.extend(changes);
        self.audit.changes.push((now, effect.action, effect.subject.clone()));
        let Some(run) = self.audit.runs.get_mut(effect.run) else { return };
        for (facts, sign) in [(&effect.added, 1), (&effect.removed, -1)] {
            for fact in facts {
                run.net.entry(fact.clone()).or_insert_with(|| (0, effect.subject.clone())).0 += sign;
            }
        }
        run.roles_put_to_work.extend(put_to_work);
        if let Subject::Launch(token) = effect.subject {
            run.launched.extend(self.aws.ec2.launched_with(token));
        }
    }

    /// What the write changes the permissions of, and whether it only takes some away.
    fn permission_changes(&self, effect: &Effect<'_>) -> Vec<(Subject, bool)> {
        let is_revocation = effect.added.is_empty();
        let is_cosmetic =
            effect.action.contains("Tag") || effect.action.contains("Untag") || effect.action == "iam:UpdateRole";
        match effect.subject {
            _ if is_cosmetic || matches!(effect.action, "iam:DeleteRole" | "iam:DeletePolicy") => Vec::new(),
            Subject::Attachment(Principal { kind: PrincipalKind::Role, name }, _) => {
                vec![(Subject::role(name), is_revocation)]
            }
            // A policy that nobody has grants nothing.
            Subject::Policy(_) if !effect.existed => Vec::new(),
            Subject::Role(_) | Subject::Policy(_) | Subject::Attachment(..) => {
                vec![(effect.subject.clone(), is_revocation)]
            }
            Subject::Bucket(_) => {
                let grantee = |fact: &String| fact.split('"').nth(3).map(Subject::role);
                let granted = effect.added.iter().filter_map(grantee).map(|role| (role, false));
                granted.chain(effect.removed.iter().filter_map(grantee).map(|role| (role, true))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The name of the role that an instance or a function starts to use.
    fn role_put_to_work(&self, effect: &Effect<'_>) -> Option<String> {
        let role_in = |profile: &str| self.aws.profiles.get(&folded(profile))?.role.as_deref().map(folded);
        match effect.subject {
            _ if effect.undo => None,
            Subject::Launch(token) => {
                let instance = self.aws.ec2.instances.get(self.aws.ec2.launched_with(token).last()?)?;
                role_in(instance.launch.settings.profile.as_deref()?)
            }
            Subject::Instance(id) if effect.action.contains("Profile") => {
                role_in(self.aws.ec2.instances.get(id)?.profile()?)
            }
            Subject::Function(_) => effect.added.iter().find_map(|fact| Some(folded(fact.split_once(" role ")?.1))),
            _ => None,
        }
    }

    /// Promise 1: no workload starts on a permission that is younger than `settle`, or yet to come.
    fn check_settled(&self, effect: &Effect<'_>) -> Vec<String> {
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

    /// Promise 3: a role or a profile is stripped and deleted only once nothing runs on it.
    fn check_unused(&self, effect: &Effect<'_>) -> Option<String> {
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
    fn check_fleet(&self, effect: &Effect<'_>) -> Option<String> {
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

    /// Promise 7.
    fn check_asked(&self, effect: &Effect<'_>) -> Vec<String> {
        let deployment = effect.run.0.as_str();
        let was_asked = |subject| self.audit.deployments.get(deployment).is_some_and(|it| it.asked.contains(subject));
        let owns = |subject: &Subject| self.aws.owner(subject) == Some(deployment);
        let may = was_asked(effect.subject)
            || match effect.subject {
                Subject::Attachment(principal, policy) => {
                    let own_policy = Subject::attachment(principal, OWN_POLICY);
                    let is_role = principal.kind == PrincipalKind::Role;
                    is_role && owns(&Subject::role(&principal.name))
                        || was_asked(&own_policy) && owns(&Subject::policy(policy))
                }
                Subject::Function(_) | Subject::Bucket(_) => false,
                _ if effect.existed => effect.owner_before.as_deref() == Some(deployment),
                Subject::Launch(_) => owns(effect.subject),
                _ => owns(effect.subject) && effect.added.iter().any(|fact| fact.contains(PATH)),
            };
        let mut findings = Vec::from_iter((!may).then(|| "promise 7: it is not ours, and no spec names it".to_owned()));
        let is_theirs = |fact: &&String| self.audit.theirs.contains(*fact) || fact.contains(" release ");
        findings.extend(effect.removed.iter().filter(is_theirs).map(|fact| format!("promise 7: it removed {fact}")));
        let role = match effect.subject {
            Subject::Attachment(Principal { kind: PrincipalKind::Role, name }, _) | Subject::Role(name) => Some(name),
            _ => None,
        };
        let grants = self.permission_changes(effect).iter().any(|(_, revokes)| !revokes);
        let role = role.filter(|name| grants && owns(&Subject::role(name))).and_then(|name| self.aws.roles.get(name));
        if role.is_some_and(|role| role.settings.permissions_boundary.is_none()) {
            findings.push("promise 7: it grants to a role of ours that has no boundary".into());
        }
        findings
    }
}

/// Stands for any policy that the deployment itself owns.
const OWN_POLICY: &str = "";

/// Everything of other people's that the spec asks to change.
pub(super) fn named_in(spec: &Spec) -> Vec<Subject> {
    let mut named = Vec::new();
    for (address, entity) in spec.entities().filter(|(_, entity)| entity.adopt) {
        let Naming::Fixed(name) = &entity.naming else { continue };
        named.push(match address.section {
            Section::Roles => Subject::role(name),
            Section::Policies => Subject::policy(name),
            _ => Subject::profile(name),
        });
    }
    for attachment in spec.attachments.values() {
        named.extend(attachment.policies.iter().map(|policy| match policy {
            Reference::Arn(arn) => Subject::attachment(&attachment.target, arn),
            Reference::Key(_) => Subject::attachment(&attachment.target, OWN_POLICY),
        }));
    }
    named.extend(spec.functions.values().map(|function| Subject::Function(function.function_name.clone())));
    named.extend(spec.associations.values().flat_map(|it| it.instance_ids.iter().cloned().map(Subject::Instance)));
    named.extend(spec.bucket_grants.values().map(|grant| Subject::Bucket(grant.bucket.clone())));
    named
}
