//! Where a run's time went: a bar for each step, on one axis.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range, time::Duration};

use settle_core::{
    Time,
    api::{Change, RunView, StepView},
};

use super::{
    sheet::{Sheet, Span, Tone, widest},
    words::{duration, end_or_now, step_tone},
};

const PIPE_WIDTH: usize = 120;
const MAX_WIDTH: usize = 160;
const BORDERS_WIDTH: usize = 3;

struct Bar {
    label: String,
    tone: Tone,
    start: Time,
    /// When it began to wait. It waited from then until `end`.
    wait: Option<Time>,
    end: Time,
}

impl Bar {
    fn length(&self) -> String {
        duration(self.end.since(self.start))
    }
}

pub fn timeline(sheet: &mut Sheet, run: &RunView) {
    let bars = bars(run);
    let width = sheet.screen.width.unwrap_or(PIPE_WIDTH).min(MAX_WIDTH);
    let length_width = bars.iter().map(|bar| bar.length().len() + 1).max().unwrap_or_default();
    let label_width = widest(bars.iter().map(|bar| &bar.label)).min(width / 2);
    let cells = width.saturating_sub(label_width + length_width + BORDERS_WIDTH).max(1);
    let axis = Axis { start: run.requested_at, end: end_or_now(run), cells };
    for bar in &bars {
        // A label that does not fit beside its bar goes above it.
        let fits = Tone::Plain.of(&bar.label).width() <= label_width;
        if !fits {
            sheet.line(0, [Tone::Plain.of(&bar.label)]);
        }
        let label = [Tone::Plain.of(if fits { &bar.label } else { "" }).fitted(label_width), Tone::Faint.of(" │")];
        let length = Tone::Faint.of(format!("│{:>length_width$}", bar.length()));
        sheet.row(label.into_iter().chain(axis.draw(bar)).chain([length]));
    }
    let legend = Tone::Faint.of("█ working  ░ waiting").fitted(label_width);
    let total = duration(axis.end.since(axis.start));
    sheet.row([legend, Tone::Faint.of(format!(" 0{total:>room$}", room = cells + 1))]);

    let waits = waits(run);
    if !waits.is_empty() {
        sheet.gap();
        sheet.line(0, [Tone::Strong.of("Waited for")]);
    }
    let lengths: Vec<_> = waits.iter().map(|(_, length)| duration(*length)).collect();
    let width = widest(lengths.iter());
    for ((reason, _), length) in waits.into_iter().zip(lengths) {
        sheet.line(2, [Tone::Caution.of(format!("{length:>width$}  ")), Tone::Plain.of(reason)]);
    }
}

fn bars(run: &RunView) -> Vec<Bar> {
    let end = end_or_now(run);
    let mut steps: Vec<_> = run.steps.iter().filter_map(|step| step_bar(step, end)).collect();
    steps.sort_by_key(|bar| bar.start);
    let started = run.started_at.unwrap_or(end);
    let first_step_start = steps.first().map_or(end, |bar| bar.start);
    let last_step_end = steps.iter().map(|bar| bar.end).max();

    let phase = |label: &str, start, end| Bar { label: label.to_owned(), tone: Tone::Faint, start, wait: None, end };
    let mut bars = vec![Bar { wait: Some(run.requested_at), ..phase("queued", run.requested_at, started) }];
    if run.started_at.is_some() {
        bars.push(phase("plan", started, first_step_start));
    }
    bars.extend(steps);
    if let Some(start) = last_step_end.filter(|_| run.status.is_final()) {
        bars.push(phase(if run.error.is_some() { "roll back and finish" } else { "finish" }, start, end));
    }
    bars
}

fn step_bar(step: &StepView, run_end: Time) -> Option<Bar> {
    Some(Bar {
        label: format!("{}: {}", step.resource, step.summary),
        tone: step_tone(step.status),
        start: step.started_at?,
        wait: wait_start(step),
        end: step.ended_at.unwrap_or(run_end),
    })
}

fn wait_start(step: &StepView) -> Option<Time> {
    step.waiting_since.or(step.started_at.filter(|_| step.action == Change::Wait))
}

/// Each reason for a wait and the time that it took, longest first.
/// Steps that wait for the same thing at the same time count once.
fn waits(run: &RunView) -> Vec<(&str, Duration)> {
    let mut periods = BTreeMap::<&str, Vec<Range<Time>>>::new();
    for step in &run.steps {
        if let Some(since) = wait_start(step) {
            let reason = step.waiting_for.as_deref().unwrap_or(&step.summary);
            periods.entry(reason).or_default().push(since..step.ended_at.unwrap_or(end_or_now(run)));
        }
    }
    let mut waits: Vec<_> = periods.into_iter().map(|(reason, periods)| (reason, time_covered(periods))).collect();
    waits.sort_by_key(|(_, length)| Reverse(*length));
    waits
}

fn time_covered(mut periods: Vec<Range<Time>>) -> Duration {
    periods.sort_by_key(|period| period.start);
    let mut covered = Duration::ZERO;
    let mut counted_until = Time(0);
    for period in periods {
        covered += period.end.since(period.start.max(counted_until));
        counted_until = counted_until.max(period.end);
    }
    covered
}

struct Axis {
    start: Time,
    end: Time,
    cells: usize,
}

impl Axis {
    /// However short a step was, it gets one cell.
    fn draw(&self, bar: &Bar) -> [Span; 4] {
        let from = self.cell(bar.start).min(self.cells - 1);
        let to = self.cell(bar.end).max(from + 1);
        let wait = bar.wait.map_or(to, |since| self.cell(since).clamp(from, to));
        [
            Tone::Plain.of(" ".repeat(from)),
            bar.tone.of("█".repeat(wait - from)),
            Tone::Caution.of("░".repeat(to - wait)),
            Tone::Plain.of(" ".repeat(self.cells - to)),
        ]
    }

    fn cell(&self, time: Time) -> usize {
        let share = time.since(self.start).as_secs_f64() / self.end.since(self.start).as_secs_f64().max(0.001);
        ((share * self.cells as f64).round() as usize).min(self.cells)
    }
}
