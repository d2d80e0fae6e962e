//! What must hold whenever one of our writes changes the account.

use settle_core::ports::AwsResult;
use settle_spec::{Principal, PrincipalKind};

use super::PermissionChange;
use crate::{
    Actor, RunKey, World,
    aws::{Aws, Millis, Subject, folded},
};

/// One write's effect on one subject.
pub(super) struct Effect<'a> {
    pub run: &'a RunKey,
    pub undo: bool,
    pub action: &'static str,
    pub subject: &'a Subject,
    pub existed: bool,
    pub owner_before: Option<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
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
    pub(super) fn permission_changes(&self, effect: &Effect<'_>) -> Vec<(Subject, bool)> {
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
    pub(super) fn role_put_to_work(&self, effect: &Effect<'_>) -> Option<String> {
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
}
