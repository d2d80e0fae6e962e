//! One field that can change in place, as the spec, the inventory and AWS each have it.

use serde_json::{Value, json};
use settle_spec::{PolicyDocument, Tags};

use crate::op::TagEdit;

pub const SPEC_CHANGED: &str = "the spec changed";
pub const DRIFTED: &str = "it was changed outside settle";
pub const ADOPTED: &str = "the adopted resource differs from the spec";

pub struct Field<'a, T> {
    pub wanted: &'a T,
    pub observed: &'a T,
    /// `None` for something that is being adopted.
    pub recorded: Option<&'a T>,
    /// Whether `observed` may be stale.
    pub recent: bool,
}

pub struct Edit<'a, T> {
    pub before: &'a T,
    /// What a rollback restores. `None` for the repair of a recent write: the read behind it may have been stale,
    /// and restoring that would undo an earlier run.
    pub prior: Option<&'a T>,
    pub reason: &'static str,
}

impl<'a, T> Field<'a, T> {
    pub fn edit_by(&self, same: impl Fn(&T, &T) -> bool) -> Option<Edit<'a, T>> {
        let differs = |value: &&T| !same(value, self.wanted);
        match self.recorded {
            Some(recorded) if self.recent && differs(&recorded) => {
                Some(Edit { before: recorded, prior: Some(recorded), reason: SPEC_CHANGED })
            }
            _ if !differs(&self.observed) => None,
            recorded => Some(Edit {
                before: self.observed,
                prior: (!self.recent || recorded.is_none()).then_some(self.observed),
                reason: recorded.map_or(ADOPTED, |recorded| if differs(&recorded) { SPEC_CHANGED } else { DRIFTED }),
            }),
        }
    }
}

impl<'a, T: PartialEq> Field<'a, T> {
    pub fn edit(&self) -> Option<Edit<'a, T>> {
        self.edit_by(T::eq)
    }
}

pub struct Retagging {
    pub edit: TagEdit,
    pub undo: Option<TagEdit>,
    pub before: Value,
    pub after: Value,
    pub reason: &'static str,
}

impl Field<'_, Tags> {
    /// Tags that others added are theirs, and no difference.
    pub fn retagging(&self) -> Option<Retagging> {
        let ours = self.recorded.cloned().unwrap_or_default();
        let mut current = self.observed.clone();
        let changed = |key: &String| ours.get(key) != self.wanted.get(key);
        if self.recent {
            current.retain(|key, _| !changed(key));
            current.extend(ours.iter().filter(|(key, _)| changed(key)).map(|(k, v)| (k.clone(), v.clone())));
        }
        let (edit, mut undo) = TagEdit::between(&current, &ours, self.wanted);
        if edit.is_empty() {
            return None;
        }
        let (before, after) = (json!({"tags": undo.set}), json!({"tags": edit.set}));
        if self.recent {
            undo.set.retain(|key, _| changed(key));
            undo.remove.retain(changed);
        }
        let reason = self.recorded.map_or(ADOPTED, |ours| if ours == self.wanted { DRIFTED } else { SPEC_CHANGED });
        Some(Retagging { edit, undo: Some(undo).filter(|undo| !undo.is_empty()), before, after, reason })
    }
}

/// IAM shows a principal that was deleted as its unique id, which no new role of that name will ever match.
pub fn reason_with_dead_principals(document: &PolicyDocument, reason: &str) -> String {
    match document.aws_principals().iter().find(|id| id.starts_with("AROA") || id.starts_with("AIDA")) {
        Some(id) => format!("a principal was deleted and has turned into the dead id {id}"),
        None => reason.into(),
    }
}
