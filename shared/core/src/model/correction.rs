//! Corrects what reads show with what the inventory knows better.

use std::collections::BTreeMap;

use serde_json::Value;
use settle_spec::PolicyDocument;

use super::{
    aws::{RoleSettings, Taggable},
    grant::{document_of, has_sid},
    holding::Holding,
    observed::Observed,
    op::Op,
    tags::TagEdit,
    target::Target,
    time::Time,
};

impl Observed {
    pub fn corrected(&self, holdings: &[Holding], now: Time) -> Self {
        let mut corrected = self.clone();
        corrected.resolve_role_ids(holdings, now);
        let writes = holdings.iter().flat_map(|holding| &holding.possible_writes);
        for write in writes.filter(|write| write.is_recent(now)) {
            corrected.assume(&write.op);
        }
        corrected
    }

    /// A policy shows a role as its unique id when the role is deleted, but also while it is new.
    fn resolve_role_ids(&mut self, holdings: &[Holding], now: Time) {
        let recent = holdings.iter().filter(|holding| holding.is_recent(now)).filter_map(Holding::role);
        let unseen = recent.filter(|held| self.role(&held.entity.arn).is_none());
        let mut arns: BTreeMap<_, _> =
            unseen.filter_map(|held| Some((held.id.clone()?, held.entity.arn.clone()))).collect();
        arns.extend(self.roles.values().map(|view| (view.id.clone(), view.arn.clone())));

        let trusts = self.roles.values_mut().map(|view| &mut view.settings.trust);
        let hosts = self.buckets.values_mut().chain(self.queues.values_mut()).chain(self.topics.values_mut());
        for document in trusts.chain(hosts.flatten()) {
            for principal in aws_principals_mut(document) {
                if let Some(arn) = principal.as_str().and_then(|id| arns.get(id)) {
                    *principal = arn.as_str().into();
                }
            }
        }
    }

    /// Makes it show the op as done. A plan that wants something else then writes that, whatever was read.
    fn assume(&mut self, op: &Op) {
        match op {
            Op::SetTrust { role, trust } => self.edit_role(role, |settings| settings.trust = trust.clone()),
            Op::SetRoleDetails { role, description, max_session } => self.edit_role(role, |settings| {
                settings.description.clone_from(description);
                settings.max_session_duration = *max_session;
            }),
            Op::SetBoundary { role, boundary } => {
                self.edit_role(role, |settings| settings.permissions_boundary = Some(boundary.clone()));
            }
            Op::PutInlinePolicy { role, name, document } => self.set_inline_policy(role, name, Some(document)),
            Op::DeleteInlinePolicy { role, name } => self.set_inline_policy(role, name, None),
            Op::Retag { entity, tags } => self.retag(entity, tags),
            Op::PutPolicyDocument { policy, document, .. } => {
                self.documents.insert(policy.clone(), document.clone());
            }
            // That version's document is not recorded. An empty one differs from that of any spec.
            Op::RestorePolicyVersion { policy, .. } => drop(self.documents.insert(policy.clone(), document_of(&[]))),
            Op::DeleteRole { role, .. } => {
                self.roles_in_doubt.extend(self.roles.remove_entry(&Target::role(&role.arn)))
            }
            Op::DeleteProfile { profile, .. } => drop(self.profiles.remove(&Target::profile(&profile.arn))),
            Op::DeletePolicy { policy, .. } => drop(self.policies.remove(&policy.arn)),
            Op::Detach(detach) => edit(self.attached.get_mut(&Target::principal(&detach.principal)), |attached| {
                attached.policies.retain(|policy| !policy.eq_ignore_ascii_case(&detach.policy));
            }),
            Op::AddRoleToProfile { profile, role } => self.set_role_in(profile, Some(role)),
            Op::RemoveRoleFromProfile { profile, .. } => self.set_role_in(profile, None),
            Op::SetSecurityGroups { instance, groups } => {
                edit(self.instances.get_mut(instance), |view| view.security_group_ids.clone_from(groups));
            }
            Op::SetMetadataOptions { instance, options } => {
                edit(self.instance_details.get_mut(instance), |details| details.metadata_options = *options);
            }
            Op::RetagInstance { instance, tags } => {
                edit(self.instances.get_mut(instance), |view| tags.apply_to(&mut view.tags));
            }
            Op::Associate { instance, profile, .. } => {
                edit(self.instances.get_mut(instance), |view| view.profile.clone_from(profile));
            }
            Op::SetGrant { bucket, sid, statements } => set_grant(self.buckets.get_mut(bucket), sid, statements),
            Op::SetQueueGrant { queue, sid, statements } => set_grant(self.queues.get_mut(queue), sid, statements),
            Op::SetTopicGrant { topic, sid, statements } => set_grant(self.topics.get_mut(topic), sid, statements),
            Op::RevokeKeyGrant(grant) => {
                edit(self.keys.get_mut(&grant.key), |key| key.grants.retain(|listed| listed.name != grant.name))
            }
            // A grant that is not listed is created again, which is harmless.
            Op::CreateKeyGrant(_) => {}
            // A plan starts later after a rollback than these reads lag.
            Op::RegisterRevision(_)
            | Op::DeregisterRevision(_)
            | Op::RollOut { .. }
            | Op::SwitchTemplate(_)
            | Op::MoveMembers(_) => {}
            // The holding itself records what these make, and a claim records an attachment.
            Op::CreateRole { .. } | Op::CreatePolicy { .. } | Op::CreateProfile { .. } | Op::Attach(_) => {}
            Op::Launch(_) | Op::PrunePolicyVersions { .. } => {}
            // An instance that a run has tried to terminate is never used again.
            Op::Terminate { .. } => {}
            // Lambda's own reads are not stale.
            Op::SwitchRole { .. } | Op::Publish { .. } | Op::Unpublish { .. } | Op::MoveAlias { .. } => {}
            Op::Check { .. }
            | Op::ConfirmInstances { .. }
            | Op::ConfirmProfileUnused { .. }
            | Op::ConfirmRoleUnused { .. } => {}
        }
    }

