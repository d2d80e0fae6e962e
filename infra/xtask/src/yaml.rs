//! Reads YAML as JSON, for the tests that hold the files in `infra/` against the code.

use anyhow::{Context, Result, bail, ensure};
use saphyr_parser::{Event, Parser, ScalarStyle, Tag};
use serde_json::{Map, Value, json};

/// A tag is kept as an object with one key: `!Ref Table` reads as `{"!Ref": "Table"}`.
pub fn parse(text: &str) -> Result<Value> {
    let mut events = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, _position) = event?;
        events.push(event);
    }
    next_value(&mut events.into_iter())?.context("the file holds no document")
}

/// `None` at the end of the enclosing list or mapping.
fn next_value<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> Result<Option<Value>> {
    let value = match events.next() {
        Some(Event::Scalar(text, style, _, tag)) => tagged(tag.as_deref(), scalar(&text, style)),
        Some(Event::SequenceStart(_, tag)) => tagged(tag.as_deref(), list(events)?),
        Some(Event::MappingStart(_, tag)) => tagged(tag.as_deref(), mapping(events)?),
        Some(Event::Alias(_)) => bail!("CloudFormation does not support aliases"),
        Some(Event::SequenceEnd | Event::MappingEnd) | None => return Ok(None),
        Some(_) => return next_value(events),
    };
    Ok(Some(value))
}

fn scalar(text: &str, style: ScalarStyle) -> Value {
    match serde_json::from_str(text) {
        Ok(number_or_keyword) if style == ScalarStyle::Plain => number_or_keyword,
        _ => text.into(),
    }
}

fn list<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> Result<Value> {
    let mut items = Vec::new();
    while let Some(item) = next_value(events)? {
        items.push(item);
    }
    Ok(items.into())
}

fn mapping<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> Result<Value> {
    let mut fields = Map::new();
    while let Some(key) = next_value(events)? {
        let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
        ensure!(!fields.contains_key(&key), "the key {key} is given twice");
        let value = next_value(events)?.with_context(|| format!("the key {key} has no value"))?;
        fields.insert(key, value);
    }
    Ok(fields.into())
}

fn tagged(tag: Option<&Tag>, value: Value) -> Value {
    match tag {
        Some(tag) => json!({format!("!{}", tag.suffix): value}),
        None => value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_and_types_are_kept_and_layout_is_not() {
        let expected = json!({"a": {"!If": ["B", {"!Ref": "C"}, "1"]}, "d": 1});
        assert_eq!(parse("a: !If [B, !Ref C, '1']\nd: 1").unwrap(), expected);
        assert_eq!(parse("d: 1 # first\na: !If\n  - B\n  - !Ref \"C\"\n  - \"1\"").unwrap(), expected);
    }

    #[test]
    fn a_repeated_key_is_refused() {
        assert_eq!(parse("a: 1\na: 2").unwrap_err().to_string(), "the key a is given twice");
    }
}
