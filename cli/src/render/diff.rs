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
    let documents = policy_keys(before, after);
    changed_fields(sheet, indent, &fields_without(before, &documents), &fields_without(after, &documents));
    for key in documents {
        sheet.line(indent, [Tone::Plain.of(format!("  {key}:"))]);
        document(sheet, indent + 4, &before[key], &after[key]);
    }
}

/// The keys that hold a policy document on either side, in order.
fn policy_keys<'a>(before: &'a Value, after: &'a Value) -> Vec<&'a str> {
    let entries = [before, after].into_iter().filter_map(Value::as_object).flatten();
    let keys = entries.filter(|(_, value)| value.get("Statement").is_some()).map(|(key, _)| key.as_str());
    keys.collect::<BTreeSet<_>>().into_iter().collect()
}

fn document(sheet: &mut Sheet, indent: usize, before: &Value, after: &Value) {
    if !before.is_null() && !after.is_null() {
        let header = |document| fields_without(document, &["Statement"]);
        if header(before) != header(after) {
            changed_fields(sheet, indent, &header(before), &header(after));
        }
    }
    let before = Statement::all(before);
    let after = Statement::all(after);
    let mut removed: Vec<_> = before.iter().filter(|old| !old.is_among(&after)).collect();
    let added: Vec<_> = after.iter().filter(|new| !new.is_among(&before)).collect();
    for new in &added {
        if let Some(index) = removed.iter().position(|old| old.became(new)) {
            let old = removed.remove(index);
            sheet.line(indent, [Tone::Caution.of(new.heading('~'))]);
            changed_fields(sheet, indent + 2, &old.parts(), &new.parts());
        } else {
            sheet.line(indent, [Tone::Good.of(new.heading('+'))]);
            changed_fields(sheet, indent + 2, &Fields::new(), &new.parts());
        }
    }
    for old in removed {
        sheet.line(indent, [Tone::Bad.of(old.heading('-'))]);
        changed_fields(sheet, indent + 2, &old.parts(), &Fields::new());
    }
    if after.len() > added.len() {
        sheet.line(indent, [Tone::Faint.of(format!("  {} unchanged", count(after.len() - added.len(), "statement")))]);
    }
}

struct Statement {
    written: Value,
    /// The canonical form, which is equal for statements that differ only in how they are written.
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

    fn heading(&self, mark: char) -> String {
        self.sid().map_or_else(|| format!("{mark} statement"), |sid| format!("{mark} statement {sid}"))
    }

    fn is_among(&self, others: &[Self]) -> bool {
        others.iter().any(|other| other.meaning == self.meaning)
    }

    fn parts(&self) -> Fields {
        fields_without(&self.written, &["Sid"])
    }

    /// Whether to show `newer` as an edit of this one: they have the same Sid, or have none and share a part.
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
        let old = before.get(key).cloned().unwrap_or_default();
        let new = after.get(key).cloned().unwrap_or_default();
        let removed: Vec<_> = old.iter().filter(|value| !new.contains(value)).cloned().collect();
        let (kept, added): (Vec<_>, Vec<_>) = new.iter().cloned().partition(|value| old.contains(value));
        let is_one_value = old.len() == 1 && new.len() == 1;
        let has_same_values = removed.is_empty() && added.is_empty();
        // The lists in a policy statement are sets.
        let order_matters = !READING_ORDER.iter().any(|part| key.starts_with(part));
        if old != new && (is_one_value || (has_same_values && order_matters)) {
            let change = [Tone::Bad.of(old.join(", ")), Tone::Plain.of(" → "), Tone::Good.of(new.join(", "))];
            sheet.line(indent, [Tone::Caution.of(format!("~ {key}: "))].into_iter().chain(change));
            continue;
        }
        for (tone, mark, values) in [(Tone::Faint, ' ', kept), (Tone::Bad, '-', removed), (Tone::Good, '+', added)] {
            if !values.is_empty() {
                sheet.line(indent, [tone.of(format!("{mark} {key}: {}", values.join(", ")))]);
            }
        }
    }
}
