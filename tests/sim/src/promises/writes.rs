//! Watches each of our writes to AWS: what it changed goes to the checks, and then on the record.

use std::collections::BTreeMap;

use settle_core::{api::Named, ports::AwsResult};
use settle_spec::{Principal, PrincipalKind, Seconds};

use super::ready::PermissionChange;
use crate::{
    Actor, RunKey, World,
    aws::{Aws, Edit, Facts, Field, Fields, Millis, Part, Subject, folded},
};

/// One call that may change the account.
pub(crate) struct WriteCall<'a> {
    pub actor: &'a Actor,
    pub action: &'static str,
    pub subjects: &'a [Subject],
    /// When the function that sent it began.
    pub invoked_at: Millis,
    /// It is a create that lands after that function has ended.
    pub is_late_create: bool,
}

/// One write's effect on one subject.
pub(super) struct Effect<'a> {
    pub run: &'a RunKey,
    pub undo: bool,
    pub invoked_at: Millis,
    pub action: &'static str,
    pub subject: &'a Subject,
    pub existed: bool,
    pub owner_before: Option<String>,
    pub edits: BTreeMap<Field, Edit>,
}

impl Effect<'_> {
    pub fn deployment(&self) -> &str {
        &self.run.0
    }

    pub fn added(&self) -> Facts {
        self.edits.values().flat_map(Edit::added).collect()
    }

    pub fn removed(&self) -> Facts {
        self.edits.values().flat_map(Edit::removed).collect()
    }
}

/// How long AWS says that a grant takes to come into force, or out of it.
fn service_delay(host: &Subject) -> Seconds {
    match host {
        Subject::Queue(_) => 60,
        Subject::Key(_) => 300,
        _ => 0,
    }
}

struct Snapshot {
    fields: Fields,
    owner: Option<String>,
}

impl World {
    /// Promise 5: from when a write is sent until it lands, the entity has no other.
    pub(crate) fn write_sent(&mut self, actor: &Actor, subjects: &[Subject], duration: Millis) {
        let now = self.aws.now;
        for entity in subjects.iter().filter_map(Subject::lock) {
            let busy_until = self.audit.in_flight.insert(entity.clone(), now + duration);
            if busy_until.is_some_and(|until| now < until) {
                let function = actor.function;
                self.broken(format!("promise 5: {function} writes to {entity} while another write is on its way"));
            }
        }
    }

    /// Makes the change, and judges what it did.
    pub(crate) fn watch<T>(
        &mut self,
        call: &WriteCall<'_>,
        change: impl FnOnce(&mut Aws) -> AwsResult<T>,
    ) -> AwsResult<T> {
        let &WriteCall { actor, action, subjects, invoked_at, is_late_create } = call;
        let snapshots: Vec<_> = subjects.iter().map(|subject| self.snapshot(subject)).collect();
        let reply = change(&mut self.aws)?;
        self.note(format_args!("  {action} {subjects:?}"));
        let Some(run) = actor.run.as_ref().filter(|run| self.audit.runs.contains_key(*run)) else {
            self.broken(format!("promise 7: {} called {action} outside any run", actor.function));
            return Ok(reply);
        };
        for (subject, before) in subjects.iter().zip(snapshots) {
            let edits = before.fields.edits_to(&self.aws.fields_of(subject));
            if edits.is_empty() {
                continue;
            }
            let existed = !before.fields.0.is_empty();
            let effect = Effect {
                run,
                undo: actor.undo,
                invoked_at,
                action,
                subject,
                existed,
                owner_before: before.owner,
                edits,
            };
            let mut findings = self.check_ownership(&effect);
            if is_late_create {
                self.record_late_create(&effect);
            } else {
                findings.extend(self.check_timing(&effect));
            }
            self.record(&effect);
            self.report(run, findings.iter().map(|finding| format!("{finding}, in {action} {subject:?}")));
        }
        Ok(reply)
    }

