//! Positions in a spec's text.

use std::collections::{BTreeMap, BTreeSet};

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
    /// 0 is the spec itself, and the files that it includes count from 1.
    pub file: usize,
    pub start: Position,
    pub end: Position,
}

/// The place of each span, in one pass over the text. A span of several lines is cut at the end of the first.
pub(crate) fn places_of(spans: impl Iterator<Item = Span>, text: &str) -> BTreeMap<Span, Place> {
    // The bytes that so many characters take, up to the end of the line.
    let width = |from: usize, characters: usize| -> usize {
        text[from..].chars().take(characters).take_while(|&c| c != '\n').map(char::len_utf8).sum()
    };
    let (mut at, mut offset) = (Position { line: 1, column: 0 }, 0);
    let mut places = BTreeMap::new();
    for span in BTreeSet::from_iter(spans) {
        while at.line < span.start.line {
            let Some(newline) = text[offset..].find('\n') else { break };
            (at, offset) = (Position { line: at.line + 1, column: 0 }, offset + newline + 1);
        }
        let skipped = if at.line < span.start.line { usize::MAX } else { span.start.column.saturating_sub(at.column) };
        let start = offset + width(offset, skipped);
        at.column += text[offset..start].chars().count();
        offset = start;
        let is_one_line = span.end.line == span.start.line;
        let characters =
            if is_one_line { span.end.column.saturating_sub(span.start.column).max(1) } else { usize::MAX };
        places.insert(span, Place { line: at.line, column: at.column + 1, offset, length: width(offset, characters) });
    }
    places
}

pub(crate) fn place_at(text: &str, offset: usize, length: usize) -> Place {
    let before = &text[..offset];
    let line = before.rsplit('\n').next().unwrap_or_default();
    Place { line: before.matches('\n').count() + 1, column: line.chars().count() + 1, offset, length }
}
