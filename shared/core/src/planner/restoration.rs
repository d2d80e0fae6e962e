//! Finishes the rollback of an adoption that got stuck, as far as it still makes sense.

use crate::{
    kinds,
    model::{Change, Holding, Stage, Step, StepId},
    toolkit::{Draft, identity},
};

/// `previous` is the last step of another adoption of the same resource.
pub fn plan(draft: &mut Draft<'_>, holding: &Holding, previous: &mut Option<StepId>) {
    if draft.identities.values().any(|identity| identity.target() == holding.target()) {
        // This plan adopts it again.
        return;
    }
    let (address, name) = (&holding.address, holding.describe());
    // The earlier of two adoptions shows its token again only once the later one is undone.
    if previous.is_none() && !identity::is_still_adopted(draft, holding) {
        draft.plan.needs_fresher_reads |= draft.scene.has_just_undone_adoption;
        let step = Step::new(address, Change::Forget, format!("forget {name}"));
        draft.add(step.because("it is gone, or is no longer the one that was adopted"));
        return;
    }
    let undos: Vec<_> = holding.pending_undos.iter().filter_map(|op| kinds::revise_undo(draft, holding, op)).collect();
    if undos.is_empty() {
        return;
    }
    for (index, op) in undos.iter().enumerate() {
        let step = Step::new(address, Change::Update, format!("restore {name} as it was before it was adopted"))
            .op(op.clone())
            .stage(Stage::Revoke)
            .after(*previous)
            .because("the rollback of its adoption could not finish");
        let is_last = index + 1 == undos.len();
        *previous = Some(draft.add(if is_last { step.removes(&holding.token) } else { step.writes(&holding.token) }));
    }
    draft.add(Step::settling(address, draft.scene.options.settle).stage(Stage::Revoke).after(*previous));
    draft.plan.holdings.push(holding.clone());
}
