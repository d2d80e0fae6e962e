//! Terraform's values, which travel as MessagePack. Any extension stands for a value that is not known yet.

pub use rmpv::Value;
use serde_json::{Value as Json, json};

use crate::protocol::DynamicValue;

pub fn unknown() -> Value {
    Value::Ext(0, vec![0])
}

pub fn decode(value: Option<&DynamicValue>) -> std::io::Result<Value> {
    value.map_or(Ok(Value::Nil), |value| Ok(rmpv::decode::read_value(&mut value.msgpack.as_slice())?))
}

pub fn encode(value: &Value) -> Option<DynamicValue> {
    let mut msgpack = Vec::new();
    rmpv::encode::write_value(&mut msgpack, value).expect("a vector takes any write");
    Some(DynamicValue { msgpack, json: Vec::new() })
}

pub fn object<K: Into<Value>>(fields: impl IntoIterator<Item = (K, Value)>) -> Value {
    Value::Map(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// The fields of an object or a map. Anything else has none.
pub fn fields(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_map().into_iter().flatten().filter_map(|(name, value)| Some((name.as_str()?, value)))
}

/// A copy of an object with some fields set.
pub fn with<'a>(value: &'a Value, changes: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let kept = fields(value).map(|(name, value)| (name, value.clone()));
    object(kept.chain(changes).collect::<std::collections::BTreeMap<_, _>>())
}

pub fn is_wholly_known(value: &Value) -> bool {
    match value {
        Value::Ext(..) => false,
        Value::Array(items) => items.iter().all(is_wholly_known),
        Value::Map(entries) => entries.iter().all(|(_, value)| is_wholly_known(value)),
        _ => true,
    }
}

/// Whether `actual` has all that is known of `planned`.
pub fn fulfils(actual: &Value, planned: &Value) -> bool {
    match planned {
        Value::Ext(..) => true,
        Value::Map(_) if !actual.is_ext() => {
            fields(actual).count() == fields(planned).count()
                && fields(planned).all(|(name, planned)| fulfils(&actual[name], planned))
        }
        _ => actual == planned,
    }
}

/// An attribute of any type is a pair of its type and its value. This gives the value alone.
pub fn without_type(dynamic: &Value) -> &Value {
    if dynamic.is_array() { &dynamic[1] } else { dynamic }
}

/// The JSON of an attribute of any type. The type tells a number that came as text from a text.
pub fn dynamic_to_json(dynamic: &Value) -> Json {
    let kind = dynamic[0].as_slice().and_then(|kind| serde_json::from_slice(kind).ok()).unwrap_or_default();
    to_json(without_type(dynamic), &kind)
}

fn to_json(value: &Value, kind: &Json) -> Json {
    // A tuple and an object have a type for each member. A list, a set and a map have one for all.
    let members = &kind[1];
    match value {
        Value::Nil | Value::Ext(..) | Value::Binary(_) => Json::Null,
        _ if kind == "dynamic" => dynamic_to_json(value),
        Value::Boolean(flag) => json!(flag),
        Value::String(text) if kind != "number" => json!(text.as_str()),
        Value::String(digits) => digits.as_str().and_then(|digits| digits.parse().ok()).unwrap_or_default(),
        Value::Integer(number) => number.as_i64().map_or_else(|| json!(number.as_u64()), Json::from),
        Value::F32(_) | Value::F64(_) => json!(value.as_f64()),
        Value::Array(items) => {
            let kind_of = |index: usize| if kind[0] == "tuple" { &members[index] } else { members };
            items.iter().enumerate().map(|(index, item)| to_json(item, kind_of(index))).collect()
        }
        Value::Map(_) => {
            let kind_of = |name: &str| if kind[0] == "object" { &members[name] } else { members };
            // In Terraform, null means that an argument is left out.
            let given = fields(value).filter(|(_, field)| !field.is_nil());
            given.map(|(name, field)| (name, to_json(field, kind_of(name)))).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_that_came_as_text_stays_a_number_and_a_null_field_is_left_out() {
        let kind = json!(["object", {"ratio": "number", "id": "string", "gone": "dynamic", "list": ["tuple", ["number", "bool"]]}]);
        let list = Value::Array(vec![7.into(), true.into()]);
        let value = object([("ratio", "1.1".into()), ("id", "1.1".into()), ("gone", Value::Nil), ("list", list)]);
        let dynamic = Value::Array(vec![Value::Binary(kind.to_string().into()), value]);
        assert_eq!(dynamic_to_json(&dynamic), json!({"ratio": 1.1, "id": "1.1", "list": [7, true]}));
    }

    #[test]
    fn what_was_known_must_stay_and_no_key_may_come_or_go() {
        let roles = |app: Value| object([("app", app)]);
        assert!(fulfils(&roles("blue".into()), &roles(unknown())));
        assert!(!fulfils(&roles("green".into()), &roles("blue".into())));
        assert!(!fulfils(&roles(unknown()), &roles("blue".into())));
        assert!(!fulfils(&with(&roles("blue".into()), [("more", Value::Nil)]), &roles("blue".into())));
    }
}
