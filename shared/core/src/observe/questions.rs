//! Which reads a plan needs. A generated name that is not held yet needs none: it has never been used.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use settle_spec::{Entity, Naming, Principal, Reference, name_in_arn};

use super::Observed;
use crate::{
    inventory::Thing,
    planner::{Goal, Scene, sole_claims},
    target::Target,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    Quotas,
    Role(String),
    InlinePolicies(String),
    Principal(Principal),
    Attached(Principal),
    PolicyNames,
    PolicyExists(String),
    PolicyWithDocument(String),
    Profile(String),
    Instances,
    Function(String),
    Bucket(String),
    Claimant(Target),
}

pub fn about(scene: &Scene<'_>, known: &Observed) -> BTreeSet<Question> {
    if scene.goal == Goal::Release {
        return BTreeSet::new();
    }
    let mut questions = BTreeSet::new();
    questions.extend(about_holdings(scene));
    questions.extend(about_spec(scene, known));
    // What would be put back must exist and be passable.
    let functions = known.functions.values().map(|facts| &facts.latest.role);
    let roles = functions.chain(known.profiles.values().filter_map(|profile| profile.role.as_ref()));
    questions.extend(roles.map(|arn| role(arn)));
    questions.extend(known.instances.values().filter_map(|instance| instance.profile.as_deref()).map(profile));
    questions
}

fn about_holdings(scene: &Scene<'_>) -> Vec<Question> {
    let mut questions = Vec::new();
    for holding in scene.holdings.iter().filter(|holding| scene.goal.converges() || !holding.is_live()) {
        match &holding.thing {
            Thing::Policy(policy) => questions.push(Question::PolicyWithDocument(policy.entity.arn.clone())),
            Thing::Role(held) => {
                questions.extend(whole_role(held.entity.name()));
                questions.extend(held.functions.iter().cloned().map(Question::Function));
            }
            Thing::Profile(held) => questions.push(profile(&held.entity.arn)),
            Thing::Instance(_) => questions.push(Question::Instances),
            Thing::Function(held) => questions.extend([Question::Function(held.name.clone()), role(&held.first_role)]),
            Thing::Attachment(held) => questions.extend(whole_principal(&held.principal)),
            Thing::Association(held) => {
                questions.push(Question::Instances);
                questions.extend(held.first_profile.as_deref().map(profile));
            }
            Thing::Grant(grant) => questions.push(Question::Bucket(grant.bucket.clone())),
        }
    }
    questions
}

fn about_spec(scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
    let spec = scene.spec;
    let mut questions: Vec<_> = sole_claims(spec).into_iter().map(Question::Claimant).collect();
    if !spec.roles.is_empty() || !spec.attachments.is_empty() {
        questions.push(Question::Quotas);
    }
    for name in spec.policies.values().filter_map(|policy| fixed_name(&policy.entity)) {
        let held = scene.holdings.iter().filter_map(|holding| holding.policy()).find(|p| p.entity.name() == name);
        if held.is_none() {
            questions.push(Question::PolicyNames);
        }
    }
    questions.extend(known.policy_arns.iter().cloned().map(Question::PolicyWithDocument));
    for name in spec.roles.values().filter_map(|role| fixed_name(&role.entity)) {
        questions.extend(if known.role(name).is_some() { whole_role(name).to_vec() } else { vec![role(name)] });
    }
    questions.extend(spec.instance_profiles.values().filter_map(|held| fixed_name(&held.entity)).map(profile));

    let policies = spec.roles.values().flat_map(|role| &role.policies);
    let policies = policies.chain(spec.attachments.values().flat_map(|attachment| &attachment.policies));
    questions.extend(arns(policies).filter(|arn| !scene.has_attached(arn)).cloned().map(Question::PolicyExists));
    let roles = spec.instance_profiles.values().map(|profile| &profile.role);
    let roles = roles.chain(spec.functions.values().map(|function| &function.role));
    questions.extend(arns(roles.chain(spec.bucket_grants.values().map(|grant| &grant.role))).map(|arn| role(arn)));
    let profiles = spec.instances.values().filter_map(|group| group.instance_profile.as_ref());
    let profiles = profiles.chain(spec.associations.values().map(|association| &association.instance_profile));
    questions.extend(arns(profiles).map(|arn| profile(arn)));

    questions.extend(spec.functions.values().map(|function| Question::Function(function.function_name.clone())));
    questions.extend(spec.attachments.values().flat_map(|attachment| whole_principal(&attachment.target)));
    questions.extend(spec.associations.values().map(|_| Question::Instances));
    questions.extend(spec.bucket_grants.values().map(|grant| Question::Bucket(grant.bucket.clone())));
    questions
}

fn role(name_or_arn: &str) -> Question {
    Question::Role(name_in_arn(name_or_arn).into())
}

fn profile(name_or_arn: &str) -> Question {
    Question::Profile(name_in_arn(name_or_arn).into())
}

fn whole_role(name: &str) -> [Question; 3] {
    [role(name), Question::InlinePolicies(name.into()), Question::Attached(Principal::role(name))]
}

fn whole_principal(principal: &Principal) -> [Question; 2] {
    [Question::Principal(principal.clone()), Question::Attached(principal.clone())]
}

pub fn fixed_name(entity: &Entity) -> Option<&str> {
    if let Naming::Fixed(name) = &entity.naming { Some(name) } else { None }
}

fn arns<'a>(references: impl Iterator<Item = &'a Reference>) -> impl Iterator<Item = &'a String> {
    references.filter_map(|reference| if let Reference::Arn(arn) = reference { Some(arn) } else { None })
}