    fn edit_role(&mut self, role: &str, change: impl FnOnce(&mut RoleSettings)) {
        edit(self.roles.get_mut(&Target::role(role)), |view| change(&mut view.settings));
    }

    fn set_inline_policy(&mut self, role: &str, name: &str, document: Option<&PolicyDocument>) {
        let documents = self.inline_policies.entry(Target::role(role)).or_default();
        documents.retain(|other, _| !other.eq_ignore_ascii_case(name));
        documents.extend(document.map(|document| (name.to_owned(), document.clone())));
    }

    fn set_role_in(&mut self, profile: &str, role: Option<&String>) {
        edit(self.profiles.get_mut(&Target::profile(profile)), |view| view.role = role.cloned());
    }

    fn retag(&mut self, entity: &Taggable, change: &TagEdit) {
        let tags = match entity {
            Taggable::Role(name) => self.roles.get_mut(&Target::role(name)).map(|view| &mut view.tags),
            Taggable::Policy(arn) => self.policies.get_mut(arn).map(|view| &mut view.tags),
            Taggable::Profile(name) => self.profiles.get_mut(&Target::profile(name)).map(|view| &mut view.tags),
        };
        edit(tags, |tags| change.apply_to(tags));
    }
}

fn edit<T>(view: Option<&mut T>, change: impl FnOnce(&mut T)) {
    if let Some(view) = view {
        change(view);
    }
}

fn set_grant(policy: Option<&mut Option<PolicyDocument>>, sid: &str, statements: &[Value]) {
    edit(policy, |policy| {
        let others = policy.iter().flat_map(PolicyDocument::statements).filter(|other| !has_sid(other, sid));
        *policy = Some(document_of(&Vec::from_iter(others.chain(statements.iter().cloned()))));
    });
}

fn aws_principals_mut(document: &mut PolicyDocument) -> impl Iterator<Item = &mut Value> {
    let statements = document.0.get_mut("Statement").into_iter().flat_map(one_or_many_mut);
    statements.filter_map(|statement| statement.get_mut("Principal")?.get_mut("AWS")).flat_map(one_or_many_mut)
}

fn one_or_many_mut(value: &mut Value) -> &mut [Value] {
    if let Value::Array(items) = value { items } else { std::slice::from_mut(value) }
}
