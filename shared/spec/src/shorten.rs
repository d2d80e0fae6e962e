//! Keeps users' text short enough for a message.

/// At most `length` characters, and dots where more followed.
pub fn shortened(text: &str, length: usize) -> String {
    text.char_indices().nth(length).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}
