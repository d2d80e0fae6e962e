//! Promise 7: it touches only what it owns or was asked to.

use settle_spec::{Naming, Principal, PrincipalKind, Reference, Section, Spec};

use super::writes::Effect;
use crate::{World, account::PATH, aws::Subject};

impl World {
    /// Promise 7.
    pub(super) fn check_asked(&self, effect: &Effect<'_>) -> Vec<String> {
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
