//! A run under way: a line for each resource on a terminal, or a line for each event in a log.

use settle_core::{
    Time,
    api::{Change, Phase, RunView, StepStatus, StepView},
};

use super::{
    sheet::{Sheet, Span, Tone, widest},
    words::{api_word, by_resource, current_wait, duration, end_or_now, now, run_duration, step_mark, step_tone},
};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// A narrower terminal gets no columns for status and time, which leaves room for what a resource waits for.
const WIDE: usize = 72;

/// At most `rows` rows, so that it can be redrawn in place.
pub fn board(sheet: &mut Sheet, run: &RunView, rows: usize) {
    let spinner = SPINNER[(now().0 / 100) as usize % SPINNER.len()];
    let done = run.steps.iter().filter(|step| step.status == StepStatus::Done).count();
    let steps = match run.phase {
        Phase::Make | Phase::Retire => format!("{done} of {} steps, ", run.steps.len()),
        Phase::Queued | Phase::Plan | Phase::RollBack | Phase::Over => String::new(),
    };
    sheet.row([
        Tone::Active.of(format!("{spinner} ")),
        Tone::Strong.of(&run.deployment),
        Tone::Plain.of(format!(": {}", activity(run))),
        Tone::Faint.of(format!("  {steps}{}", run_duration(run))),
    ]);
    resources(sheet, run, rows.saturating_sub(1).max(2));
}

pub fn resources(sheet: &mut Sheet, run: &RunView, rows: usize) {
    let groups = by_resource(&run.steps, |step| &step.resource);
    let mut lines: Vec<_> = groups.iter().filter_map(|(_, steps)| Line::new(steps)).collect();
    let width = sheet.screen.width.unwrap_or(usize::MAX);
    let name_width = widest(lines.iter().map(|line| &line.step.resource)).min(width / 3);
    let draw = |sheet: &mut Sheet, line: &Line<'_>| line.draw(sheet, name_width, end_or_now(run));
    let heights =
        |lines: &[Line<'_>]| Vec::from_iter(lines.iter().map(|line| sheet.rows_of(|sheet| draw(sheet, line))));
    let mut shown = lines.len();
    if heights(&lines).iter().sum::<usize>() > rows {
        lines.sort_by_key(|line| rank(line.step));
        // The last row says how many are left out.
        let mut used = 0;
        let is_past_the_end = |height: &usize| {
            used += height;
            used >= rows
        };
        shown = heights(&lines).iter().position(is_past_the_end).unwrap_or(shown);
    }
    for line in &lines[..shown] {
        draw(sheet, line);
    }
    if shown < lines.len() {
        sheet.row([Tone::Faint.of(format!("  and {} more", lines.len() - shown))]);
    }
}

/// What has happened since `shown`, for a log.
pub fn changes_since(sheet: &mut Sheet, shown: Option<&RunView>, run: &RunView) {
    let stamp = || Tone::Faint.of(format!("[{:>6}] ", run_duration(run)));
    if shown.is_none() {
        let opening = format!("{} {}: run {}", api_word(run.action), run.deployment, run.id);
        sheet.line(0, [stamp(), Tone::Plain.of(opening)]);
    }
    let is_news = |(index, step): &(usize, &StepView)| should_log(shown.and_then(|it| it.steps.get(*index)), step);
    let news = run.steps.iter().enumerate().filter(is_news).map(|(_, step)| step);
    let is_new_phase = shown.map(|shown| shown.phase) != Some(run.phase) && run.phase != Phase::Over;
    let (earlier, later): (Vec<_>, Vec<_>) = news.partition(|step| is_new_phase && ended_before(run.phase, step));
    let log = |sheet: &mut Sheet, step: &StepView| {
        let wait = current_wait(step).filter(|reason| *reason != step.summary);
        let wait = wait.map(|reason| format!(": {reason}")).unwrap_or_default();
        let what = Tone::Plain.of(format!("{}: {}: ", step.resource, step.summary));
        sheet.line(0, [stamp(), what, step_tone(step.status).of(api_word(step.status) + &wait)]);
    };
    earlier.into_iter().for_each(|step| log(sheet, step));
    if is_new_phase {
        sheet.line(0, [stamp(), Tone::Strong.of(activity(run))]);
    }
    later.into_iter().for_each(|step| log(sheet, step));
}

/// One poll can bring both the end of a step and the next phase. The step is then logged first.
fn ended_before(phase: Phase, step: &StepView) -> bool {
    match phase {
        Phase::Retire => step.status == StepStatus::Done && !removes(step),
        Phase::RollBack => matches!(step.status, StepStatus::Done | StepStatus::Failed),
        Phase::Queued | Phase::Plan | Phase::Make | Phase::Over => false,
    }
}

fn removes(step: &StepView) -> bool {
    matches!(step.action, Change::Detach | Change::Delete | Change::Terminate | Change::Forget)
}

/// A wait is logged once, however often its step passes through `running` to try again.
fn should_log(before: Option<&StepView>, step: &StepView) -> bool {
    match step.status {
        StepStatus::Pending | StepStatus::Skipped | StepStatus::Running => false,
        StepStatus::Waiting => {
            before.is_none_or(|before| before.status == StepStatus::Pending || before.waiting_for != step.waiting_for)
        }
        StepStatus::Done | StepStatus::Failed | StepStatus::Undoing | StepStatus::Undone | StepStatus::Stuck => {
            before.is_none_or(|before| before.status != step.status)
        }
    }
}

/// One resource's line.
struct Line<'a> {
    /// The one of `steps` that the line describes.
    step: &'a StepView,
    steps: &'a [&'a StepView],
}

