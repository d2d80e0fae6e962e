//! The part of a plan that takes things away, while the kinds add to it.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use settle_spec::{Address, Seconds, limits::MAX_DRAIN, name_in_arn};

use super::draft::{Draft, PermissionChanges};
use crate::model::{Change, Holding, Op, Owned, Stage, Step, StepId, Target};

/// A holding that this plan removes.
#[derive(Clone, Copy)]
pub struct Deletion<'a> {
    pub holding: &'a Holding,
    pub stage: Stage,
    pub reason: &'static str,
}

pub struct Removal<'d, 'a> {
    pub draft: &'d mut Draft<'a>,
    /// By the ARN of each role that is deleted: the steps that remove its grants. The role's removal adds them.
    pub grants_of_deleted_roles: BTreeMap<String, Vec<Step>>,
    drain_pauses: BTreeMap<Target, StepId>,
    /// By ARN: the steps that take its users away.
    freed_by: BTreeMap<String, Vec<StepId>>,
}

impl Deletion<'_> {
    pub fn step(&self, change: Change, summary: String) -> Step {
        Step::new(&self.holding.address, change, summary).stage(self.stage).because(self.reason)
    }

    /// The step that deletes a role, policy or profile.
    pub fn delete_entity(&self, op: impl FnOnce(Owned) -> Op) -> Step {
        let (entity_type, entity) = self.holding.typed_entity().expect("only the kinds of entities call this");
        let (arn, token) = (&entity.arn, &self.holding.token);
        let id = self.holding.role().and_then(|role| role.id.clone());
        self.step(Change::Delete, format!("delete {} {}", entity_type.noun(), name_in_arn(arn)))
            .op(op(Owned { arn: arn.clone(), token: token.clone(), id }))
            .shows(json!({"arn": arn}), Value::Null)
            .removes(token)
    }
}

