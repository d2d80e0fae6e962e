//! JSON: values that a door has parsed already, and the little that JSON text allows and YAML does not.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Budget, Fatal, Kind, MapEntry, Node};

pub(crate) fn from_value(value: &Value, budget: &Budget) -> Result<Node, Fatal> {
    convert(value, 0, budget)
}

fn convert(value: &Value, depth: usize, budget: &Budget) -> Result<Node, Fatal> {
    budget.spend(depth, value.as_str().map_or(0, str::len), None)?;
    let entry = |(key, value): (&String, &Value)| {
        budget.spend(depth + 1, key.len(), None)?;
        Ok(MapEntry { key: key.as_str().into(), key_span: None, value: convert(value, depth + 1, budget)? })
    };
    let kind = match value {
        Value::String(text) => Kind::Quoted(text.as_str().into()),
        Value::Array(items) => {
            Kind::List(items.iter().map(|item| convert(item, depth + 1, budget)).collect::<Result<_, _>>()?)
        }
        Value::Object(fields) => Kind::Map(fields.iter().map(entry).collect::<Result<_, _>>()?),
        Value::Null | Value::Bool(_) | Value::Number(_) => Kind::Bare(value.to_string().into()),
    };
    Ok(Node { kind, span: None })
}

/// Rewrites the tabs and surrogate pairs of valid JSON, which the YAML parser refuses. Other text is left alone.
pub(super) fn as_yaml(text: &str) -> Cow<'_, str> {
    if serde_json::from_str::<IgnoredAny>(text).is_err() {
        return text.into();
    }
    let mut yaml = String::with_capacity(text.len());
    // A rewritten pair is shorter. Spaces after its string make up for that, so that later columns stay the same.
    let mut padding = 0;
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        let mut taken = next.len_utf8();
        match (next, surrogate_pair(rest)) {
            (_, Some(character)) => {
                let escape = format!("\\U{:08x}", u32::from(character));
                taken = r"\ud83d\ude00".len();
                padding += taken - escape.len();
                yaml.push_str(&escape);
            }
            ('\\', _) => {
                taken = 2;
                yaml.push_str(&rest[..taken]);
            }
            ('"', _) => {
                yaml.push('"');
                yaml.push_str(&" ".repeat(padding));
                padding = 0;
            }
            ('\t', _) => yaml.push(' '),
            _ => yaml.push(next),
        }
        rest = &rest[taken..];
    }
    yaml.into()
}

/// The character that `text` starts with, if it is written as two `\u` escapes.
fn surrogate_pair(text: &str) -> Option<char> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    char::decode_utf16([unit(0)?, unit(6)?]).next()?.ok().filter(|character| character.len_utf16() == 2)
}