impl<'a> Line<'a> {
    fn new(steps: &'a [&'a StepView]) -> Option<Self> {
        // At the same rank, "delete role" says more than the check and the detachments before it.
        let is_minor = |step: &StepView| matches!(step.action, Change::Check | Change::Wait | Change::Detach);
        Some(Self { step: steps.iter().min_by_key(|step| (rank(step), is_minor(step)))?, steps })
    }

    /// A reason for a wait that does not fit beside the name goes below it, so that it can be read whole.
    fn draw(&self, sheet: &mut Sheet, name_width: usize, run_end: Time) {
        let (tone, width) = (step_tone(self.step.status), sheet.screen.width.unwrap_or(usize::MAX));
        let name = Tone::Plain.of(&self.step.resource);
        let mut spans = vec![step_mark(self.step.status), name.fitted(name_width.max(name.width()))];
        if width >= WIDE {
            let done = self.steps.iter().filter(|step| step.status == StepStatus::Done).count();
            let tally = if self.steps.len() > 1 { format!("{done}/{}", self.steps.len()) } else { String::new() };
            spans.push(tone.of(format!("  {:<7}", api_word(self.step.status))));
            spans.push(Tone::Faint.of(format!(" {tally:>5} {:>7}", self.elapsed(run_end).unwrap_or_default())));
        }
        let Some(reason) = current_wait(self.step) else {
            return sheet.row(spans.into_iter().chain([Tone::Faint.of(format!("  {}", self.step.summary))]));
        };
        let waited = self.step.waiting_since.map(|since| format!(", {} s", run_end.since(since).as_secs()));
        let reason = tone.of(format!("{reason}{}", waited.unwrap_or_default()));
        let gap = Tone::Plain.of("  ");
        if spans.iter().chain([&gap, &reason]).map(Span::width).sum::<usize>() <= width {
            sheet.row(spans.into_iter().chain([gap, reason]));
        } else {
            sheet.row(spans);
            sheet.line(4, [reason]);
        }
    }

    fn elapsed(&self, run_end: Time) -> Option<String> {
        let started = self.steps.iter().filter(|step| step.started_at.is_some());
        let end = started.clone().map(|step| step.ended_at.unwrap_or(run_end)).max()?;
        Some(duration(end.since(started.filter_map(|step| step.started_at).min()?)))
    }
}

/// A resource's line shows its step with the lowest rank.
fn rank(step: &StepView) -> u8 {
    match step.status {
        StepStatus::Stuck => 0,
        StepStatus::Undoing => 1,
        StepStatus::Failed => 2,
        StepStatus::Waiting => 3,
        StepStatus::Running => 4,
        StepStatus::Undone => 5,
        StepStatus::Pending => 6,
        StepStatus::Done => 7,
        StepStatus::Skipped => 8,
    }
}

pub(super) fn activity(run: &RunView) -> &'static str {
    match run.phase {
        Phase::Queued => "queued",
        Phase::Plan => "planning",
        Phase::Make => "making changes",
        Phase::Retire if run.steps.iter().any(removes) => "committed, removing what is old",
        Phase::Retire => "committed",
        Phase::RollBack if run.steps.is_empty() => "stopping, with nothing to undo",
        Phase::RollBack => "rolling back",
        Phase::Over => "over",
    }
}
