//! Generated lines within a file that is otherwise written by hand.

use anyhow::{Context, Result};
use textwrap::indent;

/// The lines between `begin` and `end`. They take the indentation of `begin`.
pub struct Block {
    begin: String,
    end: String,
    body: String,
}

impl Block {
    /// Lies between two marker comments.
    pub fn marked(name: &str, body: &str) -> Self {
        Self { begin: format!("# BEGIN codegen: {name}"), end: format!("# END codegen: {name}"), body: body.into() }
    }

    /// JSON has no comments, so the braces of the object under `key` serve as markers.
    pub fn json_object(key: &str, entries: &[String]) -> Self {
        Self { begin: format!(r#""{key}": {{"#), end: "}".into(), body: indent(&entries.join(",\n"), "  ") }
    }

    pub fn replace_in(&self, text: &str) -> Result<String> {
        let mut lines: Vec<&str> = text.lines().collect();
        let begin = position(&lines, 0, &self.begin)?;
        let end = position(&lines, begin, &self.end)?;
        let margin = lines[begin].trim_end().trim_end_matches(&self.begin);
        let body = indent(&self.body, margin);
        lines.splice(begin + 1..end, body.lines());
        Ok(lines.join("\n") + "\n")
    }
}

fn position(lines: &[&str], start: usize, marker: &str) -> Result<usize> {
    (start..lines.len())
        .find(|&index| lines[index].trim() == marker)
        .with_context(|| format!("the line `{marker}` is missing"))
}
