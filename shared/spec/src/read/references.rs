//! References: a key of this spec, or the ARN of something that exists.

use super::{
    advice,
    field::Field,
    names::{self, Owner},
};
use crate::{address::Section, model::Reference, problem::quoted};

pub(crate) const ROLE_HINT: &str = "give a key under `roles`, or a role's ARN";

pub(crate) fn policy_reference(field: &Field) -> Option<Reference> {
    if ["Statement", "PolicyDocument", "document"].iter().any(|key| field.child(key).is_some()) {
        let hint = "put the document under the spec's `policies` and list its key, or use a role's `inlinePolicies`";
        return field.refuse("this list takes keys and ARNs, not documents", hint);
    }
    reference(field, Section::Policies, Owner::ThisAccount)
}

pub(crate) fn profile_reference(field: &Field) -> Option<Reference> {
    reference(field, Section::InstanceProfiles, Owner::ThisAccount)
}

/// A key of `section`, or the ARN of such a thing.
pub(crate) fn reference(field: &Field, section: Section, owner: Owner) -> Option<Reference> {
    let word = field.word()?;
    if word.starts_with("arn:") {
        return names::iam_arn(field, &word, arn_kind(section), owner).map(|()| Reference::Arn(word));
    }
    if field.reader.declared.contains(&section.at(&word)) {
        return Some(Reference::Key(word));
    }
    let declares = |section: Section, key: &str| field.reader.declared.contains(&section.at(key));
    if section == Section::InstanceProfiles && declares(Section::Roles, &word) {
        return field.refuse(
            format!("{} is a role, and an instance takes an instance profile", quoted(&word)),
            format!("add `instanceProfiles: {{{word}: {{role: {word}}}}}`"),
        );
    }
    let key = word.split_once('.').map(|(_, key)| key).filter(|key| declares(section, key));
    let hint = key.map(|key| format!("write the key alone: `{key}`")).or_else(|| nearest_key(field, section, &word));
    let hint = hint.unwrap_or_else(|| {
        let (partition, kind) = (names::partition(field).unwrap_or("aws"), arn_kind(section));
        let owner = if section == Section::Policies { "aws" } else { "ACCOUNT" };
        format!("add it there, or give the ARN of one that exists: arn:{partition}:iam::{owner}:{kind}/NAME")
    });
    field.refuse(format!("there is no {} under `{}`", quoted(&word), section.as_str()), hint)
}

pub(crate) fn nearest_key(field: &Field, section: Section, word: &str) -> Option<String> {
    let keys = field.reader.declared.iter().filter(|it| it.section == section).map(|it| it.key.as_str());
    advice::did_you_mean(field, word, keys)
}

pub(crate) fn arn_kind(section: Section) -> &'static str {
    match section {
        Section::Policies => "policy",
        Section::InstanceProfiles => "instance-profile",
        _ => "role",
    }
}
