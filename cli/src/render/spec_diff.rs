//! How two specs differ, by resource.

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    diff::diff,
    sheet::{Sheet, Tone},
};

#[derive(Serialize)]
pub struct SpecChange {
    /// An address, `options` or `tags`.
    pub resource: String,
    /// Null where only the other spec has it.
    pub before: Value,
    pub after: Value,
}

pub fn spec_diff(sheet: &mut Sheet, changes: &[SpecChange]) {
    if changes.is_empty() {
        return sheet.line(0, [Tone::Good.of("The specs are the same.")]);
    }
    for SpecChange { resource, before, after } in changes {
        let (tone, mark) = match (before, after) {
            (Value::Null, _) => (Tone::Good, '+'),
            (_, Value::Null) => (Tone::Bad, '-'),
            _ => (Tone::Caution, '~'),
        };
        let (before, after) = (differing_fields(before, after), differing_fields(after, before));
        sheet.gap();
        sheet.line(0, [tone.of(format!("{mark} ")), Tone::Strong.of(resource)]);
        diff(sheet, 2, &before, &after);
    }
}

/// Each inline policy becomes a field of its own, so that it is compared statement by statement.
fn differing_fields(entry: &Value, other: &Value) -> Value {
    let mut fields = json!({});
    for (name, value) in entry.as_object().into_iter().flatten().filter(|(name, value)| other[name] != **value) {
        match value.as_object().filter(|_| name == "inlinePolicies") {
            Some(documents) => {
                for (key, document) in documents.iter().filter(|(key, document)| other[name][key] != **document) {
                    fields[format!("{name}.{key}")] = document.clone();
                }
            }
            None => fields[name] = value.clone(),
        }
    }
    fields
}
