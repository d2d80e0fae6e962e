//! A run as it stands, or as it ended.

use settle_core::api::{Action, Change, Outputs, RunView, Status, StepStatus, StepView};

use super::{
    fault::{fault, warnings},
    sheet::{Sheet, Tone},
    timeline::timeline,
    words::{by_resource, count, current_wait, horizon, moment, run_duration, run_status, step_mark, word},
};

/// The verdict and the outputs, for the command that started the run.
pub fn outcome(sheet: &mut Sheet, run: &RunView) {
    verdict(sheet, run);
    outputs(sheet, run);
}

/// The warnings, the cause of a failure, and what was rolled back.
pub fn trouble(sheet: &mut Sheet, run: &RunView) {
    warnings(sheet, &run.warnings);
    if let Some(error) = &run.error {
        fault(sheet, error, None);
    }
    let undone = |(resource, steps): (_, Vec<&StepView>)| {
        let changes = steps.iter().filter(|step| !matches!(step.action, Change::Check | Change::Wait));
        let undone: Vec<_> = changes.filter(|it| it.status == StepStatus::Undone).map(|it| &*it.summary).collect();
        match undone[..] {
            [] => None,
            [only] => Some(format!("{resource}: {only}")),
            [first, ..] => Some(format!("{resource}: {first}, and {}", count(undone.len() - 1, "more step"))),
        }
    };
    let undone: Vec<_> = by_resource(&run.steps, |step| &step.resource).into_iter().filter_map(undone).collect();
    if !undone.is_empty() {
        sheet.gap();
        sheet.line(0, [Tone::Strong.of("Rolled back")]);
        undone.into_iter().for_each(|line| sheet.line(2, [Tone::Plain.of(line)]));
    }
    sheet.gap();
}

pub fn status(sheet: &mut Sheet, run: &RunView, as_timeline: bool) {
    verdict(sheet, run);
    let origin = format!("Requested {} by {} ({})", moment(run.requested_at), run.requested_by, word(run.door));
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
    warnings(sheet, &run.warnings);
    if let Some(error) = &run.error {
        fault(sheet, error, None);
    }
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
        Status::Failed | Status::Cancelled => format!(" after {took}. The account is as it was."),
        Status::Stuck => format!(" after {took}."),
        Status::Superseded => " by a newer request before it started.".to_owned(),
        Status::Queued | Status::Running | Status::RollingBack => format!(" for {took}."),
    };
    sheet.line(
        0,
        [
            Tone::Strong.of(&run.deployment),
            Tone::Plain.of(format!(": {} ", word(run.action))),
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
            let (tone, mark) = step_mark(step.status);
            let mut notes = Vec::new();
            notes.extend((step.status != StepStatus::Done).then(|| word(step.status)));
            notes.extend(current_wait(step).filter(|reason| *reason != step.summary).map(str::to_owned));
            let waited = current_wait(step).and(step.waiting_since);
            notes.extend(waited.map(|since| format!("{} s", horizon(run).since(since).as_secs())));
            notes.extend((step.attempts > 1).then(|| format!("{} attempts", step.attempts)));
            let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
            sheet.line(2, [tone.of(format!("{mark} ")), Tone::Plain.of(&step.summary), Tone::Faint.of(notes)]);
        }
    }
}

/// Under the names that `--json` and `!GetAtt` use.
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
