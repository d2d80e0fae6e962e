//! Escaping characters that could control the terminal.

use std::borrow::Cow;

use serde_json::Value;
use settle_spec::{escape_unprintable_in_json, is_unprintable};

pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let written = |character: char| {
        if is_unprintable(character) { character.escape_default().to_string() } else { character.to_string() }
    };
    text.chars().map(written).collect::<String>().into()
}

/// Pretty JSON.
pub fn json(value: &Value) -> String {
    escape_unprintable_in_json(&format!("{value:#}\n"))
}
