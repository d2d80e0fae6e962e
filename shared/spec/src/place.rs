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

/// As the YAML parser counts: lines from 1, and characters in a line from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span {
    pub start: Position,
    pub end: Position,
}

impl Span {
    /// A span of several lines is cut at the end of the first.
    pub fn place(self, text: &str) -> Place {
        let lines_before = text.split_inclusive('\n').take(self.start.line.saturating_sub(1));
        let line_start: usize = lines_before.map(str::len).sum();
        let line = text[line_start..].lines().next().unwrap_or_default();
        let byte_of = |column| line.char_indices().nth(column).map_or(line.len(), |(offset, _)| offset);
        let start = byte_of(self.start.column);
        let is_one_line = self.end.line == self.start.line;
        let end = if is_one_line { byte_of(self.end.column.max(self.start.column + 1)) } else { line.len() };
        place_at(text, line_start + start, end - start)
    }
}

pub(crate) fn place_at(text: &str, offset: usize, length: usize) -> Place {
    let before = &text[..offset];
    let line = before.rsplit('\n').next().unwrap_or_default();
    Place { line: before.matches('\n').count() + 1, column: line.chars().count() + 1, offset, length }
}