/// Each deletion whose holding `pick` accepts, with what it picked.
pub fn deletions_of<'a, T: 'a>(
    deletions: &[Deletion<'a>],
    pick: fn(&Holding) -> Option<&T>,
) -> impl Iterator<Item = (Deletion<'a>, &'a T)> {
    deletions.iter().filter_map(move |deletion| Some((*deletion, pick(deletion.holding)?)))
}

impl<'d, 'a> Removal<'d, 'a> {
    pub fn new(draft: &'d mut Draft<'a>, deletions: &[Deletion<'_>]) -> Self {
        let deleted_roles = deletions_of(deletions, Holding::role).map(|(_, role)| role.entity.arn.clone());
        let grants_of_deleted_roles = deleted_roles.map(|arn| (arn, Vec::new())).collect();
        Self { draft, grants_of_deleted_roles, drain_pauses: BTreeMap::new(), freed_by: BTreeMap::new() }
    }

    pub fn add(&mut self, step: Step) -> StepId {
        let id = self.draft.add(step);
        if let Some(Op::Detach(detach)) = &self.draft.plan.steps[id].op {
            self.freed_by.entry(detach.policy.clone()).or_default().push(id);
        }
        id
    }

    /// Records that `step` takes a user away from the resource with this ARN, whose deletion must wait for that.
    pub fn note_freed(&mut self, arn: &str, step: StepId) {
        self.freed_by.entry(arn.into()).or_default().push(step);
    }

    pub fn steps_that_free(&self, arn: &str) -> Vec<StepId> {
        self.freed_by.get(arn).cloned().unwrap_or_default()
    }

    /// Queues a step that removes a grant to `role`. It runs when the role is stripped, or as a revocation if the role stays.
    pub fn remove_grant(&mut self, role: &str, step: Step) {
        match self.grants_of_deleted_roles.get_mut(role) {
            Some(steps) => steps.push(step),
            None => self.draft.revocations.push((self.draft.scene.role_target(role), step)),
        }
    }

    /// The pause after which nothing runs as the role any more, if one is needed. The first call adds it.
    pub fn drain(&mut self, role: &Target, address: &Address) -> Option<StepId> {
        let seconds = self.drain_seconds(role)?;
        if !self.drain_pauses.contains_key(role) {
            let id = self.add(drain_pause(address, seconds).stage(Stage::Tidy));
            self.drain_pauses.insert(role.clone(), id);
        }
        Some(self.drain_pauses[role])
    }

    /// Adds the queued revocations, each after its role's drain, and then lets them settle.
    pub fn add_revocations(&mut self) {
        let mut revoked = BTreeMap::new();
        let revocations = std::mem::take(&mut self.draft.revocations);
        let (baked, others) = revocations.into_iter().partition(|(_, step)| self.is_baked(step));
        self.add_revocations_before_commit(baked);
        for (target, step) in others {
            let address = step.resource.clone();
            // A role that gets its boundary after the commit also gets its new policies then, and those come first.
            let step = step.undo(None).after(self.draft.changes_of(&target)).after(self.drain(&target, &address));
            let id = self.add(step);
            // A step that plans to leave a policy counts too: it detaches it if the other claimants have gone by then.
            revoked.entry(target).or_insert_with(|| PermissionChanges::none(&address)).steps.push(id);
        }
        for PermissionChanges { address, steps } in revoked.into_values() {
            self.add(self.draft.settling_after(&address, steps).stage(Stage::Revoke));
        }
    }

    /// Whether the bake must run without what this revocation takes away. Only a plan that bakes gives a revocation an
    /// undo. What a stuck run may have granted, and was to take back, needs none.
    fn is_baked(&self, step: &Step) -> bool {
        let scene = self.draft.scene;
        let is_left_over =
            |held: &Holding| step.holdings.contains(&held.token) && !held.is_live() && held.is_in_doubt(scene.now);
        let removes_leftover =
            scene.bake().is_some() && step.change == Change::Detach && scene.holdings.iter().any(is_left_over);
        step.stage == Stage::Revoke && (step.undo.is_some() || removes_leftover)
    }

    /// They come last before the bake, and are undone first.
    fn add_revocations_before_commit(&mut self, revocations: Vec<(Target, Step)>) {
        let Some((_, first)) = revocations.first() else { return };
        if let Some((_, slowest)) = revocations.iter().max_by_key(|(_, step)| step.spread) {
            self.draft.require_time_to_revoke(slowest);
        }
        let (scene, steps) = (self.draft.scene, &self.draft.plan.steps);
        let made: Vec<_> = (0..steps.len()).filter(|id| steps[*id].stage == Stage::Make).collect();
        let all_made = (!made.is_empty()).then(|| {
            let pause = Step::pause(&first.resource, 0, "wait until all that is new is in place").after(made);
            self.add(pause.because("only then is anything taken away"))
        });
        let mut by_target: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (target, step) in revocations {
            by_target.entry(target).or_default().push(step);
        }
        for (target, steps) in by_target {
            let (address, mut after) = (steps[0].resource.clone(), all_made);
            if let Some(seconds) = self.drain_seconds(&target) {
                let pause = Step { not_before: Some(scene.now), ..drain_pause(&address, seconds) };
                after = Some(self.add(pause.after(after)));
                self.draft.plan.drain_before_commit = self.draft.plan.drain_before_commit.max(Some(seconds));
            }
            // In a rollback the permission has settled before anything is moved back to rely on it.
            let before_commit = |step: Step| {
                let undo_hold = step.spread.map_or(0, |spread| spread.seconds).max(scene.options.settle);
                Step { undo_hold, ..step }.stage(Stage::Make).after(after)
            };
            let revoked: Vec<_> = steps.into_iter().map(|step| self.add(before_commit(step))).collect();
            self.add(self.draft.settling_after(&address, revoked));
            self.draft.plan.fresh.insert(target);
        }
    }

    /// No run waits out a longer drain. Such a role is kept until a person retires it.
    fn drain_seconds(&self, role: &Target) -> Option<Seconds> {
        self.draft.drains.get(role).copied().filter(|seconds| (1..=MAX_DRAIN).contains(seconds))
    }
}

fn drain_pause(address: &Address, seconds: Seconds) -> Step {
    Step::pause(address, seconds, format!("drain for {seconds} s"))
        .because("invocations may still be running on the old role")
}
