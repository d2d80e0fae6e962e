//! A [`Spec`] in the public format again.

use serde_json::{Value, json};

use crate::model::{Entity, Naming, Reference};

pub(crate) fn entity(entity: &Entity, mut fields: Value) -> Value {
    match &entity.naming {
        Naming::Generated => {}
        Naming::Prefix(prefix) => fields["namePrefix"] = json!(prefix),
        Naming::Fixed(name) => fields["name"] = json!(name),
    }
    fields["path"] = json!(entity.path);
    fields["tags"] = json!(entity.tags);
    fields["retain"] = if_set(entity.lifecycle.retain);
    fields["protect"] = if_set(entity.lifecycle.protect);
    fields["adopt"] = if_set(entity.adopt);
    fields
}

pub(crate) fn reference(reference: &Reference) -> &str {
    let (Reference::Key(text) | Reference::Arn(text)) = reference;
    text
}

pub(crate) fn references(list: &[Reference]) -> Vec<&str> {
    list.iter().map(reference).collect()
}

pub(crate) fn if_set(flag: bool) -> Value {
    flag.then_some(true).into()
}

/// Drops the fields that hold nothing.
pub(crate) fn tidy(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != json!([]) && *value != json!({}));
    }
    object
}
