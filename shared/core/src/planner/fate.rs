//! Decides what becomes of each holding that the spec no longer has.

use std::collections::BTreeMap;

use settle_spec::{Retire, limits::MAX_DRAIN};

use super::retention;
use crate::{
    kinds,
    model::{Holding, Standing},
    toolkit::{Draft, Goal, identity::Presence},
};

/// In order of precedence. When a holding needs another, the other's fate is raised to its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Delete,
    /// It is still in use, so a later run deletes it.
    Postpone,
    /// It stays until its time is up, or `settle retire`, the stack or the caller that holds it removes it.
    Keep,
    /// It stays in place, and is no longer ours.
    Forget,
    /// It is not there any more.
    Gone,
}

/// One fate for each of `leaving`.
pub fn decide(draft: &mut Draft<'_>, leaving: &[&Holding]) -> Vec<Fate> {
    let mut fates: Vec<_> = leaving.iter().map(|holding| own_fate(draft, holding)).collect();
    let indexed = || leaving.iter().enumerate();
    let by_arn: BTreeMap<_, _> =
        indexed().filter_map(|(index, holding)| Some((&holding.entity()?.arn, index))).collect();

    // What a holding needs stays for as long as it does. Users come first, so this passes down a whole chain.
    for (section, _) in kinds::in_order_of_removal() {
        for (index, holding) in indexed().filter(|(_, holding)| holding.address.section == section) {
            let fate = fates[index];
            if fate != Fate::Gone {
                for &needed in holding.needs().iter().filter_map(|arn| by_arn.get(arn)) {
                    fates[needed] = fates[needed].max(fate);
                }
            }
        }
    }
    // A replaced role keeps its grants for as long as it stays. A grant that has left the spec goes at once.
    for (index, holding) in indexed() {
        let role_fate = holding.grantee().and_then(|role| by_arn.get(role)).map(|&role| fates[role]);
        if let Some(role_fate @ (Fate::Keep | Fate::Postpone)) = role_fate
            && fates[index] == Fate::Delete
            && (!holding.is_live() || is_replaced(draft, holding))
        {
            fates[index] = role_fate;
        }
    }
    fates
}

/// Its fate before other holdings are taken into account.
fn own_fate(draft: &mut Draft<'_>, holding: &Holding) -> Fate {
    let scene = draft.scene;
    let Some(kind) = kinds::removable(holding).filter(|_| scene.goal != Goal::Release) else { return Fate::Forget };
    match kind.presence(draft, holding) {
        Presence::Ours => {}
        Presence::Missing => return Fate::Gone,
        Presence::Recreated => {
            let warning = format!("{} is no longer the one that settle made; it is left alone", holding.describe());
            draft.warn(&holding.address, warning);
            return Fate::Gone;
        }
    }
    let has_just_left_spec = holding.is_live() && !kind.is_replaced(draft, holding);
    let goal_keeps_it = match scene.goal {
        Goal::Apply { stack_decides: true } | Goal::Sweep => true,
        Goal::Apply { stack_decides: false } => {
            scene.hold || (scene.options.retire == Retire::Manual && !has_just_left_spec)
        }
        Goal::RetireDue => holding.generation.is_some() || !retention::is_due(draft, holding),
        // The end of a generation only hands it over to `options.retire`.
        Goal::Retire => scene
            .retires_through
            .is_some_and(|last| holding.generation > Some(last) || scene.options.retire == Retire::Manual),
        Goal::Destroy | Goal::Release => false,
    };
    if (has_just_left_spec && holding.lifecycle.retain) || kinds::has_released_user(draft, holding) {
        Fate::Forget
    } else if (scene.goal != Goal::Retire || scene.retires_through.is_some()) && has_long_drain(draft, holding) {
        let name = holding.describe();
        let warning = format!("{name} is kept until `settle retire`, since executions may run on it for over an hour");
        draft.warn(&holding.address, warning);
        Fate::Keep
    } else if goal_keeps_it && holding.standing != Standing::Retiring && holding.grantee().is_none() {
        Fate::Keep
    } else if scene.goal != Goal::Destroy && kinds::is_still_used(draft, holding) {
        // Only what is kept gets another run by itself.
        if scene.goal == Goal::RetireDue && holding.retention.is_some() { Fate::Keep } else { Fate::Postpone }
    } else {
        Fate::Delete
    }
}

/// Whether it is a role that a durable function has left, with a drain that no run can wait out.
fn has_long_drain(draft: &Draft<'_>, holding: &Holding) -> bool {
    let is_still_draining = holding.drain() > MAX_DRAIN && holding.drain_left(draft.scene.now) > 0;
    is_still_draining || draft.drains.get(&holding.target()).is_some_and(|drain| *drain > MAX_DRAIN)
}

pub fn is_replaced(draft: &Draft<'_>, holding: &Holding) -> bool {
    kinds::removable(holding).is_some_and(|kind| kind.is_replaced(draft, holding))
}
