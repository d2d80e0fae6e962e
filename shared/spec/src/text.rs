//! From the bytes of a file, however it was saved, to text.

use encoding_rs::{DecoderResult, UTF_8, UTF_16BE, UTF_16LE};

use crate::{limits::MAX_SPEC_BYTES, place::place_at, problem::Problem};

/// Reads UTF-8 or UTF-16, drops a byte-order mark and ends every line with `\n`. Problems point into this text.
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
    // The YAML parser would take a NUL for the end of the file, and silently drop the rest.
    if let Some(offset) = text.find('\0') {
        return refuse(offset, "the spec holds a NUL character, so it is not UTF-8 or UTF-16 text".into());
    }
    if outcome != DecoderResult::InputEmpty {
        let encoding = decoder.encoding().name();
        return refuse(text.len(), format!("this is not valid {encoding}; the file has another encoding"));
    }
    Ok(text)
}
