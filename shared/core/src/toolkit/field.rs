//! Compares one field that can change in place, as the spec, the inventory and AWS each have it.

use serde_json::json;
use settle_spec::{PolicyDocument, Tags};

use crate::model::{Op, Step, TagEdit, is_deleted_principal};

pub const SPEC_CHANGED: &str = "the spec changed";
pub const DRIFTED: &str = "it was changed outside settle";
pub const VANISHED: &str = "it was deleted outside settle";
pub const ADOPTED: &str = "the adopted resource differs from the spec";

pub struct Field<'a, T> {
    pub wanted: &'a T,
    pub observed: &'a T,
    /// What the inventory says. `None` for something that is being adopted.
    pub recorded: Option<&'a T>,
    /// Whether we wrote it so recently that `observed` may be stale.
    pub recent: bool,
}

pub struct Edit<'a, T> {
    pub before: &'a T,
    /// What a rollback restores. `None` for the repair of a recent write: the read may have been stale, and restoring
    /// what it showed would undo an earlier run.
    pub prior: Option<&'a T>,
    pub reason: &'static str,
}

impl<'a, T> Field<'a, T> {
    /// The change that the field needs, if any.
    pub fn edit(&self) -> Option<Edit<'a, T>>
    where
        T: PartialEq,
    {
        self.edit_by(T::eq)
    }

    pub fn edit_by(&self, same: impl Fn(&T, &T) -> bool) -> Option<Edit<'a, T>> {
        let outdated_record = self.recorded.filter(|recorded| !same(recorded, self.wanted));
        // After a recent write, the inventory is more reliable than a read.
        if let Some(recorded) = outdated_record.filter(|_| self.recent) {
            return Some(Edit { before: recorded, prior: Some(recorded), reason: SPEC_CHANGED });
        }
        if same(self.observed, self.wanted) {
            return None;
        }
        let may_be_stale = self.recent && self.recorded.is_some();
        let reason = self.reason(outdated_record.is_some());
        Some(Edit { before: self.observed, prior: (!may_be_stale).then_some(self.observed), reason })
    }

    fn reason(&self, spec_changed: bool) -> &'static str {
        match self.recorded {
            None => ADOPTED,
            Some(_) if spec_changed => SPEC_CHANGED,
            Some(_) => DRIFTED,
        }
    }
}

impl Field<'_, Tags> {
    /// Completes `step` so that it corrects the tags, if they need it. Tags that others added are left alone.
    pub fn retag(&self, step: Step, op: impl Fn(TagEdit) -> Op) -> Option<Step> {
        let ours = self.recorded.cloned().unwrap_or_default();
        let spec_changed = |key: &String| ours.get(key) != self.wanted.get(key);
        let mut current = self.observed.clone();
        if self.recent {
            // The inventory is more reliable than the read for the tags that the spec changes.
            current.retain(|key, _| !spec_changed(key));
            current.extend(ours.clone().into_iter().filter(|(key, _)| spec_changed(key)));
        }
        let edit = TagEdit::between(&current, &ours, self.wanted);
        if edit.is_empty() {
            return None;
        }
        let mut undo = edit.inverse(&current);
        let step = step.shows(json!({"tags": undo.set}), json!({"tags": edit.set}));
        if self.recent {
            // The other tags are repairs after a read that may have been stale, and are not undone.
            undo.set.retain(|key, _| spec_changed(key));
            undo.remove.retain(spec_changed);
        }
        let undo = (!undo.is_empty()).then(|| op(undo));
        Some(step.op(op(edit)).undo(undo).because(self.reason(ours != *self.wanted)))
    }
}

/// Explains an edit of a document that names a deleted principal. AWS would refuse to have that document put back.
pub fn explain_deleted_principal(document: &PolicyDocument) -> Option<String> {
    let id = document.aws_principals().into_iter().find(|principal| is_deleted_principal(principal))?;
    Some(format!("a principal was deleted and has turned into the dead id {id}"))
}
