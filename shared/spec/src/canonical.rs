//! The normal form of a policy: one spelling for documents that mean the same to IAM.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::arn::{Arn, is_account_id};

/// What a document says apart from its statements.
pub(crate) fn header(document: &Value) -> BTreeMap<&str, Value> {
    let mut header = BTreeMap::from([("Version", json!("2008-10-17"))]);
    let fields = document.as_object().into_iter().flatten();
    header.extend(
        fields
            .filter(|(key, value)| *key != "Statement" && !is_same_as_absent(key, value))
            .map(|(key, value)| (key.as_str(), value.clone())),
    );
    header
}

pub(crate) fn statements<'a>(written: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let sorted: BTreeMap<_, _> = written.map(statement).map(|statement| (statement.to_string(), statement)).collect();
    sorted.into_values().collect()
}

fn statement(written: &Value) -> Value {
    map_fields(written, |key, value| match key {
        "Action" | "NotAction" => sorted_set(value, |action| action.to_ascii_lowercase()),
        "Resource" | "NotResource" => sorted_set(value, |resource| resource),
        "Principal" | "NotPrincipal" if value == "*" => json!({"AWS": ["*"]}),
        "Principal" | "NotPrincipal" => map_fields(value, |kind, names| {
            sorted_set(names, |name| if kind == "AWS" { root_as_id(name) } else { name })
        }),
        "Condition" => map_fields(value, condition),
        _ => value.clone(),
    })
}

fn condition(operator: &str, tests: &Value) -> Value {
    let Some(tests) = tests.as_object() else { return tests.clone() };
    let is_boolean = matches!(operator, "Bool" | "BoolIfExists" | "Null");
    let mut spellings = BTreeMap::<_, usize>::new();
    for key in tests.keys() {
        *spellings.entry(key.to_ascii_lowercase()).or_default() += 1;
    }
    let normal = |(key, values): (&String, &Value)| {
        // Two spellings of one key are two tests: folding them together would lose one.
        let folded = Some(key.to_ascii_lowercase()).filter(|folded| spellings[folded] == 1);
        let values = sorted_set(values, |value| if is_boolean { value.to_ascii_lowercase() } else { value });
        (folded.unwrap_or_else(|| key.clone()), values)
    };
    tests.iter().map(normal).collect::<BTreeMap<_, _>>().into_iter().collect()
}

fn root_as_id(principal: String) -> String {
    match Arn::parse(&principal) {
        Some(Arn { service: "iam", region: "", resource: "root", account, .. }) if is_account_id(account) => {
            account.to_owned()
        }
        _ => principal,
    }
}

fn sorted_set(values: &Value, normal: impl Fn(String) -> String) -> Value {
    texts(values).map(normal).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The object with each value in its normal form, and without the fields that change nothing.
fn map_fields(object: &Value, normal: impl Fn(&str, &Value) -> Value) -> Value {
    let Some(fields) = object.as_object() else { return object.clone() };
    let mut fields: Map<_, _> = fields
        .iter()
        .filter(|(key, value)| !is_same_as_absent(key, value))
        .map(|(key, value)| (key.clone(), normal(key, value)))
        .collect();
    fields.sort_keys();
    fields.into()
}

fn is_same_as_absent(key: &str, value: &Value) -> bool {
    match key {
        "Sid" | "Id" => value == "",
        "Condition" => value.as_object().is_some_and(Map::is_empty),
        _ => false,
    }
}

/// IAM lets one value stand for a list of one.
pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        Value::Bool(_) | Value::Number(_) | Value::String(_) | Value::Object(_) => std::slice::from_ref(value),
    }
}

/// The texts in a part of a policy that holds one value or a list.
pub fn texts(value: &Value) -> impl Iterator<Item = String> {
    one_or_many(value).iter().map(text_of)
}

pub(crate) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
