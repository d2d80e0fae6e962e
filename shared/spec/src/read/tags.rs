//! Tags, under the rules of the service that gets them.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::{field::Complaint, object::Object};
use crate::{limits::MAX_TAGS, model::Tags, problem::quoted};

pub(crate) const LIMIT_HINT: &str = "AWS allows 50, and settle adds four of its own";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Service {
    /// IAM allows fewer characters than EC2. The spec's own tags go on everything, so they follow IAM's rules.
    Iam,
    Ec2,
}

pub(crate) fn read(owner: &Object, service: Service) -> Tags {
    let Some(field) = owner.get("tags") else { return Tags::new() };
    if field.is_list() && !field.items().is_empty() {
        field.report("tags are a map, not a list", "write `tags: {team: storefront}`");
        return Tags::new();
    }
    let mut spellings = BTreeMap::new();
    let mut tags = Tags::new();
    for (key, field) in field.entries() {
        // IAM refuses a combining accent, so compose it with its letter.
        let key: String = key.nfc().collect();
        if let Err(Complaint { message, hint }) = check_key(&key, service) {
            field.report_key(message, hint);
        }
        if let Some(other) = spellings.insert(key.to_lowercase(), key.clone()) {
            let message = format!("the tag {} differs from {} only in case", quoted(&key), quoted(&other));
            field.report_key(message, "keep one");
        }
        let value = if field.node.scalar() == Some("") { Some(String::new()) } else { field.text() };
        if let Some(value) = value.map(|value| value.nfc().collect::<String>()) {
            field.accept(check_text(&value, "value", 256, service));
            tags.insert(key, value);
        }
    }
    if tags.len() > MAX_TAGS {
        field.report(format!("there are {} tags; the limit is {MAX_TAGS}", tags.len()), LIMIT_HINT);
        // Otherwise every resource that gets these tags would report the limit again.
        tags.clear();
    }
    tags
}

fn check_key(key: &str, service: Service) -> Result<(), Complaint> {
    let folded = key.to_ascii_lowercase();
    if let Some(prefix) = ["aws:", "settle:"].into_iter().find(|prefix| folded.starts_with(prefix)) {
        return Err(Complaint::new(format!("tags that start with {prefix} are reserved"), "choose another key"));
    }
    if key.is_empty() {
        return Err(Complaint::new("a tag's key is empty", ""));
    }
    check_text(key, "key", 128, service)
}

fn check_text(text: &str, part: &str, longest: usize, service: Service) -> Result<(), Complaint> {
    let length = text.chars().count();
    if length > longest {
        return Err(Complaint::new(format!("a tag's {part} has at most {longest} characters; this has {length}"), ""));
    }
    let iam_takes = |c: char| c.is_alphanumeric() || c.is_whitespace() || "_.:/=+-@".contains(c);
    match text.chars().find(|&c| c.is_control() || (service == Service::Iam && !iam_takes(c))) {
        Some(stray) => Err(Complaint::new(
            format!("a tag's {part} cannot hold {stray:?}"),
            "IAM takes letters, digits, spaces and _.:/=+-@",
        )),
        None => Ok(()),
    }
}
