//! The words and marks for values that appear in several views.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;
use settle_core::{
    Time,
    api::{RunView, Status, StepStatus, StepView},
};

use super::sheet::{Span, Tone};

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A variant's name in the API, with spaces for underscores.
pub fn api_word(value: impl Serialize) -> String {
    serde_json::to_value(value).unwrap_or_default().as_str().unwrap_or_default().replace('_', " ")
}

pub fn now() -> Time {
    Time(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64)
}

/// To the second, in UTC.
pub fn timestamp(time: Time) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(time.0)).to_string()
}

pub fn duration(length: Duration) -> String {
    match length.as_secs() {
        0..60 => format!("{:.1} s", length.as_secs_f64()),
        seconds => format!("{} min {:02} s", seconds / 60, seconds % 60),
    }
}

pub fn end_or_now(run: &RunView) -> Time {
    run.ended_at.unwrap_or_else(now)
}

pub fn run_duration(run: &RunView) -> String {
    duration(end_or_now(run).since(run.requested_at))
}

pub fn run_status(status: Status) -> Span {
    let tone = match status {
        Status::Succeeded => Tone::Good,
        Status::Queued | Status::Running => Tone::Active,
        Status::RollingBack | Status::Cancelled | Status::Superseded => Tone::Caution,
        Status::Failed | Status::Stuck => Tone::Bad,
    };
    tone.of(api_word(status))
}

pub fn step_tone(status: StepStatus) -> Tone {
    match status {
        StepStatus::Pending | StepStatus::Skipped => Tone::Faint,
        StepStatus::Running => Tone::Active,
        StepStatus::Waiting | StepStatus::Undoing | StepStatus::Undone => Tone::Caution,
        StepStatus::Done => Tone::Good,
        StepStatus::Failed | StepStatus::Stuck => Tone::Bad,
    }
}

/// The symbol that starts a step's line, and a space.
pub fn step_mark(status: StepStatus) -> Span {
    step_tone(status).of(match status {
        StepStatus::Pending => "· ",
        StepStatus::Skipped => "- ",
        StepStatus::Running => "› ",
        StepStatus::Waiting => "… ",
        StepStatus::Done => "✓ ",
        StepStatus::Undoing | StepStatus::Undone => "↶ ",
        StepStatus::Failed | StepStatus::Stuck => "✗ ",
    })
}

/// What the step waits for at present. `waiting_for` stays set after the wait, so the status decides.
pub fn current_wait(step: &StepView) -> Option<&str> {
    step.waiting_for.as_deref().filter(|_| step.status == StepStatus::Waiting)
}

/// Groups by resource, in the order of first appearance.
pub fn by_resource<T>(steps: &[T], resource: fn(&T) -> &str) -> Vec<(&str, Vec<&T>)> {
    let mut groups: Vec<(&str, Vec<&T>)> = Vec::new();
    for step in steps {
        match groups.iter_mut().rfind(|(name, _)| *name == resource(step)) {
            Some((_, members)) => members.push(step),
            None => groups.push((resource(step), vec![step])),
        }
    }
    groups
}

/// Such as " in 111122223333, eu-west-1". An older installation does not say.
pub fn location(account: &str, region: &str) -> String {
    if account.is_empty() { String::new() } else { format!(" in {account}, {region}") }
}
