//! What the sections share when they are written in the public format again.

use serde_json::{Value, json};

use crate::model::{Entity, Lifecycle, Naming, Reference, Tags};

/// Adds the fields of `entity` to `fields`.
pub(crate) fn with_entity(entity: &Entity, mut fields: Value) -> Value {
    match &entity.naming {
        Naming::Generated => {}
        Naming::Prefix(prefix) => fields["namePrefix"] = json!(prefix),
        Naming::Fixed(name) => fields["name"] = json!(name),
    }
    fields["path"] = json!(entity.path);
    fields["adopt"] = json!(entity.adopt.then_some(true));
    with_tags_and_lifecycle(&entity.tags, entity.lifecycle, fields)
}

pub(crate) fn with_tags_and_lifecycle(tags: &Tags, lifecycle: Lifecycle, mut fields: Value) -> Value {
    fields["tags"] = json!(tags);
    fields["retain"] = json!(lifecycle.retain.then_some(true));
    fields["protect"] = json!(lifecycle.protect.then_some(true));
    fields
}

pub(crate) fn references(list: &[Reference]) -> Vec<&str> {
    list.iter().map(Reference::as_written).collect()
}

pub(crate) fn without_empty_fields(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null() && *value != json!([]) && *value != json!({}));
    }
    object
}
