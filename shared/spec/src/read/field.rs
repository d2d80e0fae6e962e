//! A place in the tree that knows its path and can report a problem there.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Reader;
use crate::{
    address::Address,
    path::Path,
    place::Span,
    problem::{Problems, quoted},
    sources::Sources,
    text::decode,
    tree::{Kind, MapEntry, Node, yaml},
};

const NEEDS_A_VALUE: &str = "this needs at least one value";

/// A problem that is not yet tied to a field.
pub(crate) struct Complaint {
    pub message: String,
    pub hint: String,
}

impl Complaint {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into() }
    }
}

#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub reader: &'a Reader<'a>,
    pub node: Node,
    pub path: Path,
    key_span: Option<Span>,
    /// Inside a document that came as a string, every problem points at that string.
    within_string: bool,
}

impl<'a> Field<'a> {
    pub fn root(reader: &'a Reader<'a>, node: Node) -> Self {
        Self { reader, node, path: Path::default(), key_span: None, within_string: false }
    }

    /// Points at a scalar itself, and at the key of anything larger. An empty hint is left out.
    pub fn report(&self, message: impl AsRef<str>, hint: impl AsRef<str>) {
        self.reader.problems.add(self.span(), &self.path, message.as_ref(), hint.as_ref());
    }

    pub fn report_key(&self, message: impl AsRef<str>, hint: impl AsRef<str>) {
        self.reader.problems.add(self.key_span.or(self.span()), &self.path, message.as_ref(), hint.as_ref());
    }

    /// Reports a problem and gives up on this value.
    pub fn refuse<T>(&self, message: impl AsRef<str>, hint: impl AsRef<str>) -> Option<T> {
        self.report(message, hint);
        None
    }

    /// Reports the complaint, if there is one.
    pub fn accept(&self, verdict: Result<(), Complaint>) -> Option<()> {
        match verdict {
            Ok(()) => Some(()),
            Err(complaint) => self.refuse(complaint.message, complaint.hint),
        }
    }

    pub fn expected<T>(&self, wanted: &str, hint: &str) -> Option<T> {
        let found = match &self.node.kind {
            Kind::Broken => return None,
            Kind::Bare(_) if self.node.is_null() => "nothing".into(),
            Kind::Bare(text) | Kind::Quoted(text) => quoted(text),
            Kind::List(_) => "a list".into(),
            Kind::Map(_) => "a map".into(),
        };
        self.refuse(format!("expected {wanted}, found {found}"), hint)
    }

    /// Remembers where this stands, for a finding that may come later.
    pub fn note_place(&self, path: impl FnOnce() -> String) {
        self.reader.notes.borrow_mut().spans.extend(self.span().map(|span| (path(), span)));
    }

    pub fn span(&self) -> Option<Span> {
        let is_visible = self.node.scalar().is_some() && !self.node.is_null();
        if is_visible && !self.within_string { self.node.span } else { self.key_span.or(self.node.span) }
    }

    /// Null, or the empty string that CloudFormation and templates leave in its place.
    pub fn is_blank(&self) -> bool {
        self.node.is_null() || self.node.scalar() == Some("")
    }

    /// Blank, but not null.
    pub fn is_empty_text(&self) -> bool {
        self.is_blank() && !self.node.is_null()
    }

    /// Whether this is `{var: ...}` or `{join: ...}`.
    pub fn is_computed(&self) -> bool {
        self.call("var").is_some() || self.call("join").is_some()
    }

