//! A plan or a drift report, by resource.

use settle_core::api::{Change, PlanView, PlannedStep};

use super::{
    diff::diff,
    fault::warnings,
    sheet::{Sheet, Span, Tone},
    words::{by_resource, count, word},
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
        sheet.line(0, [Tone::Good.of("No changes"), Tone::Plain.of(format!(" to {name}."))]);
    } else {
        sheet.line(0, [Tone::Strong.of(format!("Plan for {name}"))]);
        steps(sheet, plan, "Plan");
    }
    sheet.line(0, [Tone::Faint.of(format!("Digest: {}", plan.digest))]);
}

pub fn drift(sheet: &mut Sheet, name: &str, report: &PlanView) {
    if report.steps.is_empty() {
        warnings(sheet, &report.warnings);
        sheet.line(0, [Tone::Good.of("No drift"), Tone::Plain.of(format!(" in {name}."))]);
    } else {
        sheet.line(0, [Tone::Strong.of(format!("{name} has drifted. Applying its spec again would do this:"))]);
        steps(sheet, report, "Repair");
    }
}

fn steps(sheet: &mut Sheet, plan: &PlanView, title: &str) {
    let resources = by_resource(&plan.steps, |step| &step.resource);
    for (resource, steps) in &resources {
        sheet.gap();
        let labels = alarms(steps).into_iter().flat_map(|change| [Tone::Plain.of("  "), label(change)]);
        sheet.line(0, [Tone::Strong.of(*resource)].into_iter().chain(labels));
        for (index, this) in steps.iter().enumerate() {
            step(sheet, this, index.checked_sub(1).map(|previous| steps[previous]));
        }
    }
    sheet.gap();
    warnings(sheet, &plan.warnings);
    sheet.gap();
    sheet.line(0, [Tone::Strong.of(format!("{title}: ")), Tone::Plain.of(totals(&plan.steps))]);
    // Once more at the end, where a long plan leaves the reader.
    for change in CHANGES {
        let hit = resources.iter().filter(|(_, steps)| alarms(steps).contains(&change));
        let names: Vec<_> = hit.map(|(resource, _)| *resource).collect();
        if !names.is_empty() {
            sheet.line(2, [label(change), Tone::Plain.of(format!(" {}", names.join(", ")))]);
        }
    }
}

/// What a step shares with the one above is said once, which keeps a fleet short.
fn step(sheet: &mut Sheet, step: &PlannedStep, above: Option<&PlannedStep>) {
    let (tone, mark) = mark(step.action);
    let above = above.filter(|above| above.action == step.action);
    let repeats_reason = step.reason.is_empty() || above.is_some_and(|above| above.reason == step.reason);
    let reason = if repeats_reason { String::new() } else { format!(" ({})", step.reason) };
    sheet.line(2, [tone.of(format!("{mark} {}", step.summary)), Tone::Faint.of(reason)]);
    if !above.is_some_and(|above| (&above.before, &above.after) == (&step.before, &step.after)) {
        diff(sheet, 6, &step.before, &step.after);
    }
}

fn totals(steps: &[PlannedStep]) -> String {
    let total = |change: Change| {
        // One step may terminate several instances.
        let size = |step: &PlannedStep| step.before["ids"].as_array().map_or(1, Vec::len);
        let number: usize = steps.iter().filter(|step| step.action == change).map(size).sum();
        (number > 0).then(|| format!("{number} to {}", word(change)))
    };
    let totals: Vec<_> = CHANGES.into_iter().filter_map(total).collect();
    format!("{}.", if totals.is_empty() { count(steps.len(), "step") } else { totals.join(", ") })
}

/// What a reader must not miss about one resource.
fn alarms(steps: &[&PlannedStep]) -> Vec<Change> {
    let has = |change| steps.iter().any(|step| step.action == change);
    // An inline policy or an old version has no ARN in its step, and its resource lives on.
    let goes = steps.iter().any(|step| step.action == Change::Delete && step.before["arn"].is_string());
    let alarms = [Change::Replace, Change::Terminate].into_iter().filter(|change| has(*change));
    alarms.chain((goes && !has(Change::Replace)).then_some(Change::Delete)).collect()
}

fn label(change: Change) -> Span {
    Tone::Alarm.of(word(change).to_uppercase())
}

fn mark(change: Change) -> (Tone, &'static str) {
    match change {
        Change::Create | Change::Attach | Change::Adopt => (Tone::Good, "+"),
        Change::Update => (Tone::Caution, "~"),
        Change::Replace => (Tone::Bad, "±"),
        Change::Detach | Change::Delete | Change::Terminate => (Tone::Bad, "-"),
        Change::Forget => (Tone::Caution, "/"),
        Change::Check | Change::Wait => (Tone::Faint, "·"),
    }
}
