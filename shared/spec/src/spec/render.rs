//! Writes a spec out as one document, with its files and the user's variables filled in.

use serde_json::{Map, Value};

use crate::{
    read::{BUILT_IN, Vars, substitutions::Substitutions},
    sections::functions::typed_scalar,
    tree::{Kind, Node},
};

/// How a scalar without quotes is written.
#[derive(Clone, Copy)]
enum Scalars {
    /// As a number or a boolean only if that reads back as the same text.
    AsWritten,
    /// With the type that a payload gives it.
    Typed,
    Text,
}

struct Renderer<'a> {
    substitutions: &'a Substitutions,
    vars: &'a Vars,
}

/// `root` has been read without a problem.
pub(crate) fn render(root: &Node, name: Option<&str>, vars: &Vars, substitutions: &Substitutions) -> Value {
    let renderer = Renderer { substitutions, vars };
    let entries = root.entries().iter().filter(|entry| !entry.key.starts_with("x-") && &*entry.key != "vars");
    let mut document: Map<_, _> = entries
        .map(|entry| (entry.key.to_string(), renderer.value(&entry.value, &[&entry.key], Scalars::AsWritten)))
        .collect();
    document.extend(name.map(|name| ("name".to_owned(), name.into())));
    // A policy that is written as a string may still refer to these.
    let names = vars.declared.keys().chain(vars.given.keys());
    let values: Map<_, _> = names
        .filter_map(|name| Some((name.clone(), renderer.value(&vars.definition(name)?, &[], Scalars::Text))))
        .collect();
    if !values.is_empty() {
        document.insert("vars".into(), values.into());
    }
    document.into()
}

impl Renderer<'_> {
    /// `keys` are those that lead to the node.
    fn value(&self, node: &Node, keys: &[&str], scalars: Scalars) -> Value {
        let scalars = if matches!(keys, ["functions", _, "check", "payload"]) && matches!(scalars, Scalars::AsWritten) {
            Scalars::Typed
        } else {
            scalars
        };
        match (&node.kind, scalars) {
            (Kind::Bare(_) | Kind::Broken, _) if node.is_null() => Value::Null,
            (Kind::Bare(text), Scalars::Typed) => typed_scalar(text),
            (Kind::Bare(text), Scalars::AsWritten) => {
                let typed = typed_scalar(text);
                let as_json = typed.to_string();
                if as_json == **text { typed } else { (**text).into() }
            }
            (Kind::Bare(text) | Kind::Quoted(text), _) => (**text).into(),
            (Kind::List(items), _) => items.iter().flat_map(|item| self.items(item, keys, scalars)).collect(),
            (Kind::Map(entries), _) => {
                if let Some(content) = self.substitutions.file_content(node) {
                    return self.value(content, keys, scalars);
                }
                if let Some(definition) = self.definition(node) {
                    return self.variable(&definition, scalars);
                }
                let entry = |key: &str, value| self.value(value, &[keys, &[key]].concat(), scalars);
                entries.iter().map(|it| (it.key.to_string(), entry(&it.key, &it.value))).collect()
            }
            (Kind::Broken, _) => Value::Null,
        }
    }

    /// What one item of a list becomes.
    fn items(&self, item: &Node, keys: &[&str], scalars: Scalars) -> Vec<Value> {
        let value = self.value(item, keys, scalars);
        value.as_array().filter(|_| self.definition(item).is_some()).cloned().unwrap_or_else(|| vec![value])
    }

    /// One value is always text, but a list's items are read as though they stood where the variable does.
    fn variable(&self, definition: &Node, scalars: Scalars) -> Value {
        if let Some(next) = definition.variable_name().and_then(|name| self.vars.definition(name)) {
            return self.variable(&next, scalars);
        }
        self.value(definition, &[], if matches!(definition.kind, Kind::List(_)) { scalars } else { Scalars::Text })
    }

    /// Only the installation knows the built-in variables, so they stay.
    fn definition(&self, call: &Node) -> Option<Node> {
        let name = call.variable_name().filter(|name| !BUILT_IN.contains(name))?;
        self.vars.definition(name).filter(|_| self.substitutions.is_variable(call))
    }
}
