//! Deployments, runs, and the installation itself.

use serde_json::Value;
use settle_core::api::{DeploymentView, DriftCheck, KeptView, LogLine, RunView};

use super::{
    fault::fault,
    fields::fields_without,
    sheet::{Sheet, Span, Tone},
    words::{api_word, run_duration, run_status, timestamp},
};

pub fn deployments(sheet: &mut Sheet, deployments: &[DeploymentView]) {
    if deployments.is_empty() {
        return sheet.line(0, [Tone::Plain.of("No deployments. `settle apply FILE` makes one.")]);
    }
    let row = |deployment: &DeploymentView| {
        let run = deployment.latest_run.as_ref();
        let of_run = |text: fn(&RunView) -> String| Tone::Plain.of(run.map_or_else(|| "-".to_owned(), text));
        vec![
            Tone::Strong.of(&deployment.name),
            run.map_or_else(|| Tone::Plain.of("-"), |run| run_status(run.status)),
            of_run(|run| api_word(run.action)),
            of_run(|run| timestamp(run.requested_at)),
            Tone::Plain.of(deployment.stack_id.as_deref().map_or("-", stack_name)),
            Tone::Plain.of(&deployment.account),
            Tone::Plain.of(&deployment.region),
        ]
    };
    table(sheet, &["NAME", "STATUS", "ACTION", "REQUESTED", "STACK", "ACCOUNT", "REGION"], deployments.iter().map(row));
}

pub fn runs(sheet: &mut Sheet, name: &str, runs: &[RunView]) {
    if runs.is_empty() {
        return sheet.line(0, [Tone::Plain.of(format!("{name} has no runs."))]);
    }
    let row = |run: &RunView| {
        vec![
            Tone::Plain.of(&run.id),
            run_status(run.status),
            Tone::Plain.of(api_word(run.action)),
            Tone::Plain.of(timestamp(run.requested_at)),
            Tone::Plain.of(run_duration(run)),
            Tone::Plain.of(api_word(run.door)),
            Tone::Plain.of(&run.requested_by),
        ]
    };
    table(sheet, &["RUN", "STATUS", "ACTION", "REQUESTED", "TOOK", "DOOR", "BY"], runs.iter().map(row));
}

pub fn deployment_notes(sheet: &mut Sheet, deployment: &DeploymentView, last_check: Option<&DriftCheck>) {
    if let Some(DriftCheck { at, error: Some(error), .. }) = last_check {
        sheet.gap();
        sheet.line(0, [Tone::Caution.of(format!("The last drift check, at {}, failed.", timestamp(*at)))]);
        fault(sheet, error, None);
    }
    if let Some(stack) = &deployment.stack_id {
        sheet.gap();
        sheet.line(0, [Tone::Plain.of(format!("Owned by the CloudFormation stack {}.", stack_name(stack)))]);
    }
    if !deployment.retiring.is_empty() {
        sheet.gap();
        sheet.line(0, [Tone::Strong.of("Replaced, and still in place")]);
        for id in &deployment.retiring {
            let kept = deployment.kept.iter().find(|kept| kept.id == *id);
            sheet.line(2, [Tone::Plain.of(id), Tone::Faint.of(kept.map(kept_until).unwrap_or_default())]);
        }
    }
}

fn kept_until(kept: &KeptView) -> String {
    let until = kept.until.map_or_else(|| "it is retired".into(), timestamp);
    let used = kept.last_used.map(|at| format!("; put off, since it was used at {}", timestamp(at)));
    format!("  kept until {until}{}", used.unwrap_or_default())
}

/// One line for each value, by its path.
pub fn outputs(sheet: &mut Sheet, outputs: &Value) {
    let fields = fields_without(outputs, &[]).into_iter();
    sheet.pairs(0, &fields.map(|(path, values)| (path, values.join(", "))).collect::<Vec<_>>());
}

pub fn logs(sheet: &mut Sheet, lines: &[LogLine]) {
    for line in lines {
        let tone = match line.level.as_str() {
            "ERROR" => Tone::Bad,
            "WARN" => Tone::Caution,
            _ => Tone::Plain,
        };
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let fields = line.fields.iter().filter(|(name, _)| *name != "requestId");
        let fields: String = fields.map(|(name, value)| format!(" {name}={}", text(value))).collect();
        let origin = format!("{} {} {} ", line.time, line.level, line.function.as_deref().unwrap_or("-"));
        sheet.line(0, [Tone::Faint.of(origin), tone.of(&line.message), Tone::Faint.of(fields)]);
    }
}

pub fn info(sheet: &mut Sheet, address: &str, info: &Value) {
    let fields = fields_without(info, &[]).into_iter();
    let listed = |values: Vec<String>| if values.is_empty() { "(none)".to_owned() } else { values.join(", ") };
    let mut pairs = vec![("endpoint".to_owned(), address.to_owned())];
    pairs.extend(fields.map(|(name, values)| (name, listed(values))));
    // Top-level fields come before nested ones.
    pairs.sort_by_key(|(name, _)| name.contains('.'));
    sheet.pairs(0, &pairs);
}

fn table(sheet: &mut Sheet, titles: &[&str], rows: impl Iterator<Item = Vec<Span>>) {
    let titles = titles.iter().map(|title| Tone::Faint.of(*title)).collect();
    sheet.table(&[titles].into_iter().chain(rows).collect::<Vec<_>>());
}

/// A stack's id is `arn:...:stack/NAME/UUID`.
fn stack_name(id: &str) -> &str {
    id.split('/').nth(1).unwrap_or(id)
}
