//! A place in the tree that knows its path and can report a problem there.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::Reader;
use crate::{
    place::Span,
    problem::{Problems, path_to, quoted},
    text::decode,
    tree::{Entry, Kind, Node, yaml},
};

/// A message and a hint.
pub(crate) type Complaint = (String, String);

#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub reader: &'a Reader<'a>,
    pub node: Node,
    pub path: String,
    key_span: Option<Span>,
    /// Inside a document that came as a string, every problem points at that string.
    within_string: bool,
}

impl<'a> Field<'a> {
    pub fn root(reader: &'a Reader<'a>, node: Node) -> Self {
        Self { reader, node, path: String::new(), key_span: None, within_string: false }
    }

    /// Points at a scalar itself, and at the key of anything larger. An empty hint is none.
    pub fn report(&self, message: impl AsRef<str>, hint: impl AsRef<str>) {
        self.reader.problems.add(self.span(), &self.path, message.as_ref(), hint.as_ref());
    }

    pub fn report_key(&self, message: impl AsRef<str>, hint: impl AsRef<str>) {
        self.reader.problems.add(self.key_span.or(self.span()), &self.path, message.as_ref(), hint.as_ref());
    }

    pub fn refuse<T>(&self, message: impl AsRef<str>, hint: impl AsRef<str>) -> Option<T> {
        self.report(message, hint);
        None
    }

    pub fn accept<T>(&self, verdict: Result<T, Complaint>) -> Option<T> {
        verdict.map_err(|(message, hint)| self.report(message, hint)).ok()
    }

    pub fn expected<T>(&self, wanted: &str, hint: &str) -> Option<T> {
        let found = match &self.node.kind {
            Kind::Broken => return None,
            _ if self.node.is_null() => "nothing".into(),
            Kind::Bare(text) | Kind::Quoted(text) => quoted(text),
            Kind::List(_) => "a list".into(),
            Kind::Map(_) => "a map".into(),
        };
        self.refuse(format!("expected {wanted}, found {found}"), hint)
    }

    pub fn span(&self) -> Option<Span> {
        let is_visible = self.node.scalar().is_some() && !self.node.is_null();
        if is_visible && !self.within_string { self.node.span } else { self.key_span.or(self.node.span) }
    }

    /// Null, or the empty string that CloudFormation and templates leave in its place.
    pub fn is_blank(&self) -> bool {
        self.node.is_null() || self.node.scalar() == Some("")
    }

    pub fn is_map(&self) -> bool {
        matches!(self.node.kind, Kind::Map(_))
    }

    /// The entry under `key`, with no complaint if there is none.
    pub fn child(&self, key: &str) -> Option<Self> {
        self.node.entries().iter().find(|entry| &*entry.key == key).map(|entry| self.entry(entry))
    }

    /// The value in a map of this one key, as in `{var: stage}`.
    pub fn call(&self, key: &str) -> Option<Self> {
        (self.node.entries().len() == 1).then(|| self.child(key))?
    }

    /// A list's items. One value stands for a list of one, and nothing for an empty list.
    pub fn items(&self) -> Vec<Self> {
        let item = |(index, node): (usize, &Node)| self.inner(node, format!("{}[{index}]", self.path), None);
        match &self.node.kind {
            Kind::List(items) => items.iter().enumerate().map(item).collect(),
            _ if self.is_blank() => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    /// Reads every item, so that each mistake is reported, and succeeds if all do.
    pub fn each<T>(&self, read: impl Fn(&Self) -> Option<T>) -> Option<Vec<T>> {
        let results: Vec<_> = self.items().iter().map(read).collect();
        results.into_iter().collect()
    }

    /// The sound items, without repeats.
    pub fn set<T: Ord + Clone>(&self, read: impl Fn(&Self) -> Option<T>) -> Vec<T> {
        let mut seen = BTreeSet::new();
        self.items().iter().filter_map(read).filter(|item| seen.insert(item.clone())).collect()
    }

    pub fn not_empty(self) -> Option<Self> {
        if self.items().is_empty() { self.refuse("this needs at least one value", "") } else { Some(self) }
    }

    /// A map whose keys the user chooses.
    pub fn entries(&self) -> Vec<(String, Self)> {
        if !self.is_map() && !self.items().is_empty() {
            self.expected::<()>("a map", "write `KEY: VALUE` lines, with no dash in front and a space after the colon");
        }
        self.node.entries().iter().map(|entry| (entry.key.to_string(), self.entry(entry))).collect()
    }

    /// Reads the JSON or YAML in `text`, which this field holds, as though it were written in place.
    pub fn embedded(&self, text: &str) -> Option<Self> {
        if self.reader.budget.is_spent() {
            return None;
        }
        let inner_problems = Problems::default();
        let text = self.accept(decode(text.as_bytes()).map_err(|problem| (problem.message, String::new())))?;
        let outcome = yaml::from_text(&text, "", self.reader.budget, &inner_problems);
        let node = outcome.map_err(|fatal| inner_problems.add(fatal.span, "", &fatal.message, fatal.hint)).ok();
        for problem in inner_problems.into_list(&text) {
            let place = problem.place.map(|at| format!("at line {}, column {} of this string: ", at.line, at.column));
            self.report(place.unwrap_or_default() + &problem.message, problem.hint.unwrap_or_default());
        }
        let node = Node { span: self.span(), ..node? };
        Some(Self { node, key_span: self.span(), within_string: true, ..self.clone() })
    }

    fn entry(&self, entry: &Entry) -> Self {
        self.inner(&entry.value, path_to(&self.path, &entry.key), entry.key_span)
    }

    fn inner(&self, node: &Node, path: String, key_span: Option<Span>) -> Self {
        if self.within_string {
            return Self { node: Node { span: self.node.span, ..node.clone() }, path, ..*self };
        }
        Self { node: node.clone(), path, key_span, ..*self }
    }
}

/// Reads every entry, so that each mistake is reported, and succeeds if all do.
pub(crate) fn all_of(entries: impl Iterator<Item = Option<(String, Value)>>) -> Option<Value> {
    let entries: Vec<_> = entries.collect();
    entries.into_iter().collect::<Option<Map<_, _>>>().map(Value::Object)
}
