//! The values inside a policy document, where `{arnOf}` may stand for text.

use serde_json::{Value, json};

use super::{field::Field, references};
use crate::{
    address::{Address, Section},
    problem::quoted,
};

pub(crate) fn one_or_more<T: Into<Value>>(field: &Field, read: impl Fn(&Field) -> Option<T>) -> Option<Value> {
    field.not_empty()?.each(read).map(one_or_list)
}

/// A list of one is written as its only item.
pub(crate) fn one_or_list<T: Into<Value>>(mut values: Vec<T>) -> Value {
    if values.len() == 1 { values.remove(0).into() } else { values.into() }
}

/// Text, or what becomes text once ARNs are known: `{arnOf}`, or a flat `{join}` with one among its parts.
pub(crate) fn text_or_arn(field: &Field) -> Option<Value> {
    let mut joined = Vec::new();
    for part in parts(field)? {
        match (joined.last_mut(), part) {
            (Some(Value::String(before)), Value::String(text)) => before.push_str(&text),
            (_, part) => joined.push(part),
        }
    }
    Some(if joined.len() > 1 { json!({"join": joined}) } else { joined.pop().unwrap_or_else(|| "".into()) })
}

fn parts(field: &Field) -> Option<Vec<Value>> {
    match (field.call("arnOf"), field.call("join")) {
        (Some(target), _) => Some(vec![json!({"arnOf": arn_of_target(&target)?})]),
        (_, Some(list)) => Some(list.each_part(parts)?.concat()),
        _ => Some(vec![field.free_text()?.into()]),
    }
}

fn arn_of_target(field: &Field) -> Option<Address> {
    const WITH_ARN: [Section; 3] = [Section::Roles, Section::Policies, Section::InstanceProfiles];
    let word = field.word()?;
    let declared = &field.reader.declared;
    match word.parse::<Address>().ok().filter(|address| WITH_ARN.contains(&address.section)) {
        Some(address) if declared.contains(&address) => Some(address),
        Some(Address { section, key }) => field.refuse(
            format!("there is no {} under `{}`", quoted(&key), section.as_str()),
            references::suggest_key(field, section, &key).unwrap_or("add it there, or write the ARN out".into()),
        ),
        None => {
            let key = word.split_once('.').map_or(word.as_str(), |(_, key)| key);
            let meant = WITH_ARN.iter().map(|section| section.at(key)).find(|address| declared.contains(address));
            field.refuse(
                format!("arnOf takes roles.KEY, policies.KEY or instanceProfiles.KEY, not {}", quoted(&word)),
                meant.map(|address| format!("did you mean `{address}`?")).unwrap_or_default(),
            )
        }
    }
}
