//! What a run that has stopped leaves behind: its status, and the next inventory. A pure function.

use std::collections::{BTreeMap, BTreeSet};

use settle_spec::shortened;

use super::{advance::out_of_time, schedule::Schedule};
use crate::{
    Fault, Kind, Time,
    api::{Phase, Status, Warning},
    inventory::{Holding, Standing, Thing},
    limits::MAX_NOTES,
    op::Op,
    plan::{Plan, Stage, StepId},
    store::{Entry, Journal, Run},
};

pub struct Ledger {
    pub status: Status,
    pub fault: Option<Fault>,
    pub warnings: Vec<Warning>,
    pub holdings: Vec<Holding>,
    /// What may yet turn up, because a call for it was unanswered. Those that are still held have a `written_at`.
    pub tombstones: Vec<Holding>,
}

pub fn close(run: &Run, old: &[Holding], plan: &Plan, journal: &Journal, now: Time) -> Ledger {
    let schedule = Schedule::of(run.progress.phase, plan, journal, run.progress.committed_at);
    let cause = || schedule.fault().cloned().unwrap_or_else(|| out_of_time(plan, &schedule, now));
    let unfinished: Vec<_> = schedule.unfinished().map(|(id, _)| id).collect();
    let planned = with_results(plan, journal);
    let mut ledger = match run.progress.phase {
        Phase::Retire => committed(plan, planned, &unfinished, cause),
        _ => rolled_back(run, old, plan, planned, journal, &unfinished, cause),
    };
    for (id, entry) in journal.entries() {
        let step = &plan.steps[id];
        let warning = entry.memo.warning.clone();
        ledger.warnings.extend(warning.map(|message| Warning { resource: step.resource.to_string(), message }));
    }
    let written = tokens(plan, journal.entries().filter(|(_, entry)| entry.may_have_written()).map(|(id, _)| id));
    for holding in &mut ledger.holdings {
        let began_to_drain = holding.written_at.is_none() && holding.role().is_some_and(|role| role.drain > 0);
        // A stuck rollback may or may not have put back what was borrowed, so until a commit only a read can tell.
        let is_unknown = run.progress.phase != Phase::Retire && holding.is_borrowed() && holding.written_at.is_none();
        if began_to_drain || (written.contains(&holding.token) && !is_unknown) {
            holding.written_at = Some(now);
        }
    }
    if ledger.status == Status::Stuck && run.progress.phase == Phase::RollBack {
        pass_drains_on(&mut ledger.holdings, plan, journal, now);
    }
    // An unanswered create may land even after a later run has deleted what its retry made.
    let is_create = |id: &StepId| {
        matches!(plan.steps[*id].op, Some(Op::CreateRole { .. } | Op::CreatePolicy { .. } | Op::CreateProfile { .. }))
    };
    let in_doubt = journal.forward.iter().filter(|(_, entry)| entry.is_in_doubt()).map(|(id, _)| *id);
    let doubted = tokens(plan, in_doubt.filter(is_create));
    ledger.tombstones.extend(ledger.holdings.iter().filter(|holding| doubted.contains(&holding.token)).cloned());
    ledger
}

fn committed(plan: &Plan, mut holdings: Vec<Holding>, unfinished: &[StepId], cause: impl Fn() -> Fault) -> Ledger {
    let is_done = |id: &StepId| !unfinished.contains(id);
    let removed = tokens(plan, (0..plan.steps.len()).filter(|&id| plan.steps[id].removes).filter(is_done));
    holdings.retain(|holding| !removed.contains(&holding.token));
    let mut ledger =
        Ledger { status: Status::Succeeded, fault: None, warnings: Vec::new(), holdings, tombstones: Vec::new() };
    if unfinished.iter().any(|&id| plan.steps[id].stage == Stage::Revoke) {
        let mut fault = cause();
        fault.remaining = remaining(plan, &ledger.holdings, unfinished, "");
        (ledger.status, ledger.fault) = (Status::Stuck, Some(fault));
    } else if !unfinished.is_empty() {
        let cause = cause();
        for step in unfinished.iter().map(|&id| &plan.steps[id]).filter(|step| step.removes) {
            let message =
                format!("could not {}; the next run tries again. {}", step.summary, shortened(&cause.message, 500));
            ledger.warnings.push(Warning { resource: step.resource.to_string(), message });
        }
    }
    ledger
}

