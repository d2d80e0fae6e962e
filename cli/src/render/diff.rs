//! Before against after: field by field, and policy documents statement by statement.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use settle_spec::PolicyDocument;

use super::{
    fields::{Fields, fields_without},
    sheet::{Sheet, Tone},
    words::count,
};

/// A statement's parts in the order that people write them.
const READING_ORDER: [&str; 8] =
    ["Effect", "Principal", "NotPrincipal", "Action", "NotAction", "Resource", "NotResource", "Condition"];

pub fn diff(sheet: &mut Sheet, indent: usize, before: &Value, after: &Value) {
    let entries = [before, after].into_iter().filter_map(Value::as_object).flatten();
    let documents: BTreeSet<_> =
        entries.filter(|(_, value)| value.get("Statement").is_some()).map(|(key, _)| key.as_str()).collect();
    changed_fields(sheet, indent, &fields_without(before, &documents), &fields_without(after, &documents));
    for key in documents {
        sheet.line(indent, [Tone::Plain.of(format!("  {key}:"))]);
        document(sheet, indent + 4, &before[key], &after[key]);
    }
}

fn document(sheet: &mut Sheet, indent: usize, before: &Value, after: &Value) {
    if !before.is_null() && !after.is_null() {
        let header = |document| fields_without(document, &BTreeSet::from(["Statement"]));
        if header(before) != header(after) {
            changed_fields(sheet, indent, &header(before), &header(after));
        }
    }
    let (before, after) = (Statement::all(before), Statement::all(after));
    let lacks = |side: &[Statement], wanted: &Statement| side.iter().all(|it| it.meaning != wanted.meaning);
    let mut removed: Vec<_> = before.iter().filter(|old| lacks(&after, old)).collect();
    let added: Vec<_> = after.iter().filter(|new| lacks(&before, new)).collect();
    for new in &added {
        let old = removed.iter().position(|old| old.became(new)).map(|at| removed.remove(at));
        statement(sheet, indent, old, Some(new));
    }
    for old in removed {
        statement(sheet, indent, Some(old), None);
    }
    if after.len() > added.len() {
        sheet.line(indent, [Tone::Faint.of(format!("  {} unchanged", count(after.len() - added.len(), "statement")))]);
    }
}

fn statement(sheet: &mut Sheet, indent: usize, old: Option<&Statement>, new: Option<&Statement>) {
    let (tone, mark, shown) = match (old, new) {
        (Some(_), Some(new)) => (Tone::Caution, '~', new),
        (None, Some(new)) => (Tone::Good, '+', new),
        (Some(old), None) => (Tone::Bad, '-', old),
        (None, None) => return,
    };
    let sid = shown.sid().map(|sid| format!(" {sid}")).unwrap_or_default();
    sheet.line(indent, [tone.of(format!("{mark} statement{sid}"))]);
    let parts = |side: Option<&Statement>| side.map(Statement::parts).unwrap_or_default();
    changed_fields(sheet, indent + 2, &parts(old), &parts(new));
}

struct Statement {
    written: Value,
    meaning: Value,
}

impl Statement {
    fn all(document: &Value) -> Vec<Self> {
        let read = |written: Value| {
            let meaning = PolicyDocument(json!({"Statement": written})).canonical_statements().pop();
            Self { written, meaning: meaning.unwrap_or_default() }
        };
        PolicyDocument(document.clone()).statements().into_iter().map(read).collect()
    }

    fn sid(&self) -> Option<&str> {
        self.meaning["Sid"].as_str()
    }

    fn parts(&self) -> Fields {
        fields_without(&self.written, &BTreeSet::from(["Sid"]))
    }

    /// Whether `newer` reads best as an edit of this one: the same Sid, or without Sids a part in common.
    fn became(&self, newer: &Self) -> bool {
        let shares = |part: &str| !self.meaning[part].is_null() && self.meaning[part] == newer.meaning[part];
        match (self.sid(), newer.sid()) {
            (None, None) => shares("Effect") && ["Action", "Resource", "Principal"].into_iter().any(shares),
            (old, new) => old == new,
        }
    }
}

fn changed_fields(sheet: &mut Sheet, indent: usize, before: &Fields, after: &Fields) {
    let mut keys: Vec<_> = before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().collect();
    keys.sort_by_key(|key| READING_ORDER.iter().position(|part| key.starts_with(part)));
    for key in keys {
        let [old, new] = [before, after].map(|side| side.get(key).map_or(&[][..], Vec::as_slice));
        let (gone, come) = (missing_from(new, old), missing_from(old, new));
        let reordered = gone.is_empty() && come.is_empty() && old != new;
        let is_set = READING_ORDER.iter().any(|part| key.starts_with(part));
        if (old.len() == 1 && new.len() == 1 && old != new) || (reordered && !is_set) {
            let (old, new) = (Tone::Bad.of(old.join(", ")), Tone::Good.of(new.join(", ")));
            sheet.line(indent, [Tone::Caution.of(format!("~ {key}: ")), old, Tone::Plain.of(" → "), new]);
            continue;
        }
        let kept = new.iter().filter(|value| old.contains(value)).map(String::as_str).collect();
        for (tone, mark, values) in [(Tone::Faint, ' ', kept), (Tone::Bad, '-', gone), (Tone::Good, '+', come)] {
            if !values.is_empty() {
                sheet.line(indent, [tone.of(format!("{mark} {key}: {}", values.join(", ")))]);
            }
        }
    }
}

fn missing_from<'a>(side: &[String], values: &'a [String]) -> Vec<&'a str> {
    values.iter().filter(|value| !side.contains(value)).map(String::as_str).collect()
}
