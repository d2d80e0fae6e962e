//! How problems are gathered, and how they read.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fmt::{self, Write},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use serde::{Deserialize, Serialize};

use crate::{
    address::Address,
    limits::MAX_PROBLEMS,
    path::Path,
    place::{Place, Span},
    shorten::shortened,
    sources::Sources,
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
    /// The included file that `place` is in, as the spec names it. `None` is the spec itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl Problem {
    pub fn at(address: &Address, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { path: address.to_string(), message: message.into(), hint: Some(hint.into()), place: None, file: None }
    }

    /// Such as `2 problems`. The entry that ends a cut list stands for the rest, and is not counted as one.
    pub fn tally(problems: &[Self]) -> String {
        match problems.len() {
            1 => "1 problem".into(),
            count if count > MAX_PROBLEMS => format!("over {MAX_PROBLEMS} problems"),
            count => format!("{count} problems"),
        }
    }

    /// Stands for those that a list has no room for.
    pub(crate) fn and_more(count: usize) -> Self {
        Self::whole(format!("and {count} more"), "mend the ones above first")
    }

    /// A problem of the whole document.
    pub(crate) fn whole(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { path: String::new(), message: message.into(), hint: Some(hint.into()), place: None, file: None }
    }
}

/// All that is wrong with one spec.
#[derive(Default)]
pub(crate) struct Problems(RefCell<Found>);

#[derive(Default)]
struct Found {
    /// Repeats included.
    count: usize,
    /// A hash of each distinct problem.
    distinct: BTreeSet<u64>,
    /// The first of them, by their place and then by when they were found.
    first: BTreeMap<(Option<Span>, usize), Problem>,
}

impl Problems {
    pub fn add(&self, span: Option<Span>, path: &Path, message: &str, hint: &str) {
        let found = &mut *self.0.borrow_mut();
        found.count += 1;
        // A mistake under an anchor is found again at each alias, with the same span and another path.
        let identity = (span, span.is_none().then(|| path.to_string()), message);
        let is_new = found.distinct.insert(BuildHasherDefault::<DefaultHasher>::default().hash_one(identity));
        let position = (span, found.count);
        if !is_new || (found.first.len() == MAX_PROBLEMS && found.first.keys().next_back() < Some(&position)) {
            return;
        }
        let printable = |text: &str| Printable(text).to_string();
        let hint = (!hint.is_empty()).then(|| printable(hint));
        found.first.insert(
            position,
            Problem { path: printable(&path.to_string()), message: printable(message), hint, place: None, file: None },
        );
        if found.first.len() > MAX_PROBLEMS {
            found.first.pop_last();
        }
    }

    pub fn count(&self) -> usize {
        self.0.borrow().count
    }

    /// In the order of `sources`, which the spans refer to.
    pub fn into_list(self, sources: &Sources) -> Vec<Problem> {
        let Found { distinct, first, .. } = self.0.into_inner();
        let more = (distinct.len() > MAX_PROBLEMS).then(|| Problem::and_more(distinct.len() - MAX_PROBLEMS));
        let places = sources.places_of(first.keys().filter_map(|(span, _)| *span));
        let placed = |((span, _), problem): ((Option<Span>, _), _)| Problem {
            place: span.map(|span| places[&span]),
            file: sources.file_of(span),
            ..problem
        };
        first.into_iter().map(placed).chain(more).collect()
    }
}

/// The user's text for a message: in quotes, and shortened.
pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", shortened(text, 160))
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{}, ", Printable(file))?;
        }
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

/// The same JSON, safe to show on a terminal. `serde_json` alone escapes only the first 32 control characters.
pub fn escape_unprintable_in_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if character != '\n' && is_unprintable(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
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
