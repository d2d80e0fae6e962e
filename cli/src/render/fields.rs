//! A JSON object as a flat list of named values.

use std::collections::BTreeMap;

use serde_json::Value;

/// Leaves by their dotted path. A list of plain values is one entry.
pub type Fields = BTreeMap<String, Vec<String>>;

pub fn fields_without(value: &Value, skipped: &[&str]) -> Fields {
    let mut fields = Fields::new();
    for (key, value) in value.as_object().into_iter().flatten().filter(|(key, _)| !skipped.contains(&key.as_str())) {
        flatten(key.clone(), value, &mut fields);
    }
    fields
}

fn flatten(path: String, value: &Value, fields: &mut Fields) {
    match value {
        Value::Null => {}
        Value::Object(entries) => {
            for (key, entry) in entries {
                flatten(format!("{path}.{key}"), entry, fields);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                flatten(format!("{path}[{index}]"), item, fields);
            }
        }
        Value::Array(items) => fields.entry(path).or_default().extend(items.iter().map(leaf)),
        _ => fields.entry(path).or_default().push(leaf(value)),
    }
}

/// Quoted only where bare text would be invisible, or would read as two values.
fn leaf(value: &Value) -> String {
    let bare = value.as_str().filter(|text| !text.is_empty() && text.trim() == *text && !text.contains(", "));
    bare.map_or_else(|| value.to_string(), str::to_owned)
}
