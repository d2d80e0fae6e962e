//! Policies, roles and instance profiles.

use std::collections::BTreeMap;

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::{
    advice,
    field::{Field, Object},
    names::{self, IAM_NAME, Name, Owner, ROLE_NAME},
    policy::{self, Purpose},
    tags, trust,
};
use crate::{
    Document, Entity, InstanceProfile, Lifecycle, Naming, Policy, Reference, Role, Section, form,
    limits::{MAX_INLINE_SIZE, MAX_PATH_LENGTH, MAX_POLICY_SIZE, MAX_TRUST_SIZE},
    problem::quoted,
    tree::Kind,
};

/// Stands in for a document whose mistakes have been reported.
pub(super) const BROKEN: Document = Document(Value::Null);

pub(super) fn policy(field: &Field) -> Option<Policy> {
    let policy = field.object::<form::Policy>()?;
    let document = policy.require("document", "write `document: {Statement: [...]}`").and_then(|field| {
        let document = policy::read(&field, Purpose::Managed)?;
        let hint = "split it into two policies";
        policy::check_size(&field, [&document], MAX_POLICY_SIZE, "a managed policy", hint);
        Some(document)
    });
    Some(Policy {
        entity: entity(&policy, IAM_NAME),
        description: policy.get("description").and_then(|field| description(&field, |_| true)),
        document: document.unwrap_or(BROKEN),
    })
}

pub(super) fn role(field: &Field) -> Option<Role> {
    let role = field.object::<form::Role>()?;
    let hint = "say who may assume the role, as in `trust: [ec2.amazonaws.com]`, or give a whole `trustPolicy`";
    let trust = role.exactly_one(&["trust", "trustPolicy"], hint).and_then(|(name, field)| {
        let trust = if name == "trust" { trust::shorthand(&field) } else { policy::read(&field, Purpose::Trust) }?;
        let hint = "no account's quota is higher; split the role, or trust an account under a condition";
        policy::check_size(&field, [&trust], MAX_TRUST_SIZE, "a trust policy", hint);
        Some(trust)
    });
    let is_latin = |c| matches!(c, '\t' | '\n' | '\r' | ' '..='~' | '\u{a1}'..='\u{ff}');
    Some(Role {
        entity: entity(&role, ROLE_NAME),
        trust: trust.unwrap_or(BROKEN),
        policies: role.set("policies", policy_reference),
        inline_policies: role.get("inlinePolicies").map(|field| inline_policies(&field)).unwrap_or_default(),
        description: role.get("description").and_then(|field| description(&field, is_latin)),
        max_session_duration: role.get("maxSessionDuration").and_then(|field| field.duration(3600..=43_200)),
        permissions_boundary: role.get("permissionsBoundary").and_then(|field| {
            let arn = field.word()?;
            names::iam_arn(&field, &arn, "policy", Owner::ThisAccount).map(|()| arn)
        }),
    })
}

pub(super) fn instance_profile(field: &Field) -> Option<InstanceProfile> {
    let profile = field.object::<form::InstanceProfile>()?;
    let entity = entity(&profile, IAM_NAME);
    let role = profile.require("role", "give a key under `roles`, or a role's ARN")?;
    if matches!(role.node.kind, Kind::List(_)) {
        advice::one_role_only(&role);
        return None;
    }
    Some(InstanceProfile { entity, role: names::reference(&role, Section::Roles, Owner::ThisAccount)? })
}

pub(super) fn policy_reference(field: &Field) -> Option<Reference> {
    if ["Statement", "PolicyDocument", "document"].iter().any(|key| field.child(key).is_some()) {
        let hint = "put the document under the spec's `policies` and list its key, or use a role's `inlinePolicies`";
        return field.refuse("this list takes keys and ARNs, not documents", hint);
    }
    names::reference(field, Section::Policies, Owner::ThisAccount)
}

pub(super) fn lifecycle(owned: &Object) -> Lifecycle {
    Lifecycle { retain: owned.flag("retain"), protect: owned.flag("protect") }
}

fn entity(entity: &Object, rule: Name) -> Entity {
    let prefix_rule = Name { longest: rule.longest - Naming::SUFFIX_LENGTH, ..rule };
    let naming = match entity.at_most_one(&["name", "namePrefix"]) {
        Some(("name", field)) => rule.read(&field).map(Naming::Fixed),
        Some((_, field)) => prefix_rule.read(&field).map(Naming::Prefix),
        None => None,
    };
    let adopt = entity.flag("adopt");
    if adopt {
        entity.require("name", "`adopt` needs the name of the existing one");
    }
    Entity {
        naming: naming.unwrap_or_default(),
        path: entity.get("path").and_then(|field| path(&field)).filter(|path| path != "/"),
        tags: tags::read(entity, tags::Service::Iam),
        lifecycle: lifecycle(entity),
        adopt,
    }
}

fn path(field: &Field) -> Option<String> {
    let path = field.word()?;
    if !path.starts_with('/') || !path.ends_with('/') {
        let hint = format!("write {}", quoted(&format!("/{}/", path.trim_matches('/'))));
        return field.refuse("a path starts and ends with /", hint);
    }
    let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || c == '/' || IAM_NAME.punctuation.contains(c));
    if !is_plain || path.contains("//") || path.len() > MAX_PATH_LENGTH {
        let hint = format!("use up to {MAX_PATH_LENGTH} of letters, digits and -_+=,.@ between single slashes");
        return field.refuse(format!("{} is not an IAM path", quoted(&path)), hint);
    }
    Some(path)
}

fn description(field: &Field, takes: fn(char) -> bool) -> Option<String> {
    // Pasted text brings split accents and no-break spaces, which look right and which IAM refuses.
    let text: String = field.text().filter(|text| !text.is_empty())?.replace('\u{a0}', " ").nfc().collect();
    let length = text.chars().count();
    if length > 1000 {
        return field.refuse(format!("a description has at most 1000 characters; this has {length}"), "");
    }
    match text.chars().find(|&c| !takes(c) || c.is_control() && !c.is_ascii_whitespace()) {
        Some(stray) => field.refuse(
            format!("IAM does not take {stray:?} in this description"),
            "keep to printable Latin-1, with plain quotes and dashes",
        ),
        None => Some(text),
    }
}

fn inline_policies(field: &Field) -> BTreeMap<String, Document> {
    let mut spellings = BTreeMap::new();
    let mut documents = BTreeMap::new();
    for (name, field) in field.entries() {
        IAM_NAME.check_key(&name, &field);
        if let Some(other) = spellings.insert(name.to_ascii_lowercase(), name.clone()) {
            field.report_key(format!("{} differs from {} only in case", quoted(&name), quoted(&other)), "rename one");
        }
        documents.extend(policy::read(&field, Purpose::Inline).map(|document| (name, document)));
    }
    let hint = "move some to `policies`";
    policy::check_size(field, documents.values(), MAX_INLINE_SIZE, "a role's inline policies together", hint);
    documents
}
