//! What AWS does to a policy document: it reorders it, and stores each role principal by unique id.

use serde_json::Value;
use settle_spec::{Arn, PolicyDocument};

use super::{Aws, EPOCH, folded};

/// Lists of strings sorted, and those of one string collapsed.
pub fn reordered(value: &Value) -> Value {
    match value {
        Value::Array(items) if items.iter().all(Value::is_string) => {
            let mut items = items.clone();
            items.sort_by(|a, b| b.as_str().cmp(&a.as_str()));
            if items.len() == 1 { items.remove(0) } else { items.into() }
        }
        Value::Array(items) => items.iter().map(reordered).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), reordered(field))).collect(),
        leaf => leaf.clone(),
    }
}

impl Aws {
    /// The document as stored, or the principal that could not be found.
    pub(super) fn pin_principals(&mut self, document: &Value) -> Result<Value, String> {
        let moment = self.seen(self.delays.iam_to_policies);
        let mut document = reordered(document);
        let mut unknown = None;
        each_principal(&mut document, &mut |name| {
            let is_role =
                Arn::parse(name).is_some_and(|arn| arn.account == self.account.id && arn.iam_kind() == Some("role"));
            match self.roles.at(&folded(name), moment).filter(|role| role.arn.eq_ignore_ascii_case(name)) {
                // An assumption: a name that was used again is never pinned to its earlier role.
                Some(role) => name.clone_from(&self.roles.get(&folded(name)).unwrap_or(role).id),
                None if self.is_resolved(name) => {}
                None if is_role || name.starts_with("AROA") => unknown = Some(name.clone()),
                None => {}
            }
        });
        unknown.map_or(Ok(document), Err)
    }

    /// The document as a caller reads it: the id of a role that is gone or too new stays an id.
    pub(super) fn read_principals(&self, stored: &Value) -> PolicyDocument {
        PolicyDocument(self.with_arns(stored, |id, _| self.is_resolved(id)))
    }

    fn is_resolved(&self, id: &str) -> bool {
        let role = self.role_ids.get(id).and_then(|arn| self.roles.get(&folded(arn)));
        role.is_some_and(|role| role.id == id && role.created_at.0 + self.shows_ids_for <= EPOCH.0 + self.now)
    }

    /// What the document means: only the id of a role that is gone stays an id.
    pub fn show_principals(&self, stored: &Value) -> PolicyDocument {
        PolicyDocument(self.with_arns(stored, |id, arn| self.roles.get(&folded(arn)).is_some_and(|role| role.id == id)))
    }

    pub(super) fn with_arns(&self, stored: &Value, shown: impl Fn(&str, &str) -> bool) -> Value {
        let mut document = stored.clone();
        each_principal(&mut document, &mut |name| {
            if let Some(arn) = self.role_ids.get(name).filter(|arn| shown(name, arn)) {
                name.clone_from(arn);
            }
        });
        document
    }
}

pub fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn each_principal(document: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    fn items(value: Option<&mut Value>) -> &mut [Value] {
        match value {
            None => &mut [],
            Some(Value::Array(items)) => items,
            Some(one) => std::slice::from_mut(one),
        }
    }
    for statement in items(document.get_mut("Statement")) {
        for principal in items(statement.get_mut("Principal").and_then(|principal| principal.get_mut("AWS"))) {
            if let Value::String(name) = principal {
                visit(name);
            }
        }
    }
}
