//! Plans the end of every holding that the spec no longer has.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use super::{
    fate::{self, Fate, is_replaced},
    restoration, retention,
};
use crate::{
    kinds,
    model::{Change, Holding, Kind, Retention, Stage, Standing, Step},
    toolkit::{Deletion, Draft, Goal, Removal},
};

pub fn plan(draft: &mut Draft<'_>) {
    let scene = draft.scene;
    if matches!(scene.goal, Goal::Retire | Goal::RetireDue | Goal::Sweep) {
        // These runs only remove. What is live, or can only be put back by an apply, stays as it is.
        let untouched =
            scene.holdings.iter().filter(|holding| holding.is_live() || kinds::removable(holding).is_none());
        draft.plan.holdings.extend(untouched.cloned());
    }
    let (leaving, half_undone): (Vec<_>, Vec<_>) = (scene.holdings.iter())
        .filter(|holding| !draft.plan.holds(&holding.token) && !draft.put_back.contains(holding.token.as_str()))
        .partition(|holding| holding.pending_undos.is_empty() || scene.goal == Goal::Release);
    // One resource may have been adopted twice. The later adoption is undone first, as it restores the earlier's tags.
    let mut last_steps = BTreeMap::new();
    for holding in half_undone.into_iter().rev() {
        restoration::plan(draft, holding, last_steps.entry(holding.target()).or_default());
    }

    let mut deletions = Vec::new();
    for (fate, holding) in fate::decide(draft, &leaving).into_iter().zip(leaving) {
        record_fate(draft, holding, fate);
        if fate == Fate::Delete {
            drain_after_hold(draft, holding);
            deletions.push(deletion(draft, holding));
        }
    }
    draft.merge_drains();
    plan_removals(draft, deletions);
}

/// Puts the holding in the next inventory if it stays there for now, and shows what becomes of it.
fn record_fate(draft: &mut Draft<'_>, holding: &Holding, fate: Fate) {
    let (address, name) = (&holding.address, holding.describe());
    if holding.is_live() && holding.lifecycle.protect && fate <= Fate::Keep {
        let message = format!("{name} is protected, and this plan would delete or replace it");
        draft.refuse(Kind::Conflict, address, message, "Apply `protect: false` by itself first.");
    }
    match fate {
        Fate::Delete | Fate::Postpone => {
            draft.plan.holdings.push(Holding { standing: Standing::Retiring, retention: None, ..holding.clone() });
        }
        Fate::Keep => {
            if holding.is_live() {
                draft.plan.keeps_replaced = true;
                let step = Step::new(address, Change::Update, format!("keep {name}"));
                draft.add(step.because(match draft.scene.options.retire_after {
                    _ if draft.scene.hold => "it goes when its generation is retired".into(),
                    Some(seconds) => format!(
                        "it is retired by itself after {}",
                        humantime::format_duration(Duration::from_secs(seconds.into()))
                    ),
                    None => "it goes when `settle retire`, or the stack, says so".into(),
                }));
            }
            let last_used = retention::recent_use(draft, holding);
            let retention = holding.retention.map(|kept| Retention { last_used: last_used.or(kept.last_used), ..kept });
            draft.plan.holdings.push(Holding { standing: Standing::Kept, retention, ..holding.clone() });
        }
        // The step that creates its replacement says that it is gone.
        Fate::Gone if holding.is_live() && is_replaced(draft, holding) => {}
        Fate::Gone | Fate::Forget => {
            let step = Step::new(address, Change::Forget, format!("forget {name}"))
                .shows(json!({"id": name}), Value::Null)
                .because(if fate == Fate::Gone { "it is gone already" } else { "it stays in place" });
            draft.add(step);
        }
    }
}

/// The caller has moved its own functions off a held role, and only the spec can say for how long they still run.
fn drain_after_hold(draft: &mut Draft<'_>, holding: &Holding) {
    let is_held_role = holding.generation.is_some() && holding.can_drain();
    if let Some(seconds) = draft.scene.options.drain.filter(|_| is_held_role && draft.scene.goal == Goal::Retire) {
        let drain = draft.drains.entry(holding.target()).or_default();
        *drain = seconds.max(*drain);
    }
}

fn deletion<'h>(draft: &Draft<'_>, holding: &'h Holding) -> Deletion<'h> {
    let is_replaced = is_replaced(draft, holding);
    // What the caller still uses must not fail its every later request, so that is a warning too.
    let was_held = draft.scene.hold && !holding.is_live() && draft.scene.goal != Goal::Destroy;
    let stage = if was_held || (is_replaced && draft.scene.goal.is_apply()) { Stage::Tidy } else { Stage::Revoke };
    let reason = match (holding.is_live(), is_replaced) {
        (true, true) => "it is replaced",
        (true, false) => "it is no longer in the spec",
        (false, _) => "an earlier run replaced it or left it behind",
    };
    Deletion { holding, stage, reason }
}

/// Permissions are taken away first. Then resources go, each before what it uses.
fn plan_removals(draft: &mut Draft<'_>, deletions: Vec<Deletion<'_>>) {
    let (grants, resources): (Vec<_>, Vec<_>) =
        deletions.into_iter().partition(|deletion| deletion.holding.grantee().is_some());
    let mut removal = Removal::new(draft, &resources);
    for (_, kind) in kinds::in_order_of_removal() {
        kind.plan_removal(&mut removal, &grants);
    }
    removal.add_revocations();
    for (_, kind) in kinds::in_order_of_removal() {
        kind.plan_removal(&mut removal, &resources);
    }
}