    /// The changes that the write makes to what a principal may do.
    pub(super) fn permission_changes(&self, effect: &Effect<'_>) -> Vec<PermissionChange> {
        let change = |about: Subject, is_revocation: bool| PermissionChange {
            at: self.aws.now,
            settle: self.audit.runs[effect.run].spec.options.settle,
            run: effect.run.1.clone(),
            about,
            subject: effect.subject.clone(),
            is_revocation,
            description: format!("{} {:?}", effect.action, effect.subject),
            spread: service_delay(effect.subject),
        };
        let only_removes = effect.added().is_empty();
        let only_tags = effect.edits.keys().all(|field| matches!(field.part, Part::Tag(_)));
        if only_tags || matches!(effect.action, "iam:UpdateRole" | "iam:DeleteRole" | "iam:DeletePolicy") {
            return Vec::new();
        }
        match effect.subject {
            Subject::Attachment(Principal { kind: PrincipalKind::Role, name }, _) => {
                vec![change(Subject::role(name), only_removes)]
            }
            // A policy that nobody has grants nothing.
            Subject::Policy(_) if !effect.existed => Vec::new(),
            Subject::Role(_) | Subject::Policy(_) | Subject::Attachment(..) => {
                vec![change(effect.subject.clone(), only_removes)]
            }
            Subject::Bucket(_) | Subject::Queue(_) | Subject::Topic(_) | Subject::Key(_) => {
                let mut changes = Vec::new();
                for (grant, edit) in &effect.edits {
                    changes.extend(edit.added().iter().map(|_| change(grant.resource(), false)));
                    changes.extend(edit.removed().iter().map(|_| change(grant.resource(), true)));
                }
                changes
            }
            Subject::Profile(_)
            | Subject::Instance(_)
            | Subject::Launch(_)
            | Subject::Function(_)
            | Subject::Service(_)
            | Subject::Group(_) => Vec::new(),
        }
    }

    /// The name of the role that a workload starts to use.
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
            Subject::Group(_) if effect.action.contains("Disassociate") => None,
            Subject::Group(name) => role_in(&self.aws.launch_profile(name)?),
            Subject::Function(_) | Subject::Service(_) => {
                effect.added().iter().find_map(|fact| Some(folded(fact.split_once(" role ")?.1)))
            }
            _ => None,
        }
    }

    fn snapshot(&self, subject: &Subject) -> Snapshot {
        Snapshot { fields: self.aws.fields_of(subject), owner: self.aws.owner(subject).map(str::to_owned) }
    }

    /// Whether the write comes too early or too late. A run has no say in when a late create lands.
    fn check_timing(&self, effect: &Effect<'_>) -> Vec<String> {
        let mut findings = self.check_settled(effect);
        if self.audit.runs[effect.run].is_over {
            findings.push("promise 2: a run that is over changed the account".into());
        }
        findings.extend(self.check_unused(effect));
        findings.extend(self.check_started_on_what_exists(effect));
        findings.extend(self.check_fleet(effect));
        findings.extend(self.check_stopped(effect));
        findings
    }

    fn record(&mut self, effect: &Effect<'_>) {
        let permission_changes = self.permission_changes(effect);
        self.audit.deployment(effect.deployment()).permission_changes.extend(permission_changes);
        self.audit.changes.push((self.aws.now, effect.action, effect.subject.clone()));

        let put_to_work = self.role_put_to_work(effect);
        let run = self.audit.runs.get_mut(effect.run).expect("the run has started");
        run.roles_put_to_work.extend(put_to_work);
        if !run.is_committed {
            run.first_write_at.get_or_insert(self.aws.now);
            run.last_write_before_commit = Some(self.aws.now);
        }
        for (field, edit) in &effect.edits {
            let so_far = run.edits.entry(field.clone()).or_insert_with(|| edit.clone());
            so_far.after.clone_from(&edit.after);
        }
        if effect.undo {
            run.undone.extend(effect.edits.keys().cloned());
        }
        if let Subject::Launch(token) = effect.subject {
            run.launched.extend(self.aws.ec2.launched_with(token));
        }
        if !effect.existed {
            self.record_creation(effect);
        }
    }

    /// A new entity's tag says which key of the spec it stands for.
    fn record_creation(&mut self, effect: &Effect<'_>) {
        let address = self.aws.tags_of(effect.subject).and_then(|tags| tags.get("settle:resource"));
        let Some((_section, key)) = address.and_then(|address| address.split_once('.')) else { return };
        let run = self.audit.runs.get_mut(effect.run).expect("the run has started");
        let (section, arn) = match effect.subject {
            Subject::Role(name) => (&mut run.resources.roles, self.aws.roles.get(name).map(|role| &role.arn)),
            Subject::Policy(name) => {
                (&mut run.resources.policies, self.aws.policies.get(name).map(|policy| &policy.arn))
            }
            Subject::Profile(name) => {
                (&mut run.resources.instance_profiles, self.aws.profiles.get(name).map(|profile| &profile.arn))
            }
            _ => return,
        };
        let arn = arn.expect("it has tags, so it exists").clone();
        section.insert(key.into(), Named { name: effect.subject.name().into(), arn });
        run.made.insert(effect.subject.clone());
    }
}
