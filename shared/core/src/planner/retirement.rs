//! Decides the fate of every holding that the spec no longer claims.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use settle_spec::{Reference, Retire, Section};

use super::{
    Draft, Goal,
    identity::{Presence, presence},
    instances::is_alive,
    removal,
};
use crate::{
    Kind,
    api::Change,
    inventory::{HeldRole, Holding, Standing, Thing},
    plan::{Stage, Step, StepId},
    ports::{InstanceState, LATEST},
    target::Target,
};

/// From the least lasting to the most: what something needs lasts as long as it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Delete,
    /// Still in use, so a later run deletes it.
    Postpone,
    Keep,
    /// Left in place and no longer ours.
    Forget,
    /// Not there any more.
    Gone,
}

pub fn plan(draft: &mut Draft<'_>) {
    let scene = draft.scene;
    if matches!(scene.goal, Goal::Retire | Goal::Sweep) {
        let untouched = scene.holdings.iter().filter(|holding| holding.is_live() || holding.attachment().is_some());
        draft.plan.holdings.extend(untouched.cloned());
    }
    let is_settled =
        |holding: &&Holding| draft.holds(&holding.token) || draft.returned.contains(holding.token.as_str());
    let leaving = scene.holdings.iter().filter(|holding| !is_settled(holding));
    let (leaving, owed): (Vec<_>, Vec<_>) =
        leaving.partition(|holding| holding.give_back.is_empty() || scene.goal == Goal::Release);
    // One thing may be owed twice, and the later adoption's undo restores the earlier one's tags.
    let mut last_steps = BTreeMap::new();
    for holding in owed.into_iter().rev() {
        give_back(draft, holding, last_steps.entry(holding.target()).or_default());
    }
    let mut fates: Vec<_> = leaving.iter().map(|holding| own_fate(draft, holding)).collect();
    spread(draft, &leaving, &mut fates);

    let mut doomed = Vec::new();
    for (holding, fate) in leaving.into_iter().zip(fates) {
        if holding.is_live() && holding.lifecycle.protect && matches!(fate, Fate::Delete | Fate::Postpone | Fate::Keep)
        {
            let message = format!("{} is protected, and this plan would delete or replace it", holding.describe());
            draft.refuse(Kind::Conflict, &holding.address, message, "Apply `protect: false` by itself first.");
        }
        let note = |change, verb| Step::new(&holding.address, change, format!("{verb} {}", holding.describe()));
        let standing = match fate {
            Fate::Gone | Fate::Forget => {
                // What a section has just replaced needs no step of its own to say that it is gone.
                if fate == Fate::Forget || !is_replaced(draft, holding) || !holding.is_live() {
                    let reason = if fate == Fate::Gone { "it is gone already" } else { "it stays in place" };
                    draft.add(
                        note(Change::Forget, "forget")
                            .shows(json!({"id": holding.describe()}), Value::Null)
                            .because(reason),
                    );
                }
                continue;
            }
            Fate::Keep => {
                if holding.is_live() {
                    draft.plan.keeps_replaced = true;
                    draft.add(
                        note(Change::Update, "keep").because("it goes when `settle retire`, or the stack, says so"),
                    );
                }
                Standing::Kept
            }
            Fate::Postpone => Standing::Retiring,
            Fate::Delete => {
                let is_tidying = matches!(scene.goal, Goal::Apply { .. }) && is_replaced(draft, holding);
                doomed.push((holding, if is_tidying { Stage::Tidy } else { Stage::Revoke }));
                Standing::Retiring
            }
        };
        draft.plan.holdings.push(Holding { standing, ..holding.clone() });
    }
    note_drains(draft);
    removal::plan(draft, &doomed);
}

/// Finishes the rollback of an adoption, unless this plan adopts it again or it is gone.
fn give_back(draft: &mut Draft<'_>, holding: &Holding, previous: &mut Option<StepId>) {
    let is_adopted_again = draft.identities.values().any(|identity| identity.target() == holding.target());
    if is_adopted_again || presence(draft, holding) == Presence::Missing {
        return;
    }
    for (index, op) in holding.give_back.iter().enumerate() {
        let step = Step::new(&holding.address, Change::Update, format!("give back {}", holding.describe()))
            .because("the rollback of its adoption could not finish")
            .op(op.clone())
            .stage(Stage::Revoke)
            .after(*previous);
        let is_last = index + 1 == holding.give_back.len();
        *previous = Some(draft.add(if is_last { step.removes(&holding.token) } else { step.writes(&holding.token) }));
    }
    draft.add(draft.settling(&holding.address).stage(Stage::Revoke).after(*previous));
    draft.plan.holdings.push(holding.clone());
}

