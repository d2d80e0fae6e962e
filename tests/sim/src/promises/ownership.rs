//! Promise 7: it touches only what it owns or was asked to.

use settle_spec::{Naming, Principal, PrincipalKind, Reference, Section, Spec};

use super::writes::Effect;
use crate::{World, account::PATH, aws::Subject};

/// Stands for any policy that the deployment itself owns.
const OWN_POLICY: &str = "";

impl World {
    pub(super) fn check_ownership(&self, effect: &Effect<'_>) -> Vec<String> {
        let mut findings = Vec::new();
        if !self.may_write(effect) {
            findings.push("promise 7: it is not ours, and no spec names it".into());
        }
        for fact in effect.removed() {
            // The code of a function, a service or a group is always somebody else's.
            if self.audit.theirs.contains(&fact) || fact.contains(" release ") {
                findings.push(format!("promise 7: it removed {fact}"));
            }
        }
        if self.grants_without_boundary(effect) {
            findings.push("promise 7: it grants to a role of ours that has no boundary".into());
        }
        findings
    }

    fn may_write(&self, effect: &Effect<'_>) -> bool {
        let deployment = effect.deployment();
        let was_asked = |subject: &Subject| self.audit.deployments[deployment].asked.contains(subject);
        let owns = |subject: &Subject| self.aws.owner(subject) == Some(deployment);
        match effect.subject {
            subject if was_asked(subject) => true,
            Subject::Attachment(principal, policy) => {
                let is_own_role = principal.kind == PrincipalKind::Role && owns(&Subject::role(&principal.name));
                let is_own_policy = owns(&Subject::policy(policy));
                is_own_role || (is_own_policy && was_asked(&Subject::attachment(principal, OWN_POLICY)))
            }
            Subject::Function(_) | Subject::Service(_) | Subject::Group(_) => false,
            host if host.is_host() => false,
            _ if effect.existed => effect.owner_before.as_deref() == Some(deployment),
            Subject::Launch(_) => owns(effect.subject),
            _ => owns(effect.subject) && effect.added().iter().any(|fact| fact.contains(PATH)),
        }
    }

    fn grants_without_boundary(&self, effect: &Effect<'_>) -> bool {
        let (Subject::Attachment(Principal { kind: PrincipalKind::Role, name }, _) | Subject::Role(name)) =
            effect.subject
        else {
            return false;
        };
        self.aws.owner(&Subject::role(name)) == Some(effect.deployment())
            && self.aws.roles.get(name).is_some_and(|role| role.settings.permissions_boundary.is_none())
            && self.permission_changes(effect).iter().any(|change| !change.is_revocation)
    }
}

/// Everything of other people's that the spec asks to change.
pub(super) fn named_in(spec: &Spec) -> Vec<Subject> {
    let mut named = adopted_in(spec);
    for attachment in spec.attachments.values() {
        named.extend(attachment.policies.iter().map(|policy| match policy {
            Reference::Arn(arn) => Subject::attachment(&attachment.target, arn),
            Reference::Key(_) => Subject::attachment(&attachment.target, OWN_POLICY),
        }));
    }
    for association in spec.associations.values() {
        named.extend(association.instance_ids.iter().cloned().map(Subject::Instance));
    }
    named.extend(spec.functions.values().map(|function| Subject::Function(function.function_name.clone())));
    named.extend(spec.bucket_grants.values().map(|grant| Subject::Bucket(grant.bucket.clone())));
    named.extend(spec.queue_grants.values().map(|grant| Subject::Queue(grant.queue.clone())));
    named.extend(spec.topic_grants.values().map(|grant| Subject::Topic(grant.topic.clone())));
    named.extend(spec.key_grants.values().map(|grant| Subject::Key(grant.key.clone())));
    named.extend(spec.services.values().map(|service| Subject::Service(service.service_name.clone())));
    named.extend(spec.auto_scaling_groups.values().map(|group| Subject::Group(group.group_name.clone())));
    named
}

pub(super) fn adopted_in(spec: &Spec) -> Vec<Subject> {
    let mut adopted = Vec::new();
    for (address, entity) in spec.entities().filter(|(_, entity)| entity.adopt) {
        let Naming::Fixed(name) = &entity.naming else { continue };
        adopted.push(match address.section {
            Section::Roles => Subject::role(name),
            Section::Policies => Subject::policy(name),
            _ => Subject::profile(name),
        });
    }
    adopted
}
