//! Positions in a spec's text.

use serde::{Deserialize, Serialize};

/// Line and column count from 1; `offset` and `length` are bytes of the decoded text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub line: usize,
    pub column: usize,
    pub offset: usize,
    pub length: usize,
}

/// A line from 1 and a character in it from 0, as the YAML parser counts.
pub(crate) type Position = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub start: Position,
    pub end: Position,
}

impl Span {
    /// Cut at the end of its first line.
    pub fn place(self, text: &str) -> Place {
        let line_start: usize = text.split_inclusive('\n').take(self.start.0.saturating_sub(1)).map(str::len).sum();
        let line = text[line_start..].lines().next().unwrap_or_default();
        let byte_of = |column| line.char_indices().nth(column).map_or(line.len(), |(offset, _)| offset);
        let start = byte_of(self.start.1);
        let end = if self.end.0 == self.start.0 { byte_of(self.end.1.max(self.start.1 + 1)) } else { line.len() };
        place_at(text, line_start + start, end - start)
    }
}

pub(crate) fn place_at(text: &str, offset: usize, length: usize) -> Place {
    let before = &text[..offset];
    let line = before.rsplit('\n').next().unwrap_or_default();
    Place { line: before.matches('\n').count() + 1, column: line.chars().count() + 1, offset, length }
}
