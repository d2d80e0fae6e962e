//! A plan or a drift report, by resource.

use settle_core::api::{Change, PlanView, PlannedStep};

use super::{
    access,
    diff::diff,
    fault::warnings,
    sheet::{Sheet, Span, Tone},
    words::{api_word, by_resource, count, location},
};

/// The changes that are counted, from the most drastic down.
const CHANGES: [Change; 9] = [
    Change::Replace,
    Change::Terminate,
    Change::Delete,
    Change::Create,
    Change::Adopt,
    Change::Update,
    Change::Attach,
    Change::Detach,
    Change::Forget,
];

pub fn plan(sheet: &mut Sheet, name: &str, plan: &PlanView) {
    if plan.steps.is_empty() {
        warnings(sheet, &plan.warnings);
        sheet.line(
            0,
            [
                Tone::Good.of("No changes"),
                Tone::Plain.of(format!(" to {name}{}.", location(&plan.account, &plan.region))),
            ],
        );
    } else {
        sheet.line(
            0,
            [Tone::Strong.of(format!("Plan for {name}")), Tone::Plain.of(location(&plan.account, &plan.region))],
        );
        access::changes(sheet, &plan.access);
        steps(sheet, plan, "Plan");
    }
    sheet.line(0, [Tone::Faint.of(format!("Digest: {}", plan.digest))]);
}

pub fn drift(sheet: &mut Sheet, name: &str, report: &PlanView) {
    if report.steps.is_empty() {
        warnings(sheet, &report.warnings);
        sheet.line(0, [Tone::Good.of("No drift"), Tone::Plain.of(format!(" in {name}."))]);
    } else {
        sheet.line(0, [Tone::Strong.of(format!("{name} has drifted. `settle drift {name} --repair` would do this:"))]);
        steps(sheet, report, "Repair");
    }
}

fn steps(sheet: &mut Sheet, plan: &PlanView, title: &str) {
    steps_by_resource(sheet, &plan.steps);
    sheet.gap();
    warnings(sheet, &plan.warnings);
    sheet.gap();
    sheet.line(0, [Tone::Strong.of(format!("{title}: ")), Tone::Plain.of(totals(&plan.steps))]);
    // The destructive changes are repeated here, because the top of a long plan scrolls away.
    destructive_totals(sheet, 2, &plan.steps);
}

pub(super) fn steps_by_resource(sheet: &mut Sheet, steps: &[PlannedStep]) {
    for (resource, steps) in &by_resource(steps, |step| &step.resource) {
        sheet.gap();
        let labels = destructive_changes(steps).into_iter().flat_map(|change| [Tone::Plain.of("  "), label(change)]);
        sheet.line(0, [Tone::Strong.of(*resource)].into_iter().chain(labels));
        let mut above = None;
        for &current in steps {
            step(sheet, current, above);
            above = Some(current);
        }
    }
}

pub(super) fn destructive_totals(sheet: &mut Sheet, indent: usize, steps: &[PlannedStep]) {
    let resources = by_resource(steps, |step| &step.resource);
    for change in CHANGES {
        let affected = resources.iter().filter(|(_, steps)| destructive_changes(steps).contains(&change));
        let names: Vec<_> = affected.map(|(resource, _)| *resource).collect();
        if !names.is_empty() {
            sheet.line(indent, [label(change), Tone::Plain.of(format!(" {}", names.join(", ")))]);
        }
    }
}

/// Leaves out a reason or a diff that repeats the step above, which keeps a fleet's plan short.
fn step(sheet: &mut Sheet, step: &PlannedStep, above: Option<&PlannedStep>) {
    let above = above.filter(|above| above.action == step.action);
    let repeats_reason = step.reason.is_empty() || above.is_some_and(|above| above.reason == step.reason);
    let reason = if repeats_reason { String::new() } else { format!(" ({})", step.reason) };
    sheet.line(2, [summary(step), Tone::Faint.of(reason)]);
    if !above.is_some_and(|above| above.before == step.before && above.after == step.after) {
        diff(sheet, 6, &step.before, &step.after);
    }
}

pub(super) fn totals(steps: &[PlannedStep]) -> String {
    let total = |change: Change| {
        // One step may terminate several instances.
        let size = |step: &PlannedStep| step.before["ids"].as_array().map_or(1, Vec::len);
        let number: usize = steps.iter().filter(|step| step.action == change).map(size).sum();
        (number > 0).then(|| format!("{number} to {}", api_word(change)))
    };
    let totals: Vec<_> = CHANGES.into_iter().filter_map(total).collect();
    format!("{}.", if totals.is_empty() { count(steps.len(), "step") } else { totals.join(", ") })
}

/// The changes to one resource that cannot be undone, and that its heading therefore names.
fn destructive_changes(steps: &[&PlannedStep]) -> Vec<Change> {
    let has = |change: &Change| steps.iter().any(|step| step.action == *change);
    let mut changes: Vec<_> = [Change::Replace, Change::Terminate].into_iter().filter(has).collect();
    // The deletion of an inline policy or an old version has no ARN in its step, and leaves the resource in place.
    let is_deleted = steps.iter().any(|step| step.action == Change::Delete && step.before["arn"].is_string());
    if is_deleted && !has(&Change::Replace) {
        changes.push(Change::Delete);
    }
    changes
}

fn label(change: Change) -> Span {
    Tone::Alarm.of(api_word(change).to_uppercase())
}

fn summary(step: &PlannedStep) -> Span {
    let marked = |mark: char| format!("{mark} {}", step.summary);
    match step.action {
        Change::Create | Change::Attach | Change::Adopt => Tone::Good.of(marked('+')),
        Change::Update => Tone::Caution.of(marked('~')),
        Change::Replace => Tone::Bad.of(marked('±')),
        Change::Detach | Change::Delete | Change::Terminate => Tone::Bad.of(marked('-')),
        Change::Forget => Tone::Caution.of(marked('/')),
        Change::Check | Change::Wait => Tone::Faint.of(marked('·')),
    }
}
