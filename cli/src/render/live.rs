//! A run in motion: a line per resource, or a line per event.

use settle_core::{
    Time,
    api::{Change, Phase, RunView, StepStatus, StepView},
};

use super::{
    sheet::{Sheet, Span, Tone},
    words::{by_resource, current_wait, duration, horizon, now, run_duration, step_mark, word},
};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// Below this, the mark alone gives the state, and the room goes to what a resource waits for.
const WIDE: usize = 72;
/// The step that speaks for its resource is the first of these.
const URGENCY: [StepStatus; 9] = [
    StepStatus::Stuck,
    StepStatus::Undoing,
    StepStatus::Failed,
    StepStatus::Waiting,
    StepStatus::Running,
    StepStatus::Undone,
    StepStatus::Pending,
    StepStatus::Done,
    StepStatus::Skipped,
];

/// At most `rows` rows, so that it can be redrawn in place.
pub fn board(sheet: &mut Sheet, run: &RunView, rows: usize) {
    let spinner = SPINNER[(now().0 / 100) as usize % SPINNER.len()];
    let done = run.steps.iter().filter(|step| step.status == StepStatus::Done).count();
    let steps = match run.phase {
        Phase::Make | Phase::Retire => format!("{done} of {} steps, ", run.steps.len()),
        _ => String::new(),
    };
    sheet.row([
        Tone::Active.of(format!("{spinner} ")),
        Tone::Strong.of(&run.deployment),
        Tone::Plain.of(format!(": {}", activity(run.phase))),
        Tone::Faint.of(format!("  {steps}{}", run_duration(run))),
    ]);
    resources(sheet, run, rows.saturating_sub(1).max(2));
}

pub fn resources(sheet: &mut Sheet, run: &RunView, rows: usize) {
    let groups = by_resource(&run.steps, |step| &step.resource);
    let mut lines: Vec<_> = groups.iter().filter_map(|(_, steps)| Line::new(steps)).collect();
    let width = sheet.screen.width.unwrap_or(usize::MAX);
    let names = lines.iter().map(|line| Tone::Plain.of(&line.step.resource).width()).max().unwrap_or_default();
    let hidden = if lines.len() > rows { lines.len() - (rows - 1) } else { 0 };
    if hidden > 0 {
        lines.sort_by_key(|line| urgency(line.step));
        lines.truncate(rows - 1);
    }
    for line in lines {
        sheet.row(line.spans(names.min(width / 3), width, horizon(run)));
    }
    if hidden > 0 {
        sheet.row([Tone::Faint.of(format!("  and {hidden} more"))]);
    }
}

/// What has happened since `shown`, for a log.
pub fn news(sheet: &mut Sheet, shown: Option<&RunView>, run: &RunView) {
    let stamp = || Tone::Faint.of(format!("[{:>6}] ", run_duration(run)));
    if shown.is_none() {
        let opening = format!("{} {}: run {}", word(run.action), run.deployment, run.id);
        sheet.line(0, [stamp(), Tone::Plain.of(opening)]);
    }
    if shown.map(|shown| shown.phase) != Some(run.phase) && run.phase != Phase::Over {
        sheet.line(0, [stamp(), Tone::Strong.of(activity(run.phase))]);
    }
    for (index, step) in run.steps.iter().enumerate() {
        if !is_news(shown.and_then(|shown| shown.steps.get(index)), step) {
            continue;
        }
        let wait = current_wait(step).filter(|reason| *reason != step.summary);
        let wait = wait.map(|reason| format!(": {reason}")).unwrap_or_default();
        let what = Tone::Plain.of(format!("{}: {}: ", step.resource, step.summary));
        sheet.line(0, [stamp(), what, step_mark(step.status).0.of(word(step.status) + &wait)]);
    }
}

/// A wait is told once, however often its step passes through `running` to try again.
fn is_news(before: Option<&StepView>, step: &StepView) -> bool {
    match step.status {
        StepStatus::Pending | StepStatus::Skipped | StepStatus::Running => false,
        StepStatus::Waiting => {
            before.is_none_or(|it| it.status == StepStatus::Pending || it.waiting_for != step.waiting_for)
        }
        status => before.is_none_or(|it| it.status != status),
    }
}

struct Line<'a> {
    step: &'a StepView,
    steps: &'a [&'a StepView],
}

impl<'a> Line<'a> {
    fn new(steps: &'a [&'a StepView]) -> Option<Self> {
        // Among equals, "delete role" says more than the check and the detachments before it.
        let is_minor = |step: &StepView| matches!(step.action, Change::Check | Change::Wait | Change::Detach);
        Some(Self { step: steps.iter().min_by_key(|step| (urgency(step), is_minor(step)))?, steps })
    }

    fn spans(&self, name_width: usize, width: usize, horizon: Time) -> Vec<Span> {
        let (tone, mark) = step_mark(self.step.status);
        let mut spans = vec![tone.of(format!("{mark} ")), Tone::Plain.of(&self.step.resource).fitted(name_width)];
        if width >= WIDE {
            let done = self.steps.iter().filter(|step| step.status == StepStatus::Done).count();
            let tally = if self.steps.len() > 1 { format!("{done}/{}", self.steps.len()) } else { String::new() };
            spans.push(tone.of(format!("  {:<7}", word(self.step.status))));
            spans.push(Tone::Faint.of(format!(" {tally:>5} {:>7}", self.elapsed(horizon).unwrap_or_default())));
        }
        match current_wait(self.step) {
            Some(reason) => {
                let waited = self.step.waiting_since.map(|since| format!(", {} s", horizon.since(since).as_secs()));
                let (reason, waited) = (tone.of(format!("  {reason}")), tone.of(waited.unwrap_or_default()));
                // The seconds show that the run is alive, so it is the reason that gets cut.
                let room = width.saturating_sub(spans.iter().chain([&waited]).map(Span::width).sum()).max(1);
                spans.extend([reason.fitted(reason.width().min(room)), waited]);
            }
            None => spans.push(Tone::Faint.of(format!("  {}", self.step.summary))),
        }
        spans
    }

    fn elapsed(&self, horizon: Time) -> Option<String> {
        let started = self.steps.iter().filter(|step| step.started_at.is_some());
        let end = started.clone().map(|step| step.ended_at.unwrap_or(horizon)).max()?;
        Some(duration(end.since(started.filter_map(|step| step.started_at).min()?)))
    }
}

fn urgency(step: &StepView) -> Option<usize> {
    URGENCY.iter().position(|status| *status == step.status)
}

fn activity(phase: Phase) -> &'static str {
    match phase {
        Phase::Queued => "queued",
        Phase::Plan => "planning",
        Phase::Make => "making changes",
        Phase::Retire => "committed, removing what is old",
        Phase::RollBack => "rolling back",
        Phase::Over => "over",
    }
}
