//! References: a key of this spec, or the ARN of something that exists.

use super::{
    advice,
    field::Field,
    names::{self, Owner},
};
use crate::{address::Section, model::Reference, problem::quoted};

pub(crate) const ROLE_HINT: &str = "give a key under `roles`, or a role's ARN";

pub(crate) fn role(field: &Field) -> Option<Reference> {
    reference(field, Section::Roles, Owner::ThisAccount)
}

pub(crate) fn role_in_any_account(field: &Field) -> Option<Reference> {
    reference(field, Section::Roles, Owner::Anyone)
}

pub(crate) fn instance_profile(field: &Field) -> Option<Reference> {
    reference(field, Section::InstanceProfiles, Owner::ThisAccount)
}

pub(crate) fn policy(field: &Field) -> Option<Reference> {
    if ["Statement", "PolicyDocument", "document"].iter().any(|key| field.child(key).is_some()) {
        let hint = "put the document under the spec's `policies` and list its key, or use a role's `inlinePolicies`";
        return field.refuse("this list takes keys and ARNs, not documents", hint);
    }
    reference(field, Section::Policies, Owner::ThisAccount)
}

fn reference(field: &Field, section: Section, owner: Owner) -> Option<Reference> {
    let kind = iam_kind(section).expect("only the sections of IAM entities are referred to");
    let word = field.word()?;
    if word.starts_with("arn:") {
        names::check_iam_arn(field, &word, kind, owner)?;
        return Some(Reference::Arn(word));
    }
    if field.reader.declares(section, &word) {
        return Some(Reference::Key(word));
    }
    if section == Section::InstanceProfiles && field.reader.declares(Section::Roles, &word) {
        return field.refuse(
            format!("{} is a role, and an instance takes an instance profile", quoted(&word)),
            format!("add `instanceProfiles: {{{word}: {{role: {word}}}}}`"),
        );
    }
    let hint = match word.split_once('.') {
        Some((_, key)) if field.reader.declares(section, key) => format!("write the key alone: `{key}`"),
        _ => suggest_key(field, section, &word).unwrap_or_else(|| {
            let partition = names::partition(field).unwrap_or("aws");
            let account = if section == Section::Policies { "aws" } else { "ACCOUNT" };
            format!("add it there, or give the ARN of one that exists: arn:{partition}:iam::{account}:{kind}/NAME")
        }),
    };
    field.refuse(format!("there is no {} under `{}`", quoted(&word), section.as_str()), hint)
}

pub(crate) fn suggest_key(field: &Field, section: Section, word: &str) -> Option<String> {
    let in_section = field.reader.declared.iter().filter(|address| address.section == section);
    advice::did_you_mean(field, word, in_section.map(|address| address.key.as_str()))
}

/// What an ARN calls the section's entries. Only the sections that have such a kind can be referred to.
pub(crate) fn iam_kind(section: Section) -> Option<&'static str> {
    match section {
        Section::Policies => Some("policy"),
        Section::Roles => Some("role"),
        Section::InstanceProfiles => Some("instance-profile"),
        Section::Instances
        | Section::Functions
        | Section::Attachments
        | Section::Associations
        | Section::BucketGrants
        | Section::QueueGrants
        | Section::TopicGrants
        | Section::KeyGrants
        | Section::Services
        | Section::AutoScalingGroups => None,
    }
}