fn rolled_back(
    run: &Run,
    old: &[Holding],
    plan: &Plan,
    planned: Vec<Holding>,
    journal: &Journal,
    unfinished: &[StepId],
    cause: impl Fn() -> Fault,
) -> Ledger {
    let mut fault = run.progress.fault.clone().unwrap_or_else(|| Kind::Internal.fault("the run stopped short"));
    let mut status = if fault.kind == Kind::Cancelled { Status::Cancelled } else { Status::Failed };
    if !unfinished.is_empty() {
        let cause = cause();
        status = Status::Stuck;
        fault.message += &format!(". The rollback could not finish: {cause}");
        fault.hint = Some(format!("{} The next run clears what remains.", cause.hint.as_deref().unwrap_or_default()));
        fault.remaining = remaining(plan, &planned, unfinished, "undo: ");
    }
    let left = tokens(plan, unfinished.iter().copied());
    let unsure = |entry: &Entry| entry.is_in_doubt() || entry.memo.unseen;
    let doubted = tokens(plan, journal.entries().filter(|(_, entry)| unsure(entry)).map(|(id, _)| id));
    let mut ledger =
        Ledger { status, fault: Some(fault), warnings: Vec::new(), holdings: old.into(), tombstones: vec![] };
    ledger.warnings.extend(repairs_left(plan, journal));
    for mut holding in planned {
        if let Some(known) = ledger.holdings.iter_mut().find(|known| known.token == holding.token) {
            let is_left = left.contains(&holding.token);
            // A tag that could not be taken off again must not pass for somebody else's.
            if let (true, Some(known), Some(planned)) = (is_left, known.thing.tags_mut(), holding.thing.tags_mut()) {
                planned.append(known);
                *known = std::mem::take(planned);
            }
            match (&mut known.thing, holding.thing) {
                (Thing::Role(known), Thing::Role(role)) => {
                    known.functions.extend(role.functions);
                    known.former_inline_policies.extend(role.inline_policies.into_keys().filter(|_| is_left));
                }
                // An alias that could not be moved back is ours to put back later.
                (Thing::Function(known), Thing::Function(function)) if is_left => {
                    known.aliases.extend(function.aliases)
                }
                _ => {}
            }
            continue;
        }
        let adopted = holding.is_adopted();
        if left.contains(&holding.token) {
            // A function or an association stays live, so that the next plan puts back what it had.
            holding.lifecycle = settle_spec::Lifecycle::default();
            if holding.function().is_none() && holding.association().is_none() {
                holding.standing = Standing::Retiring;
            }
            if adopted {
                let undos = unfinished
                    .iter()
                    .rev()
                    .map(|&id| &plan.steps[id])
                    .filter(|step| step.holdings.contains(&holding.token));
                holding.give_back = undos.filter_map(|step| step.undo.clone()).collect();
            }
            ledger.holdings.push(holding);
        } else if doubted.contains(&holding.token) && !adopted && !holding.is_borrowed() {
            ledger.tombstones.push(holding);
        }
    }
    ledger
}

/// A rollback that stuck may have taken a function off its old or its new role with no drain. The next run must.
fn pass_drains_on(holdings: &mut [Holding], plan: &Plan, journal: &Journal, now: Time) {
    for step in journal.forward.keys().map(|&id| &plan.steps[id]) {
        let Some(Op::SwitchRole { function, .. } | Op::Publish { function, .. }) = &step.op else { continue };
        for holding in holdings.iter_mut() {
            if let Thing::Role(role) = &mut holding.thing
                && role.functions.contains(function)
            {
                (role.drain, holding.written_at) = (role.drain.max(step.undo_hold), Some(now));
            }
        }
    }
}

/// A repair has no undo when the read behind it may have been stale.
fn repairs_left(plan: &Plan, journal: &Journal) -> impl Iterator<Item = Warning> {
    let written = journal.forward.iter().filter(|(_, entry)| entry.may_have_written()).map(|(&id, _)| &plan.steps[id]);
    written.filter(|step| step.undo.is_none() && !step.holdings.is_empty()).map(|step| Warning {
        resource: step.resource.to_string(),
        message: format!("this repair was not rolled back: {}", step.summary),
    })
}

fn tokens(plan: &Plan, steps: impl Iterator<Item = StepId>) -> BTreeSet<&String> {
    steps.flat_map(|id| &plan.steps[id].holdings).collect()
}

/// The plan's holdings, with the ids that only AWS could give.
fn with_results(plan: &Plan, journal: &Journal) -> Vec<Holding> {
    let mut made = BTreeMap::new();
    for (&id, entry) in &journal.forward {
        let step = &plan.steps[id];
        if let Some(Op::CreateRole { .. } | Op::CreatePolicy { .. } | Op::PutPolicyDocument { .. } | Op::Launch(_)) =
            step.op
        {
            made.extend(step.holdings.first().zip(entry.memo.made.clone()));
        }
    }
    let private_ips: BTreeMap<_, _> = journal.forward.values().flat_map(|entry| &entry.memo.private_ips).collect();
    let mut holdings = plan.holdings.clone();
    for holding in &mut holdings {
        match (&mut holding.thing, made.remove(&holding.token)) {
            (Thing::Role(role), Some(id)) => role.id = Some(id),
            (Thing::Policy(policy), Some(version)) => policy.version = version,
            (Thing::Instance(instance), Some(id)) => {
                instance.private_ip = private_ips.get(&id).map(|ip| ip.to_string());
                instance.id = Some(id);
            }
            _ => {}
        }
    }
    holdings
}

fn remaining(plan: &Plan, holdings: &[Holding], unfinished: &[StepId], prefix: &str) -> Vec<String> {
    let lines = unfinished.iter().map(|&id| &plan.steps[id]).filter(|step| !step.holdings.is_empty()).map(|step| {
        let things = holdings.iter().filter(|holding| step.holdings.contains(&holding.token)).map(Holding::describe);
        shortened(
            &format!("{}: {prefix}{} ({})", step.resource, step.summary, things.collect::<Vec<_>>().join(", ")),
            1200,
        )
    });
    let mut lines: Vec<_> = lines.collect();
    if lines.len() > MAX_NOTES {
        let more = lines.drain(MAX_NOTES..).count();
        lines.push(format!("and {more} more; `settle plan` lists all"));
    }
    lines
}
