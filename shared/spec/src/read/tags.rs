//! Tags, under the rules of the service that gets them.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::{field::Complaint, object::Object};
use crate::{limits::MAX_TAGS, model::Tags, problem::quoted, tree::Kind};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Service {
    /// Takes few characters. The spec's own tags go on everything, so they follow its rules.
    Iam,
    Ec2,
}

pub(crate) fn read(owner: &Object, service: Service) -> Tags {
    let Some(field) = owner.get("tags") else { return Tags::new() };
    if matches!(&field.node.kind, Kind::List(items) if !items.is_empty()) {
        field.report("tags are a map, not a list", "write `tags: {team: storefront}`");
        return Tags::new();
    }
    let mut spellings = BTreeMap::new();
    let mut tags = Tags::new();
    for (key, field) in field.entries() {
        // To IAM, an accent saved apart from its letter is not a letter.
        let key: String = key.nfc().collect();
        if let Err((message, hint)) = check_key(&key, service) {
            field.report_key(message, hint);
        }
        if let Some(other) = spellings.insert(key.to_lowercase(), key.clone()) {
            field.report_key(
                format!("the tag {} differs from {} only in case", quoted(&key), quoted(&other)),
                "keep one",
            );
        }
        let value = if field.node.scalar() == Some("") { Some(String::new()) } else { field.text() };
        if let Some(value) = value.map(|value| value.nfc().collect::<String>()) {
            field.accept(check_text(&value, "value", 256, service));
            tags.insert(key, value);
        }
    }
    if tags.len() > MAX_TAGS {
        let (message, hint) = too_many(tags.len());
        field.report(message, hint);
        tags.clear();
    }
    tags
}

pub(crate) fn too_many(count: usize) -> Complaint {
    (
        format!("there are {count} tags; the limit is {MAX_TAGS}"),
        "AWS allows 50, and settle adds four of its own".into(),
    )
}

fn check_key(key: &str, service: Service) -> Result<(), Complaint> {
    let folded = key.to_ascii_lowercase();
    if let Some(prefix) = ["aws:", "settle:"].into_iter().find(|prefix| folded.starts_with(prefix)) {
        return Err((format!("tags that start with {prefix} are reserved"), "choose another key".into()));
    }
    if key.is_empty() {
        return Err(("a tag's key is empty".into(), String::new()));
    }
    check_text(key, "key", 128, service)
}

fn check_text(text: &str, part: &str, longest: usize, service: Service) -> Result<(), Complaint> {
    let length = text.chars().count();
    if length > longest {
        return Err((format!("a tag's {part} has at most {longest} characters; this has {length}"), String::new()));
    }
    let iam_takes = |c: char| c.is_alphanumeric() || c.is_whitespace() || "_.:/=+-@".contains(c);
    match text.chars().find(|&c| c.is_control() || service == Service::Iam && !iam_takes(c)) {
        Some(stray) => Err((
            format!("a tag's {part} cannot hold {stray:?}"),
            "IAM takes letters, digits, spaces and _.:/=+-@".into(),
        )),
        None => Ok(()),
    }
}
