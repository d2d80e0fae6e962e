//! The JSON Schema against the reader: neither knows a field or a word that the other does not.

use std::collections::BTreeSet;

use regex_lite::Regex;
use serde_json::{Value, json};
use settle_spec::{parse_value, schema};

use crate::{fixture, online, read};

/// The keywords that the generated schema uses. Any other fails the test.
struct Validator {
    root: Value,
}

impl Validator {
    fn accepts(&self, value: &Value) -> bool {
        self.check(&self.root, value)
    }

    fn check(&self, schema: &Value, value: &Value) -> bool {
        let Some(keywords) = schema.as_object() else { return schema == true };
        let list = |rule: &Value| rule.as_array().cloned().unwrap_or_else(|| vec![rule.clone()]);
        let matches = |pattern: &str, text: &str| Regex::new(pattern).unwrap().is_match(text);
        let fields = || value.as_object().into_iter().flatten();
        keywords.iter().all(|(keyword, rule)| match keyword.as_str() {
            "$ref" => self.check(self.root.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value),
            "anyOf" => list(rule).iter().any(|option| self.check(option, value)),
            "allOf" => list(rule).iter().all(|option| self.check(option, value)),
            "enum" => list(rule).contains(value),
            "type" => list(rule).iter().any(|name| has_type(value, name.as_str().unwrap())),
            "minimum" => value.as_f64().is_none_or(|number| number >= rule.as_f64().unwrap()),
            "pattern" => value.as_str().is_none_or(|text| matches(rule.as_str().unwrap(), text)),
            "items" => value.as_array().into_iter().flatten().all(|item| self.check(rule, item)),
            "required" => !value.is_object() || list(rule).iter().all(|it| value.get(it.as_str().unwrap()).is_some()),
            "properties" => fields().all(|(key, field)| rule.get(key).is_none_or(|rule| self.check(rule, field))),
            "additionalProperties" => fields().all(|(key, field)| {
                let mut patterns = schema["patternProperties"].as_object().into_iter().flatten();
                schema["properties"].get(key).is_some()
                    || patterns.any(|(pattern, _)| matches(pattern, key))
                    || self.check(rule, field)
            }),
            "$schema" | "title" | "description" | "definitions" | "format" | "patternProperties" => true,
            other => panic!("the schema uses {other}"),
        })
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || name == "integer" && !number.is_f64(),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}

/// Every field, with the shorthands that `to_document` writes out put back.
fn every_field() -> Value {
    let mut document = read(fixture("every-field.yaml")).to_document();
    document["$schema"] = json!("settle.schema.json");
    document["vars"] = json!({"stage": {"join": ["in-", {"var": "region"}]}});
    document["roles"]["ci"] = json!({"trust": [
        "ec2.amazonaws.com",
        {"oidc": "arn:aws:iam::123456789012:oidc-provider/a.example.com", "subjects": ["a"], "audience": "b"},
    ]});
    document["roles"]["ci"]["movedFrom"] = json!(["build"]);
    let test = json!({"key": "aws:SourceVpc", "value": "vpc-1"});
    let statement = json!({"Effect": "Deny", "Action": "*", "Resource": "*", "Condition": {"StringEquals": [test]}});
    document["roles"]["ci"]["inlinePolicies"] = json!({"listed": {"Statement": [statement]}});
    document
}

/// A JSON pointer to each value.
pub fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.replace('/', "~1"), field)).collect(),
        _ => Vec::new(),
    };
    let below = |(key, child): (String, _)| pointers(child).into_iter().map(move |rest| format!("/{key}{rest}"));
    children.into_iter().flat_map(below).chain([String::new()]).collect()
}

fn changed(document: &Value, pointer: &str, change: impl FnOnce(&mut Value)) -> Value {
    let mut document = document.clone();
    change(document.pointer_mut(pointer).unwrap());
    document
}

