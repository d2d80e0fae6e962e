//! Escaping characters that could control the terminal.

use std::borrow::Cow;

use serde_json::Value;
use settle_spec::is_unprintable;

pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unprintable, |character| character.escape_default().to_string())
}

/// JSON escapes only the first 32 control characters by itself.
pub fn json(value: &Value) -> String {
    let text = format!("{value:#}\n");
    escape(&text, |it| it != '\n' && is_unprintable(it), |it| format!("\\u{:04x}", u32::from(it))).into_owned()
}

fn escape(text: &str, needs_it: fn(char) -> bool, escaped: fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(needs_it) {
        return text.into();
    }
    text.chars().map(|it| if needs_it(it) { escaped(it) } else { it.to_string() }).collect::<String>().into()
}
