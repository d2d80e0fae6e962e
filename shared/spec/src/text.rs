//! From the bytes of a file, however it was saved, to text; and from a position in that text to a [`Place`].

use crate::{Place, Problem, limits::MAX_SPEC_BYTES};

/// Reads UTF-8 or UTF-16, drops a byte-order mark and ends every line with `\n`. A [`Place`] refers to this text.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MAX_SPEC_BYTES {
        let message = format!("the spec is larger than the limit of {MAX_SPEC_BYTES} bytes (2 MiB)");
        return Err(Problem::whole(message, "split it into several deployments"));
    }
    let (encoding, (text, is_whole)) = match bytes {
        // A spec starts with a mark or an ASCII character, and half of the latter is zero in UTF-16.
        [0xFF, 0xFE, ..] | [1..=255, 0, ..] => ("UTF-16LE", valid_utf16(bytes, u16::from_le_bytes)),
        [0xFE, 0xFF, ..] | [0, 1..=255, ..] => ("UTF-16BE", valid_utf16(bytes, u16::from_be_bytes)),
        _ => ("UTF-8", valid_utf8(bytes)),
    };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let refuse = |offset, message: String| {
        Err(Problem { place: Some(place_at(&text, offset, 0)), ..Problem::whole(message, "save the file as UTF-8") })
    };
    // The YAML parser would take a NUL for the end of the file, and drop the rest in silence.
    if let Some(offset) = text.find('\0') {
        return refuse(offset, "the spec holds a NUL character, so it is not UTF-8 or UTF-16 text".into());
    }
    if !is_whole {
        return refuse(text.len(), format!("this is not valid {encoding}; the file has another encoding"));
    }
    Ok(text)
}

/// The text up to the first invalid byte, and whether that is all of it.
fn valid_utf8(bytes: &[u8]) -> (String, bool) {
    let text = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    (text.into(), text.len() == bytes.len())
}

fn valid_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> (String, bool) {
    let units = bytes.as_chunks().0.iter().map(|&pair| unit(pair));
    let text: String = char::decode_utf16(units).map_while(Result::ok).collect();
    let is_whole = text.encode_utf16().count() * 2 == bytes.len();
    (text, is_whole)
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

fn place_at(text: &str, offset: usize, length: usize) -> Place {
    let before = &text[..offset];
    let line = before.rsplit('\n').next().unwrap_or_default();
    Place { line: before.matches('\n').count() + 1, column: line.chars().count() + 1, offset, length }
}
