//! Escaping characters that could control the terminal.

use std::borrow::Cow;

use serde_json::Value;
use settle_spec::is_unprintable;

pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unprintable, |character| character.escape_default().to_string())
}

/// Pretty JSON. `serde_json` alone escapes only the first 32 control characters.
pub fn json(value: &Value) -> String {
    let needs_escape = |character| character != '\n' && is_unprintable(character);
    escape(&format!("{value:#}\n"), needs_escape, |character| format!("\\u{:04x}", u32::from(character))).into_owned()
}

fn escape(text: &str, needs_escape: fn(char) -> bool, escaped: fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let written = |character| if needs_escape(character) { escaped(character) } else { character.to_string() };
    text.chars().map(written).collect::<String>().into()
}