#[test]
fn every_field_of_the_schema_is_described_documented_and_read() {
    let (schema, document) = (schema(), every_field());
    let page = std::fs::read_to_string(crate::repository().join("docs/spec.md")).unwrap();
    // A field that the reader accepted and then ignored would take this value too.
    let is_read = |pointer: &&String| {
        parse_value(&changed(&document, pointer, |it| *it = json!([[{"var": "none"}]])), &online()).is_err()
    };
    let all = pointers(&document);
    let ignored: Vec<_> = all.iter().filter(|pointer| !is_read(pointer)).collect();
    assert_eq!(ignored, ["/$schema"]);
    let used: BTreeSet<_> = all.iter().filter_map(|pointer| pointer.rsplit('/').next()).collect();
    for form in schema["definitions"].as_object().unwrap().values().chain([&schema]) {
        for (name, field) in form["properties"].as_object().into_iter().flatten() {
            assert!(field["description"].is_string(), "{name} has no description");
            // Only the command reads files, and `inputs.rs` tries that.
            assert!(name == "file" || used.contains(name.as_str()), "every-field.yaml lacks {name}");
            assert!(page.contains(&format!("`{name}`")) || page.contains(&format!("{{{name}:")), "docs lack {name}");
        }
    }
}

#[test]
fn the_schema_and_the_reader_agree_on_unknown_fields_and_on_wrong_shapes() {
    let (validator, document) = (Validator { root: schema() }, every_field());
    assert!(validator.accepts(&document) && parse_value(&document, &online()).is_ok());
    let mut refused = 0;
    for pointer in pointers(&document).iter().filter(|it| document.pointer(it).unwrap().is_object()) {
        let stranger = changed(&document, pointer, |it| it["a:stranger"] = json!([{"b": []}]));
        assert!(!validator.accepts(&stranger) && parse_value(&stranger, &online()).is_err(), "{pointer}");
        refused += 1;
    }
    assert!(refused > 50);
}

#[test]
fn what_the_reader_accepts_the_schema_accepts() {
    let (validator, document) = (Validator { root: schema() }, every_field());
    let mut accepted = 0;
    for pointer in pointers(&document) {
        let value = document.pointer(&pointer).unwrap();
        let mut spellings = match value {
            Value::Array(items) => items.first().cloned().into_iter().collect(),
            Value::Object(_) => vec![json!(value.to_string())],
            Value::String(_) => vec![json!([value]), json!({"join": [value]})],
            _ => vec![json!(value.to_string()), json!({"join": [value]})],
        };
        spellings.push(Value::Null);
        for spelling in spellings.into_iter().filter(|_| !matches!(pointer.as_str(), "" | "/$schema")) {
            let other = changed(&document, &pointer, |it| *it = spelling);
            if parse_value(&other, &online()).is_ok() {
                assert!(validator.accepts(&other), "{pointer} as {}", other.pointer(&pointer).unwrap());
                accepted += 1;
            }
        }
    }
    assert!(accepted > pointers(&document).len(), "only {accepted} spellings were compared");
}

#[test]
fn the_reader_takes_each_word_that_the_schema_offers() {
    let (schema, document) = (schema(), every_field());
    let mut lists = schema["definitions"].as_object().unwrap().iter().filter(|(_, form)| form["enum"].is_array());
    for (name, pointer) in [
        ("Effect", "/policies/read/document/Statement/0/Effect"),
        ("FindingCode", "/policies/read/ignore/0"),
        ("HttpTokens", "/instances/web/metadataOptions/httpTokens"),
        ("OnDrift", "/options/onDrift"),
        ("Retire", "/options/retire"),
        ("VolumeType", "/instances/web/rootVolume/type"),
        ("WaitFor", "/instances/web/waitFor"),
    ] {
        let (listed, form) = lists.next().unwrap();
        let words: Vec<_> = form["enum"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        let found = parse_value(&changed(&document, pointer, |it| *it = json!("?")), &online()).unwrap_err();
        assert_eq!(
            (listed.as_str(), &found[0].message),
            (name, &format!("expected one of {}; found \"?\"", words.join(", ")))
        );
    }
    assert_eq!(lists.next(), None);
}
