//! A run as it stands, or as it ended.

use settle_core::api::{Action, Change, Outputs, RunView, Status, StepStatus, StepView};

use super::{
    fault::{fault, warnings},
    sheet::{Sheet, Tone},
    timeline::timeline,
    words::{
        api_word, by_resource, count, current_wait, end_or_now, location, run_duration, run_status, step_mark,
        timestamp,
    },
};

/// The verdict and the outputs, for the command that started the run.
pub fn outcome(sheet: &mut Sheet, run: &RunView) {
    verdict(sheet, run);
    outputs(sheet, run);
}

/// The warnings, the cause of a failure, and what was rolled back.
pub fn errors_and_rollback(sheet: &mut Sheet, run: &RunView) {
    warnings_and_error(sheet, run);
    let resources = by_resource(&run.steps, |step| &step.resource);
    let undone: Vec<_> = resources.iter().filter_map(|(resource, steps)| undone_line(resource, steps)).collect();
    if !undone.is_empty() {
        sheet.gap();
        sheet.line(0, [Tone::Strong.of("Rolled back")]);
        sheet.list(2, &undone);
    }
    sheet.gap();
}

fn undone_line(resource: &str, steps: &[&StepView]) -> Option<String> {
    let changes = steps.iter().filter(|step| !matches!(step.action, Change::Check | Change::Wait));
    let mut undone = changes.filter(|step| step.status == StepStatus::Undone);
    let first = &undone.next()?.summary;
    Some(match undone.count() {
        0 => format!("{resource}: {first}"),
        others => format!("{resource}: {first}, and {}", count(others, "more step")),
    })
}

fn warnings_and_error(sheet: &mut Sheet, run: &RunView) {
    warnings(sheet, &run.warnings);
    if let Some(error) = &run.error {
        fault(sheet, error, None);
    }
}

pub fn status(sheet: &mut Sheet, run: &RunView, as_timeline: bool) {
    verdict(sheet, run);
    let (at, door, location) = (timestamp(run.requested_at), api_word(run.door), location(&run.account, &run.region));
    let origin = format!("Requested {at} by {} ({door}){location}", run.requested_by);
    sheet.line(0, [Tone::Faint.of(origin)]);
    sheet.gap();
    if as_timeline {
        timeline(sheet, run);
    } else {
        steps(sheet, run);
    }
    if !run.warnings.is_empty() || run.error.is_some() {
        sheet.gap();
    }
    warnings_and_error(sheet, run);
    if !as_timeline {
        outputs(sheet, run);
    }
}

fn verdict(sheet: &mut Sheet, run: &RunView) {
    let took = run_duration(run);
    let ending = match run.status {
        Status::Succeeded if run.steps.is_empty() && run.action == Action::Apply => {
            format!(" in {took}, with no changes.")
        }
        Status::Succeeded => format!(" in {took}."),
        Status::Failed if run.error.as_ref().is_some_and(|fault| fault.refused) => {
            format!(" after {took}. Its plan was refused, and the account is as it was.")
        }
        Status::Failed | Status::Cancelled => format!(" after {took}. The account is as it was."),
        Status::Stuck => format!(" after {took}."),
        Status::Superseded => " by a newer request before it started.".to_owned(),
        Status::Queued | Status::Running | Status::RollingBack => format!(" for {took}."),
    };
    sheet.line(
        0,
        [
            Tone::Strong.of(&run.deployment),
            Tone::Plain.of(format!(": {} ", api_word(run.action))),
            run_status(run.status),
            Tone::Plain.of(ending),
            Tone::Faint.of(format!(" Run {}", run.id)),
        ],
    );
}

fn steps(sheet: &mut Sheet, run: &RunView) {
    for (resource, steps) in by_resource(&run.steps, |step| &step.resource) {
        sheet.line(0, [Tone::Strong.of(resource)]);
        for step in steps {
            let notes = step_notes(step, run);
            let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
            sheet.line(2, [step_mark(step.status), Tone::Plain.of(&step.summary), Tone::Faint.of(notes)]);
        }
    }
}

fn step_notes(step: &StepView, run: &RunView) -> Vec<String> {
    let mut notes = Vec::new();
    if step.status != StepStatus::Done {
        notes.push(api_word(step.status));
    }
    if let Some(reason) = current_wait(step) {
        if reason != step.summary {
            notes.push(reason.to_owned());
        }
        if let Some(since) = step.waiting_since {
            notes.push(format!("{} s", end_or_now(run).since(since).as_secs()));
        }
    }
    if step.attempts > 1 {
        notes.push(format!("{} attempts", step.attempts));
    }
    notes
}

/// Lists the outputs under the names that `--json` and `!GetAtt` use.
fn outputs(sheet: &mut Sheet, run: &RunView) {
    let Outputs { roles, policies, instance_profiles, instances } = &run.outputs;
    let mut rows = Vec::new();
    for (section, entries) in [("policies", policies), ("roles", roles), ("instanceProfiles", instance_profiles)] {
        rows.extend(entries.iter().map(|(key, named)| (format!("{section}.{key}.arn"), named.arn.clone())));
    }
    for (key, fleet) in instances {
        rows.push((format!("instances.{key}.ids"), fleet.ids.join(" ")));
        rows.push((format!("instances.{key}.privateIps"), fleet.private_ips.join(" ")));
    }
    if run.status == Status::Succeeded && !rows.is_empty() {
        sheet.gap();
        sheet.line(0, [Tone::Strong.of("Outputs")]);
        sheet.pairs(2, &rows);
    }
}
