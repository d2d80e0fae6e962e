//! Policy documents: as a spec holds them, and as IAM takes and returns them.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    address::Address,
    arn::{service_of, wildcard_match},
    canonical::{self, one_or_many, text_of, texts},
};

/// A policy document that may still hold `{"arnOf": "roles.app"}`, alone or inside `{"join": [...]}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Document(pub Value);

impl Document {
    /// Everything that an `arnOf` names.
    pub fn references(&self) -> BTreeSet<Address> {
        references_in(&self.0)
    }

    /// Replaces each `arnOf` with what `arn_of` gives, and each `join` with its text.
    pub fn resolve(&self, arn_of: &dyn Fn(&Address) -> String) -> PolicyDocument {
        PolicyDocument(resolve(&self.0, arn_of))
    }

    /// The same, for one that holds a single text.
    pub fn resolve_text(&self, arn_of: &dyn Fn(&Address) -> String) -> String {
        text_of(&resolve(&self.0, arn_of))
    }
}

pub(crate) fn references_in(value: &Value) -> BTreeSet<Address> {
    match (arn_of_target(value), value) {
        (Some(address), _) => BTreeSet::from([address]),
        (_, Value::Array(items)) => items.iter().flat_map(references_in).collect(),
        (_, Value::Object(fields)) => fields.values().flat_map(references_in).collect(),
        _ => BTreeSet::new(),
    }
}

fn resolve(value: &Value, arn_of: &dyn Fn(&Address) -> String) -> Value {
    if let Some(address) = arn_of_target(value) {
        return arn_of(&address).into();
    }
    if let Some(Value::Array(parts)) = only_field(value, "join") {
        return parts.iter().map(|part| text_of(&resolve(part, arn_of))).collect::<String>().into();
    }
    match value {
        Value::Array(items) => items.iter().map(|item| resolve(item, arn_of)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), resolve(field, arn_of))).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => value.clone(),
    }
}

fn arn_of_target(value: &Value) -> Option<Address> {
    only_field(value, "arnOf")?.as_str()?.parse().ok()
}

fn only_field<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    value.as_object().filter(|fields| fields.len() == 1)?.get(name)
}

/// A finished document. `==` compares the JSON; [`Self::same_meaning`] compares what it grants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PolicyDocument(pub Value);

impl PolicyDocument {
    /// Reads plain JSON, or JSON percent-encoded as IAM returns it.
    pub fn from_aws(text: &str) -> Result<Self, String> {
        // Decoding plain JSON would damage a `%20` inside a resource name.
        let json = if text.trim_start().starts_with('{') {
            text.into()
        } else {
            percent_decode_str(text).decode_utf8().map_err(|error| format!("the policy is not UTF-8: {error}"))?
        };
        match serde_json::from_str(&json) {
            Ok(document @ Value::Object(_)) => Ok(Self(document)),
            Ok(_) => Err("the policy is not a JSON object".into()),
            Err(error) => Err(format!("the policy is not JSON: {error}")),
        }
    }

    /// Minified, in the characters that IAM accepts, and with `Version` first, where IAM's older parser wants it.
    pub fn to_wire(&self) -> String {
        let json = self.0.as_object().map_or_else(|| self.0.to_string(), with_version_first);
        let mut wire = String::with_capacity(json.len());
        for character in json.chars() {
            if character <= '\u{ff}' {
                wire.push(character);
            } else {
                wire.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
            }
        }
        wire
    }

    /// Characters that count against IAM's quotas: all of [`Self::to_wire`].
    pub fn size(&self) -> usize {
        self.to_wire().chars().count()
    }

    /// Equal but for order, repeats, one-element lists, an account id for its root ARN, the case of actions and
    /// condition keys, and `true` for `"true"`.
    pub fn same_meaning(&self, other: &Self) -> bool {
        canonical::header(&self.0) == canonical::header(&other.0)
            && self.canonical_statements() == other.canonical_statements()
    }

    /// As written, whether the document has one statement or a list.
    pub fn statements(&self) -> Vec<Value> {
        self.each_statement().cloned().collect()
    }

    /// The sorted normal form behind [`Self::same_meaning`].
    pub fn canonical_statements(&self) -> Vec<Value> {
        canonical::statements(self.each_statement())
    }

    /// Every `AWS` entry under `Principal`, as written.
    pub fn aws_principals(&self) -> Vec<String> {
        self.each_statement().flat_map(|statement| texts(&statement["Principal"]["AWS"])).collect()
    }

    /// Whether `service`, such as `ec2`, is allowed `sts:AssumeRole` and not denied it outright.
    pub fn trusts_service(&self, service: &str) -> bool {
        let names_service =
            |principal: &Value| texts(&principal["Service"]).any(|name| service_of(&name) == Some(service));
        let is_anyone = |principal: &Value| principal == "*" || texts(&principal["AWS"]).any(|name| name == "*");
        let assuming = || self.each_statement().filter(|statement| covers_action(statement, "sts:AssumeRole"));
        let allowed =
            assuming().any(|statement| statement["Effect"] == "Allow" && names_service(&statement["Principal"]));
        let denied = assuming().any(|statement| {
            statement["Effect"] == "Deny"
                && statement["Condition"].as_object().is_none_or(|tests| tests.is_empty())
                && match statement.get("NotPrincipal") {
                    Some(excepted) => !names_service(excepted) && !is_anyone(excepted),
                    None => names_service(&statement["Principal"]) || is_anyone(&statement["Principal"]),
                }
        });
        allowed && !denied
    }

    /// Whether some `Allow` covers the action, whatever its resources and conditions.
    pub fn allows_action(&self, action: &str) -> bool {
        self.each_statement().any(|statement| statement["Effect"] == "Allow" && covers_action(statement, action))
    }

    /// As [`Self::statements`], without a copy.
    pub fn each_statement(&self) -> impl Iterator<Item = &Value> {
        one_or_many(&self.0["Statement"]).iter()
    }
}

fn with_version_first(document: &Map<String, Value>) -> String {
    let mut fields: Vec<_> = document.iter().collect();
    fields.sort_by_key(|(key, _)| *key != "Version");
    let fields: Vec<_> = fields.into_iter().map(|(key, value)| format!("{}:{value}", json!(key))).collect();
    format!("{{{}}}", fields.join(","))
}

fn covers_action(statement: &Value, action: &str) -> bool {
    let action = action.to_ascii_lowercase();
    let lists = |patterns| texts(patterns).any(|pattern| wildcard_match(&pattern.to_ascii_lowercase(), &action));
    statement.get("NotAction").map_or_else(|| lists(&statement["Action"]), |excepted| !lists(excepted))
}
