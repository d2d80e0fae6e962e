//! The steps that roles, policies and profiles have in common: create, adopt and retag.

use serde_json::{Value, json};
use settle_spec::{Lifecycle, Tags};

use super::{
    draft::{Draft, Identity, Origin},
    field::{Field, VANISHED},
};
use crate::model::{
    Change, EntityType, HeldResource, Holding, NewEntity, Op, Owned, Step, StepId, Target, of_kind, without_our_tags,
};

impl<'a> Identity<'a> {
    pub fn must_create(&self) -> bool {
        !matches!(self.origin, Origin::Held | Origin::Adopted)
    }

    pub fn target(&self) -> Target {
        self.entity_type.target(&self.entity.arn)
    }

    /// What the inventory says, such as with `Holding::role`.
    pub fn recorded<T>(&self, pick: fn(&Holding) -> Option<&T>) -> Option<&'a T> {
        self.held.and_then(pick)
    }

    /// The same, but only while it is more reliable than a read.
    pub fn recently_recorded<T>(&self, pick: fn(&Holding) -> Option<&T>) -> Option<&'a T> {
        self.recorded(pick).filter(|_| self.is_recent)
    }

    pub fn owned(&self) -> Owned {
        Owned { arn: self.entity.arn.clone(), token: self.token.clone(), id: None }
    }

    pub fn new_entity(&self) -> NewEntity {
        NewEntity {
            name: self.entity.name().into(),
            path: self.entity.path_in_iam().into(),
            tags: self.entity.tags.clone(),
        }
    }

    pub fn step(&self, change: Change, summary: impl Into<String>) -> Step {
        Step::new(&self.address, change, summary).writes(&self.token)
    }

    pub fn hold(&self, draft: &mut Draft<'_>, lifecycle: Lifecycle, held: HeldResource) {
        draft.hold(self.held, &self.token, &self.address, lifecycle, held);
    }

    /// Adds the step that creates it. The plan shows `fields` beside its ARN and tags.
    pub fn create(&self, draft: &mut Draft<'a>, op: Op, undo: Op, mut fields: Value, after: Vec<StepId>) -> StepId {
        let (change, before, reason) = match &self.origin {
            Origin::Replacement { old, reason } => (Change::Replace, json!({"arn": old}), reason.as_str()),
            Origin::Vanished => (Change::Create, Value::Null, VANISHED),
            Origin::New | Origin::Held | Origin::Adopted => (Change::Create, Value::Null, "it is new in the spec"),
        };
        fields["arn"] = json!(self.entity.arn);
        fields["tags"] = json!(without_our_tags(&self.entity.tags));
        // A stale read may have missed what a recent run made, and a rollback must not delete that.
        let undo = (!self.is_recent).then_some(undo);
        let step = self.step(change, format!("create {} {}", self.entity_type.noun(), self.entity.name()));
        let created = draft.add(step.op(op).undo(undo).after(after).shows(before, fields).because(reason));
        draft.made_by.insert(self.target(), created);
        draft.plan.fresh.insert(self.target());
        // If it is there after all, it has the recorded tags, which may not be the wanted ones.
        if let Some(recorded) = self.recently_recorded(Holding::entity)
            && let Some(retagged) = self.retag(draft, &recorded.tags)
        {
            draft.plan.steps[retagged].waits_for.push(created);
        }
        created
    }

    /// Adds the step that corrects its tags, if they need it. For an adoption, this is the step that takes it over.
    pub fn retag(&self, draft: &mut Draft<'a>, observed: &Tags) -> Option<StepId> {
        // The tags of adoptions that could not be rolled back are ours too.
        let is_half_undone =
            |holding: &&Holding| !holding.pending_undos.is_empty() && holding.target() == self.target();
        let earlier =
            self.held.map_or_else(|| draft.scene.holdings.iter().filter(is_half_undone).collect(), |held| vec![held]);
        let mut recorded: Option<Tags> = None;
        for (holding, entity) in of_kind(earlier, Holding::entity) {
            recorded.get_or_insert_default().extend(holding.with_leftover_tags(&entity.tags, &self.entity.tags));
        }
        // A role's tag keys ignore case, so one of ours takes the place of somebody's. An undo must know of that.
        for (key, value) in observed.iter().filter(|_| self.entity_type == EntityType::Role) {
            if self.entity.tags.keys().any(|ours| ours != key && ours.eq_ignore_ascii_case(key)) {
                recorded.get_or_insert_default().insert(key.clone(), value.clone());
            }
        }
        let field = Field { wanted: &self.entity.tags, observed, recorded: recorded.as_ref(), recent: self.is_recent };
        let op = |tags| Op::Retag { entity: self.entity_type.taggable(&self.entity), tags };
        let step = if self.origin == Origin::Adopted {
            field.retag(self.step(Change::Adopt, format!("adopt {}", self.entity.arn)), op)?.because("the spec says so")
        } else {
            field.retag(self.step(Change::Update, "set its tags"), op)?
        };
        Some(draft.add(step))
    }
}
