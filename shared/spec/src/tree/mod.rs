//! A spec as written, before any of it has a meaning. Scalars stay text until the reader knows what belongs there,
//! so that `012345678901`, `no` and `2012-10-17` are not taken for a number, a boolean and a date.

pub(crate) mod json;
pub(crate) mod yaml;

use std::{cell::Cell, rc::Rc};

use crate::{
    limits::{MAX_DEPTH, MAX_EXPANDED_BYTES, MAX_VALUES},
    path::Path,
    place::Span,
    problem::Problems,
};

/// Cheap to clone: an alias shares its anchor's content.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub span: Option<Span>,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    /// Written without quotes, so it may also be a number, a boolean or null.
    Bare(Rc<str>),
    Quoted(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[MapEntry]>),
    /// A value whose mistake has been reported.
    Broken,
}

#[derive(Clone, Debug)]
pub(crate) struct MapEntry {
    pub key: Rc<str>,
    pub key_span: Option<Span>,
    pub value: Node,
}

impl Node {
    pub fn scalar(&self) -> Option<&str> {
        match &self.kind {
            Kind::Bare(text) | Kind::Quoted(text) => Some(text),
            Kind::List(_) | Kind::Map(_) | Kind::Broken => None,
        }
    }

    /// Empty unless this is a map.
    pub fn entries(&self) -> &[MapEntry] {
        if let Kind::Map(entries) = &self.kind { entries } else { &[] }
    }

    /// The entries of the map under `key`.
    pub fn entries_of(&self, key: &str) -> &[MapEntry] {
        self.entries().iter().find(|entry| &*entry.key == key).map_or(&[], |entry| entry.value.entries())
    }

    /// The name, if this is `{var: NAME}`.
    pub fn variable_name(&self) -> Option<&str> {
        if let [entry] = self.entries() { entry.value.scalar().filter(|_| &*entry.key == "var") } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Bare(text) if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }
}

/// Why reading cannot go on.
pub(crate) struct Fatal {
    pub span: Option<Span>,
    pub message: String,
    pub hint: &'static str,
}

impl Fatal {
    pub fn report(&self, problems: &Problems) {
        problems.add(self.span, &Path::default(), &self.message, self.hint);
    }

    fn too_deep(span: Option<Span>) -> Self {
        let message = format!("the spec is nested deeper than the limit of {MAX_DEPTH} levels");
        Self { span, message, hint: "check brackets and indentation" }
    }
}

/// Limits the size of a spec with its aliases, variables and documents inside strings all written out.
#[derive(Default)]
pub(crate) struct Budget {
    values: Cell<usize>,
    bytes: Cell<usize>,
}

impl Budget {
    /// Counts one value at `depth` that holds `bytes` of text.
    pub fn spend(&self, depth: usize, bytes: usize, span: Option<Span>) -> Result<(), Fatal> {
        self.values.set(self.values.get() + 1);
        self.bytes.set(self.bytes.get() + bytes);
        if depth > MAX_DEPTH {
            return Err(Fatal::too_deep(span));
        }
        if !self.is_spent() {
            return Ok(());
        }
        let (limit, unit) =
            if self.values.get() > MAX_VALUES { (MAX_VALUES, "values") } else { (MAX_EXPANDED_BYTES, "bytes") };
        let message = format!("with aliases and variables written out, the spec passes the limit of {limit} {unit}");
        Err(Fatal { span, message, hint: "repeat less, or split the spec into several deployments" })
    }

    pub fn is_spent(&self) -> bool {
        self.values.get() > MAX_VALUES || self.bytes.get() > MAX_EXPANDED_BYTES
    }

    /// Counts all of `node` again, for an alias or a variable that stands for it.
    pub fn spend_again(&self, node: &Node, depth: usize, span: Option<Span>) -> Result<(), Fatal> {
        self.spend(depth, node.scalar().map_or(0, str::len), span)?;
        match &node.kind {
            Kind::List(items) => items.iter().try_for_each(|item| self.spend_again(item, depth + 1, span)),
            Kind::Map(entries) => entries.iter().try_for_each(|entry| {
                self.spend(depth + 1, entry.key.len(), span)?;
                self.spend_again(&entry.value, depth + 1, span)
            }),
            Kind::Bare(_) | Kind::Quoted(_) | Kind::Broken => Ok(()),
        }
    }
}
