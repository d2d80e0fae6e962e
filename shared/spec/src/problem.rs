//! How problems are gathered, and how they read.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    fmt::{self, Write},
};

use serde::{Deserialize, Serialize};

use crate::{
    address::Address,
    limits::MAX_PROBLEMS,
    place::{Place, Span},
};

/// Something wrong with a spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    /// Such as `roles.app.policies[2]`; empty for the whole document.
    pub path: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
}

impl Problem {
    pub fn at(address: &Address, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { path: address.to_string(), message: message.into(), hint: Some(hint.into()), place: None }
    }

    /// Such as `2 problems`. The entry that ends a cut list stands for the rest, and is not counted as one.
    pub fn tally(problems: &[Self]) -> String {
        match problems.len() {
            1 => "1 problem".into(),
            count if count > MAX_PROBLEMS => format!("over {MAX_PROBLEMS} problems"),
            count => format!("{count} problems"),
        }
    }

    /// A problem of the whole document.
    pub(crate) fn whole(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { path: String::new(), message: message.into(), hint: Some(hint.into()), place: None }
    }
}

/// All that is wrong with one spec.
#[derive(Default)]
pub(crate) struct Problems(RefCell<Vec<(Option<Span>, Problem)>>);

impl Problems {
    pub fn add(&self, span: Option<Span>, path: &str, message: &str, hint: &str) {
        let printable = |text| Printable(text).to_string();
        let hint = (!hint.is_empty()).then(|| printable(hint));
        let problem = Problem { path: printable(path), message: printable(message), hint, place: None };
        self.0.borrow_mut().push((span, problem));
    }

    pub fn count(&self) -> usize {
        self.0.borrow().len()
    }

    /// In the order of `text`, which the spans refer to.
    pub fn into_list(self, text: &str) -> Vec<Problem> {
        let mut found = self.0.into_inner();
        found.sort_by_key(|(span, _)| *span);
        let mut seen = BTreeSet::new();
        let mut list = Vec::new();
        for (span, problem) in found {
            // A mistake under an anchor is found again at each alias, with the same span and another path.
            let path = span.is_none().then(|| problem.path.clone());
            let is_new = seen.insert((span, path, problem.message.clone()));
            if is_new && list.len() < MAX_PROBLEMS {
                list.push(Problem { place: span.map(|span| span.place(text)), ..problem });
            }
        }
        if seen.len() > MAX_PROBLEMS {
            list.push(Problem::whole(format!("and {} more", seen.len() - MAX_PROBLEMS), "mend the ones above first"));
        }
        list
    }
}

/// The user's text for a message: in quotes, and shortened.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", shortened(text, 160))
}

pub(crate) fn path_to(parent: &str, key: &str) -> String {
    let dot = if parent.is_empty() { "" } else { "." };
    format!("{parent}{dot}{}", shortened(key, 64))
}

/// At most `length` characters, and dots where more followed.
pub fn shortened(text: &str, length: usize) -> String {
    text.char_indices().nth(length).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.place {
            write!(f, "line {}, column {}: ", place.line, place.column)?;
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", Printable(&self.path))?;
        }
        write!(f, "{}", Printable(&self.message))?;
        if let Some(hint) = &self.hint {
            write!(f, " ({})", Printable(hint))?;
        }
        Ok(())
    }
}

impl std::error::Error for Problem {}

/// Whether a character could control a terminal, or hide or reorder text in one.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
        )
}

/// Text with its unprintable characters written as escapes.
struct Printable<'a>(&'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in self.0.chars() {
            // A no-break space is escaped too, because it looks like the plain space that was meant.
            if is_unprintable(character) || matches!(character, '\u{a0}' | '\u{202f}') {
                write!(f, "{}", character.escape_default())?;
            } else {
                f.write_char(character)?;
            }
        }
        Ok(())
    }
}
