//! The fields that policies, roles and instance profiles share.

use unicode_normalization::UnicodeNormalization;

use super::{
    field::Field,
    names::{IAM_NAME, NameRule},
    object::Object,
    tags,
};
use crate::{
    limits::MAX_PATH_LENGTH,
    model::{Entity, Lifecycle, Naming},
    problem::quoted,
};

pub(crate) fn lifecycle(owned: &Object) -> Lifecycle {
    Lifecycle { retain: owned.flag("retain"), protect: owned.flag("protect") }
}

pub(crate) fn read(entity: &Object, rule: NameRule) -> Entity {
    let prefix_rule = NameRule { longest: rule.longest - Naming::SUFFIX_LENGTH, ..rule };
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
        path: entity.optional("path", path),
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

pub(crate) fn description(field: &Field, is_allowed: fn(char) -> bool) -> Option<String> {
    // Pasted text brings split accents and no-break spaces, which look right and which IAM refuses.
    let text: String = field.free_text().filter(|text| !text.is_empty())?.replace('\u{a0}', " ").nfc().collect();
    let length = text.chars().count();
    if length > 1000 {
        return field.refuse(format!("a description has at most 1000 characters; this has {length}"), "");
    }
    match text.chars().find(|&c| !is_allowed(c) || (c.is_control() && !c.is_ascii_whitespace())) {
        Some(stray) => field.refuse(
            format!("IAM does not take {stray:?} in this description"),
            "keep to printable Latin-1, with plain quotes and dashes",
        ),
        None => Some(text),
    }
}