    pub fn is_list(&self) -> bool {
        matches!(self.node.kind, Kind::List(_))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.node.kind, Kind::Map(_))
    }

    /// The entry under `key`, with no complaint if there is none.
    pub fn child(&self, key: &str) -> Option<Self> {
        self.node.entries().iter().find(|entry| &*entry.key == key).map(|entry| self.entry(entry))
    }

    /// Called on the root: the first of `names` that the entry at `address` has, or else that entry.
    pub fn locate(&self, address: &Address, names: &[&str]) -> Self {
        let entry = self.child(address.section.as_str()).and_then(|section| section.child(&address.key));
        let entry = entry.unwrap_or_else(|| self.clone());
        names.iter().find_map(|name| entry.child(name)).unwrap_or(entry)
    }

    /// The argument, if this is a call of `function` such as `{var: stage}`: a map with that one key.
    pub fn call(&self, function: &str) -> Option<Self> {
        if self.node.entries().len() == 1 { self.child(function) } else { None }
    }

    /// As [`Self::items`], but a variable that is a list stays one item.
    pub fn items_as_written(&self) -> Vec<Self> {
        let item = |(index, node): (usize, &Node)| self.inner(node, self.path.index(index), None);
        if let Kind::List(items) = &self.node.kind {
            return items.iter().enumerate().map(item).collect();
        }
        if self.is_blank() { Vec::new() } else { vec![self.clone()] }
    }

    /// Reads every item, so that each mistake is reported, and succeeds if all do.
    pub fn each<T>(&self, read: impl Fn(&Self) -> Option<T>) -> Option<Vec<T>> {
        all_of(self.items().iter().map(read))
    }

    /// As [`Self::each`] for the parts of a `join`. A list has no place among them, since nothing would part its items.
    pub fn each_part<T>(&self, read: impl Fn(&Self) -> Option<T>) -> Option<Vec<T>> {
        let parts = self.items_as_written();
        if parts.is_empty() { self.refuse(NEEDS_A_VALUE, "") } else { all_of(parts.iter().map(read)) }
    }

    /// The valid items, without repeats.
    pub fn set<T: Ord + Clone>(&self, read: impl Fn(&Self) -> Option<T>) -> Vec<T> {
        let mut seen = BTreeSet::new();
        let mut distinct = Vec::new();
        for item in self.items().iter().filter_map(read) {
            if seen.insert(item.clone()) {
                distinct.push(item);
            }
        }
        distinct
    }

    pub fn not_empty(&self) -> Option<&Self> {
        if self.items().is_empty() { self.refuse(NEEDS_A_VALUE, "") } else { Some(self) }
    }

    /// A map whose keys the user chooses.
    pub fn entries(&self) -> Vec<(String, Self)> {
        if !self.is_map() && !self.items().is_empty() {
            self.expected::<()>("a map", "write `KEY: VALUE` lines, with no dash in front and a space after the colon");
        }
        self.node.entries().iter().map(|entry| (entry.key.to_string(), self.entry(entry))).collect()
    }

    /// Reads every entry's value, given its key, and succeeds if all do.
    pub fn each_entry(&self, read: impl Fn(&str, &Self) -> Option<Value>) -> Option<Value> {
        all_of(self.entries().iter().map(|(key, field)| Some((key.clone(), read(key, field)?))))
    }

    /// Reads the JSON or YAML in `text`, which this field holds, as though it were written in place.
    pub fn embedded(&self, text: &str) -> Option<Self> {
        if self.reader.budget.is_spent() {
            return None;
        }
        let inner_problems = Problems::default();
        let text = match decode(text.as_bytes()) {
            Ok(text) => text,
            Err(problem) => return self.refuse(problem.message, ""),
        };
        let tree = yaml::from_text(&text, 0, self.reader.budget, &inner_problems);
        if let Err(fatal) = &tree {
            fatal.report(&inner_problems);
        }
        for problem in inner_problems.into_list(&Sources::new(&text)) {
            let place = problem.place.map(|at| format!("at line {}, column {} of this string: ", at.line, at.column));
            self.report(place.unwrap_or_default() + &problem.message, problem.hint.unwrap_or_default());
        }
        let node = Node { span: self.span(), ..tree.ok()? };
        Some(Self { node, key_span: self.span(), within_string: true, ..self.clone() })
    }

    /// The node, which stands elsewhere, as though it were written in place of this.
    pub fn replaced_by(&self, node: Node) -> Self {
        Self { node, path: self.path.clone(), key_span: None, within_string: false, reader: self.reader }
    }

    fn entry(&self, entry: &MapEntry) -> Self {
        self.inner(&entry.value, self.path.key(entry.key.clone()), entry.key_span)
    }

    fn inner(&self, node: &Node, path: Path, key_span: Option<Span>) -> Self {
        if self.within_string {
            return Self { node: Node { span: self.node.span, ..node.clone() }, path, ..*self };
        }
        Self { node: node.clone(), path, key_span, ..*self }
    }
}

/// Like `collect`, but it reads on after a failure, so that every mistake is reported.
pub(crate) fn all_of<T, All: FromIterator<T>>(results: impl Iterator<Item = Option<T>>) -> Option<All> {
    let results: Vec<_> = results.collect();
    results.into_iter().collect()
}
