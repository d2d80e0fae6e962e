//! Text, and the variables that it may be computed from: `vars`, `--var` and the built-in ones.

use super::{BUILT_IN, Resolved, advice, field::Field};
use crate::{limits::MAX_VARIABLE_DEPTH, path::Path, problem::quoted, tree::Node};

impl Field<'_> {
    /// Exactly as written, or the result of `{var}` or `{join}`.
    pub fn text(&self) -> Option<String> {
        if let Some(text) = self.node.scalar().filter(|_| !self.node.is_null()) {
            return Some(text.to_owned());
        }
        if let Some((name, _)) = self.list_variable() {
            return self.refuse(format!("the variable {} is a list, and one value is needed here", quoted(&name)), "");
        }
        if let Some(name) = self.call("var") {
            self.reader.substitutions.borrow_mut().record_variable(&self.node);
            return value(&name);
        }
        if let Some(parts) = self.call("join") {
            return parts.each_part(Self::text).map(|parts| parts.concat());
        }
        if self.call("arnOf").is_some() {
            return self.refuse(
                "arnOf works only for principals, resources and condition values in a trust or a policy",
                "to refer to something in this spec, write its key alone",
            );
        }
        if self.is_include() {
            return self.refuse(
                "`file` works only for document, trustPolicy, inlinePolicies, userData and payload",
                "for other values, use `vars` and --var-file",
            );
        }
        self.expected("text", advice::for_text(self))
    }
}

/// The value of `{var: NAME}`, given the field that holds the name.
fn value(field: &Field) -> Option<String> {
    let Some(name) = field.node.scalar() else { return field.expected("a variable's name", "write {var: NAME}") };
    let reader = field.reader;
    reader.vars.used.borrow_mut().insert(name.to_owned());
    if reader.budget.is_spent() {
        return None;
    }
    let account = || reader.account.borrow().clone();
    let value = match (name, reader.vars.given.get(name).and_then(Node::scalar)) {
        ("accountId", _) => account().id,
        ("region", _) => account().region,
        ("partition", _) => account().partition,
        (_, Some(given)) => given.to_owned(),
        _ => declared_value(name, field)?,
    };
    match reader.budget.spend(0, value.len(), None) {
        Ok(()) => Some(value),
        Err(fatal) => field.refuse(fatal.message, fatal.hint),
    }
}

/// The value of a variable under `vars`. A mistake in naming it is reported at `at`.
pub(crate) fn declared_value(name: &str, at: &Field) -> Option<String> {
    let vars = &at.reader.vars;
    let Resolved { text, levels } = resolve(name, at)?;
    if vars.pending.borrow().len() + levels > MAX_VARIABLE_DEPTH {
        return too_deep(at);
    }
    if let Some((_, below)) = vars.pending.borrow_mut().last_mut() {
        *below = levels.max(*below);
    }
    Some(text)
}

fn too_deep<T>(at: &Field) -> Option<T> {
    if !at.reader.vars.is_too_deep.replace(true) {
        at.report(format!("variables refer to one another past the limit of {MAX_VARIABLE_DEPTH} levels"), "");
    }
    None
}

fn resolve(name: &str, at: &Field) -> Option<Resolved> {
    let vars = &at.reader.vars;
    if let Some(value) = vars.resolved.borrow().get(name) {
        return value.clone();
    }
    let Some(node) = vars.declared.get(name) else {
        let names = vars.declared.keys().chain(vars.given.keys()).map(String::as_str).chain(BUILT_IN);
        let names = names.filter(|other| *other != name);
        let hint = advice::did_you_mean(at, name, names).unwrap_or("add it under `vars`, or pass it with --var".into());
        return at.refuse(format!("there is no variable {}", quoted(name)), hint);
    };
    if node.is_null() {
        let hint = "give it one under `vars`, or pass it with --var";
        return at.refuse(format!("the variable {} has no value", quoted(name)), hint);
    }
    if vars.pending.borrow().iter().any(|(outer, _)| outer == name) {
        return at.refuse(format!("the variable {} is defined by itself", quoted(name)), "break the cycle");
    }
    if vars.pending.borrow().len() >= MAX_VARIABLE_DEPTH {
        return too_deep(at);
    }
    let mut definition = Field::root(at.reader, node.clone());
    definition.path = Path::default().key("vars").key(name);
    vars.pending.borrow_mut().push((name.to_owned(), 0));
    let text = definition.text();
    let below = vars.pending.borrow_mut().pop().map_or(0, |(_, below)| below);
    let value = text.map(|text| Resolved { text, levels: below + 1 });
    vars.resolved.borrow_mut().insert(name.to_owned(), value.clone());
    value
}