fn own_fate(draft: &mut Draft<'_>, holding: &Holding) -> Fate {
    let scene = draft.scene;
    let recent = holding.is_recent(scene.now);
    let is_gone = match &holding.thing {
        _ if scene.goal == Goal::Release => return Fate::Forget,
        Thing::Function(_) | Thing::Association(_) | Thing::Attachment(_) => return Fate::Forget,
        Thing::Grant(grant) => !draft.seen.buckets.contains_key(&grant.bucket),
        // One that is shutting down still uses its profile, so its end is awaited.
        Thing::Instance(held) => held.id.as_ref().is_some_and(|id| {
            !is_alive(draft, holding)
                && draft.seen.instances.get(id).is_none_or(|view| view.state == InstanceState::Terminated)
        }),
        _ => match presence(draft, holding) {
            Presence::Ours => false,
            Presence::Missing => !recent,
            Presence::Usurped => {
                draft.warn(
                    &holding.address,
                    format!("{} is no longer the one that settle made; it is left alone", holding.describe()),
                );
                true
            }
        },
    };
    let is_replaced = is_replaced(draft, holding);
    let keeps = match scene.goal {
        Goal::Apply { stack_decides: true } => true,
        Goal::Apply { .. } => scene.options.retire == Retire::Manual && (is_replaced || !holding.is_live()),
        goal => goal == Goal::Sweep,
    };
    if is_gone {
        Fate::Gone
    } else if holding.is_live() && holding.lifecycle.retain && !is_replaced {
        Fate::Forget
    } else if keeps && holding.standing != Standing::Retiring && holding.grant().is_none() {
        Fate::Keep
    } else if holding.role().is_some_and(|role| scene.goal != Goal::Destroy && is_still_served(draft, holding, role)) {
        Fate::Postpone
    } else {
        Fate::Delete
    }
}

/// What an instance, profile or role needs shares its fate, and a replaced role's grants stay while it does.
fn spread(draft: &Draft<'_>, leaving: &[&Holding], fates: &mut [Fate]) {
    let by_arn: BTreeMap<_, _> = leaving.iter().enumerate().filter_map(|(i, h)| Some((&h.entity()?.arn, i))).collect();
    for section in [Section::Instances, Section::InstanceProfiles, Section::Roles] {
        for (index, holding) in leaving.iter().enumerate().filter(|(_, holding)| holding.address.section == section) {
            let fate = fates[index];
            for &needed in holding.needs().iter().filter_map(|arn| by_arn.get(arn)).filter(|_| fate != Fate::Gone) {
                fates[needed] = fates[needed].max(fate);
            }
        }
    }
    for (index, holding) in leaving.iter().enumerate() {
        let role = holding.grant().and_then(|grant| by_arn.get(&grant.role)).map(|&role| fates[role]);
        if let Some(fate @ (Fate::Keep | Fate::Postpone)) = role
            && fates[index] == Fate::Delete
            && (!holding.is_live() || is_replaced(draft, holding))
        {
            fates[index] = fate;
        }
    }
}

/// Whether something else takes its place, as against its having left the spec.
pub fn is_replaced(draft: &Draft<'_>, holding: &Holding) -> bool {
    let (spec, key) = (draft.scene.spec, &holding.address.key);
    match &holding.thing {
        Thing::Instance(held) => spec.instances.get(key).is_some_and(|group| held.index < group.count),
        Thing::Grant(held) => spec.bucket_grants.get(key).is_some_and(|grant| {
            let old_role =
                draft.scene.holdings.iter().find(|h| h.role().is_some_and(|role| role.entity.arn == held.role));
            grant.bucket == held.bucket
                && old_role.is_some_and(|role| grant.role == Reference::Key(role.address.key.clone()))
        }),
        _ => draft.identities.contains_key(&holding.address),
    }
}

/// Whether `$LATEST` or an alias that this plan does not move runs on the role. Warns of either, and of versions.
fn is_still_served(draft: &mut Draft<'_>, holding: &Holding, role: &HeldRole) -> bool {
    let (arn, seen) = (role.entity.arn.as_str(), draft.seen);
    let (mut users, mut versions) = (Vec::new(), Vec::new());
    for (function, facts) in role.functions.iter().filter_map(|name| Some((name, seen.functions.get(name)?))) {
        let stays = |name: &str| !draft.moved.contains(&(function.clone(), name.into()));
        if facts.latest.role == arn && stays(LATEST) {
            users.push(format!("the function {function}"));
        }
        let pinned = facts.aliases.iter().filter(|alias| alias.version != LATEST && stays(&alias.name));
        let on_it = pinned.filter(|alias| facts.roles_of(alias).any(|role| role == arn));
        users.extend(on_it.map(|alias| format!("the alias {} of {function}", alias.name)));
        let on_it = facts.versions.iter().filter(|view| view.version != LATEST && view.role == arn);
        versions.extend(on_it.map(|view| format!("{function}:{}", view.version)));
    }
    let name = role.entity.name();
    if !users.is_empty() {
        draft.warn(
            &holding.address,
            format!("the old role {name} is kept, because {} still uses it", users.join(" and ")),
        );
    } else if !versions.is_empty() {
        let versions = settle_spec::shortened(&versions.join(", "), 300);
        draft.warn(&holding.address, format!("once {name} is deleted, these versions can no longer run: {versions}"));
    }
    !users.is_empty()
}

/// A role remembers its drain, in case it is deleted by a later run that comes sooner than that.
fn note_drains(draft: &mut Draft<'_>) {
    let now = draft.scene.now;
    for holding in &mut draft.plan.holdings {
        let Thing::Role(role) = &mut holding.thing else { continue };
        let target = Target::role(&role.entity.arn);
        let left = holding.written_at.map_or(0, |at| at.plus(role.drain).since(now).as_secs_f64().ceil() as u32);
        match draft.drains.get_mut(&target) {
            Some(drain) => {
                *drain = left.max(*drain);
                (role.drain, holding.written_at) = (*drain, None);
            }
            None if left > 0 && role.drain > 0 => drop(draft.drains.insert(target, left)),
            None => role.drain = 0,
        }
    }
}
