//! A plan or a drift report, by resource.

use settle_core::api::{Change, PlanView, PlannedStep};

use super::{
    diff::diff,
    fault::warnings,
    sheet::{Sheet, Tone},
    words::{by_resource, count, word},
};

/// From the most drastic down: a resource is marked with the first that it has.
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
        let alarm = most_drastic(steps).filter(|change| is_drastic(*change));
        let alarm = alarm.map(|change| [Tone::Plain.of("  "), Tone::Alarm.of(word(change).to_uppercase())]);
        sheet.line(0, [Tone::Strong.of(*resource)].into_iter().chain(alarm.into_iter().flatten()));
        for (index, this) in steps.iter().enumerate() {
            step(sheet, this, index.checked_sub(1).map(|previous| steps[previous]));
        }
    }
    sheet.gap();
    warnings(sheet, &plan.warnings);
    sheet.gap();
    sheet.line(0, [Tone::Strong.of(format!("{title}: ")), Tone::Plain.of(totals(&plan.steps))]);
    // Once more at the end, where a long plan leaves the reader.
    for change in CHANGES.into_iter().filter(|change| is_drastic(*change)) {
        let hit = resources.iter().filter(|(_, steps)| steps.iter().any(|step| step.action == change));
        let names: Vec<_> = hit.map(|(resource, _)| *resource).collect();
        if !names.is_empty() {
            let label = Tone::Alarm.of(word(change).to_uppercase());
            sheet.line(2, [label, Tone::Plain.of(format!(" {}", names.join(", ")))]);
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
        let number = steps.iter().filter(|step| step.action == change).count();
        (number > 0).then(|| format!("{number} to {}", word(change)))
    };
    let totals: Vec<_> = CHANGES.into_iter().filter_map(total).collect();
    format!("{}.", if totals.is_empty() { count(steps.len(), "step") } else { totals.join(", ") })
}

fn most_drastic(steps: &[&PlannedStep]) -> Option<Change> {
    CHANGES.into_iter().find(|change| steps.iter().any(|step| step.action == *change))
}

fn is_drastic(change: Change) -> bool {
    matches!(change, Change::Replace | Change::Terminate | Change::Delete)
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
