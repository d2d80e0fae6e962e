//! `vars`, `--var` and the built-in variables.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    advice,
    field::{Field, Object},
    names,
};
use crate::{
    limits::MAX_VARIABLE_DEPTH,
    problem::{path_to, quoted},
    tree::Node,
};

const BUILT_IN: [&str; 3] = ["accountId", "region", "partition"];

pub(super) struct Vars {
    declared: BTreeMap<String, Node>,
    /// `None` is a variable whose mistake has been reported.
    known: RefCell<BTreeMap<String, Option<String>>>,
    /// The variables being worked out, outermost first.
    pending: RefCell<Vec<String>>,
    used: RefCell<BTreeSet<String>>,
}

impl Vars {
    pub fn declared_in(root: &Node) -> Self {
        let declared = root.entries_of("vars").iter().map(|entry| (entry.key.to_string(), entry.value.clone()));
        Self { declared: declared.collect(), known: <_>::default(), pending: <_>::default(), used: <_>::default() }
    }
}

/// The value of `{var: NAME}`, given the field that holds the name.
pub(super) fn value(field: &Field) -> Option<String> {
    let Some(name) = field.node.scalar() else { return field.expected("a variable's name", "write {var: NAME}") };
    let reader = field.reader;
    reader.vars.used.borrow_mut().insert(name.to_owned());
    if reader.budget.is_spent() {
        return None;
    }
    let account = reader.context.account.as_ref();
    let value = match (name, reader.context.vars.get(name)) {
        ("accountId", _) => account.map_or("000000000000", |account| &account.id).to_owned(),
        ("region", _) => account.map_or("us-east-1", |account| &account.region).to_owned(),
        ("partition", _) => account.map_or("aws", |account| &account.partition).to_owned(),
        (_, Some(given)) => given.clone(),
        _ => declared_value(name, field)?,
    };
    match reader.budget.spend(0, value.len(), None) {
        Ok(()) => Some(value),
        Err(fatal) => field.refuse(fatal.message, fatal.hint),
    }
}

fn declared_value(name: &str, at: &Field) -> Option<String> {
    let vars = &at.reader.vars;
    if let Some(known) = vars.known.borrow().get(name) {
        return known.clone();
    }
    let Some(node) = vars.declared.get(name) else {
        let names = vars.declared.keys().chain(at.reader.context.vars.keys()).map(String::as_str).chain(BUILT_IN);
        let hint = advice::did_you_mean(at, name, names).unwrap_or("add it under `vars`, or pass it with --var".into());
        return at.refuse(format!("there is no variable {}", quoted(name)), hint);
    };
    if node.is_null() {
        let hint = "give it one under `vars`, or pass it with --var";
        return at.refuse(format!("the variable {} has no value", quoted(name)), hint);
    }
    if vars.pending.borrow().iter().any(|outer| outer == name) {
        return at.refuse(format!("the variable {} is defined by itself", quoted(name)), "break the cycle");
    }
    if vars.pending.borrow().len() >= MAX_VARIABLE_DEPTH {
        return at.refuse(format!("variables refer to one another past the limit of {MAX_VARIABLE_DEPTH} levels"), "");
    }
    let mut definition = Field::root(at.reader, node.clone());
    definition.path = path_to("vars", name);
    vars.pending.borrow_mut().push(name.to_owned());
    let value = definition.text();
    vars.pending.borrow_mut().pop();
    vars.known.borrow_mut().insert(name.to_owned(), value.clone());
    value
}

/// Checks every declaration, used or not.
pub(super) fn check_declared(top: &Object) {
    for (name, field) in top.get("vars").map(|vars| vars.entries()).unwrap_or_default() {
        names::KEY.check_key(&name, &field);
        if BUILT_IN.contains(&name.as_str()) {
            field.report_key(format!("`{name}` is built in, and comes from the installation"), "choose another name");
        } else if !field.node.is_null() {
            declared_value(&name, &field);
        }
    }
}

/// A misspelt `--var` would otherwise deploy the default in silence.
pub(super) fn check_given(root: &Field) {
    let reader = root.reader;
    let Vars { declared, used, .. } = &reader.vars;
    let is_whole = reader.problems.count() == 0;
    for name in reader.context.vars.keys() {
        if BUILT_IN.contains(&name.as_str()) {
            reader.problems.add(None, "vars", &format!("`{name}` is built in, so --var cannot set it"), "");
        } else if is_whole && !declared.contains_key(name) && !used.borrow().contains(name) {
            let hint = advice::did_you_mean(root, name, declared.keys().map(String::as_str)).unwrap_or_default();
            let message = format!("--var sets {}, which the spec neither declares nor uses", quoted(name));
            reader.problems.add(None, "vars", &message, &hint);
        }
    }
}
