//! From the bytes of a file, however it was saved, to text; and from a position in that text to a [`Place`].

use encoding_rs::{DecoderResult, UTF_8, UTF_16BE, UTF_16LE};

use crate::{Place, Problem, limits::MAX_SPEC_BYTES};

/// Reads UTF-8 or UTF-16, drops a byte-order mark and ends every line with `\n`. A [`Place`] refers to this text.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MAX_SPEC_BYTES {
        let message = format!("the spec is larger than the limit of {MAX_SPEC_BYTES} bytes (2 MiB)");
        return Err(Problem::whole(message, "split it into several deployments"));
    }
    // A byte-order mark overrides this guess. A spec starts with an ASCII character, half of which is zero in UTF-16.
    let guess = match bytes {
        [1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, ..] => UTF_16BE,
        _ => UTF_8,
    };
    // The decoder stops at the first invalid byte, which gives the error its place. It never grows the string.
    let mut decoder = guess.new_decoder();
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
    let (outcome, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let refuse = |offset, message: String| {
        Err(Problem { place: Some(place_at(&text, offset, 0)), ..Problem::whole(message, "save the file as UTF-8") })
    };
    // The YAML parser would take a NUL for the end of the file, and drop the rest in silence.
    if let Some(offset) = text.find('\0') {
        return refuse(offset, "the spec holds a NUL character, so it is not UTF-8 or UTF-16 text".into());
    }
    if outcome != DecoderResult::InputEmpty {
        let encoding = decoder.encoding().name();
        return refuse(text.len(), format!("this is not valid {encoding}; the file has another encoding"));
    }
    Ok(text)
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
