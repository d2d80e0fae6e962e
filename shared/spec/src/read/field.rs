//! A place in the tree that knows its path and can report a problem there.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;

use super::{Reader, advice};
use crate::{
    form,
    problem::{Problems, path_to, quoted},
    text::Span,
    tree::{self, Entry, Kind, Node},
};

/// A message and a hint.
pub(super) type Complaint = (String, String);

#[derive(Clone)]
pub(super) struct Field<'a> {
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

    /// A map with the fields of `T`. Any other is reported.
    pub fn object<T: JsonSchema>(&self) -> Option<Object<'a>> {
        let known = form::fields_of::<T>();
        if !self.is_map() && !self.items().is_empty() {
            return self.expected("a map", &format!("its fields are {}", known.join(", ")));
        }
        let mut object = Object { field: self.clone(), present: BTreeMap::new(), misspelt: BTreeSet::new() };
        for (key, field) in self.entries() {
            if known.contains(&key.as_str()) {
                object.present.insert(key, field);
            } else if !(self.path.is_empty() && key.starts_with("x-")) {
                object.misspelt.extend(advice::unknown_field(&T::schema_name(), &key, &field, &known));
            }
        }
        Some(object)
    }

    /// Reads the JSON or YAML in `text`, which this field holds, as though it were written in place.
    pub fn embedded(&self, text: &str) -> Option<Self> {
        if self.reader.budget.is_spent() {
            return None;
        }
        let inner_problems = Problems::default();
        let text = self.accept(crate::decode(text.as_bytes()).map_err(|problem| (problem.message, String::new())))?;
        let outcome = tree::from_text(&text, "", self.reader.budget, &inner_problems);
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

/// A map with fixed fields.
pub(super) struct Object<'a> {
    pub field: Field<'a>,
    present: BTreeMap<String, Field<'a>>,
    /// Fields that an unknown one was probably meant to be. Their absence is not a second mistake.
    misspelt: BTreeSet<&'static str>,
}

impl<'a> Object<'a> {
    /// `None` also when the field is there but blank.
    pub fn get(&self, name: &str) -> Option<Field<'a>> {
        self.present.get(name).filter(|field| !field.is_blank()).cloned()
    }

    pub fn require(&self, name: &str, hint: &str) -> Option<Field<'a>> {
        self.get(name).or_else(|| self.missing(name, hint))
    }

    pub fn missing<T>(&self, name: &str, hint: &str) -> Option<T> {
        match self.present.get(name) {
            Some(blank) => blank.refuse(format!("`{name}` has no value"), hint),
            None if self.misspelt.contains(name) => None,
            None => self.field.refuse(format!("`{name}` is missing"), hint),
        }
    }

    /// The one of `names` that is given, if any.
    pub fn at_most_one(&self, names: &[&'static str]) -> Option<(&'static str, Field<'a>)> {
        let mut given = names.iter().filter_map(|&name| Some((name, self.get(name)?)));
        let first = given.next()?;
        for (name, field) in given {
            field.report_key(format!("`{}` and `{name}` cannot both be given", first.0), "keep one");
        }
        Some(first)
    }

    pub fn exactly_one(&self, names: &[&'static str], hint: &str) -> Option<(&'static str, Field<'a>)> {
        let was_meant = names.iter().any(|name| self.misspelt.contains(name));
        self.at_most_one(names).or_else(|| if was_meant { None } else { self.missing(names[0], hint) })
    }

    pub fn set<T: Ord + Clone>(&self, name: &str, read: impl Fn(&Field<'a>) -> Option<T>) -> Vec<T> {
        self.get(name).map(|field| field.set(read)).unwrap_or_default()
    }

    pub fn required_set<T: Ord + Clone>(&self, name: &str, hint: &str, read: fn(&Field<'a>) -> Option<T>) -> Vec<T> {
        self.require(name, hint).and_then(Field::not_empty).map(|field| field.set(read)).unwrap_or_default()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name).and_then(|field| field.boolean()).unwrap_or(false)
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Option<T> {
        self.get(name)?.choice(choices)
    }
}
