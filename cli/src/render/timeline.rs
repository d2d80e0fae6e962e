//! Where a run's time went: a bar for each step, on one axis.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use settle_core::{
    Time,
    api::{Change, RunView, StepView},
};

use super::{
    sheet::{Sheet, Span, Tone},
    words::{duration, horizon, step_mark},
};

const PIPE_WIDTH: usize = 120;
const MAX_WIDTH: usize = 160;

struct Bar {
    label: String,
    tone: Tone,
    start: Time,
    /// From here to the end it waited.
    wait: Option<Time>,
    end: Time,
}

pub fn timeline(sheet: &mut Sheet, run: &RunView) {
    let bars = bars(run);
    let width = sheet.screen.width.unwrap_or(PIPE_WIDTH).min(MAX_WIDTH);
    let durations = bars.iter().map(|bar| duration(bar.end.since(bar.start)).len() + 1).max().unwrap_or_default();
    let labels = bars.iter().map(|bar| Tone::Plain.of(&bar.label).width()).max().unwrap_or_default().min(width / 2);
    let axis =
        Axis { start: run.requested_at, end: horizon(run), cells: width.saturating_sub(labels + durations + 3).max(1) };
    for bar in &bars {
        let label = [Tone::Plain.of(&bar.label).fitted(labels), Tone::Faint.of(" │")];
        let length = Tone::Faint.of(format!("│{:>durations$}", duration(bar.end.since(bar.start))));
        sheet.row(label.into_iter().chain(axis.draw(bar)).chain([length]));
    }
    let total = duration(axis.end.since(axis.start));
    let legend = Tone::Faint.of("█ working  ░ waiting").fitted(labels);
    sheet.row([legend, Tone::Faint.of(format!(" 0{total:>0$}", axis.cells + 1))]);

    let waits = waits(run);
    if !waits.is_empty() {
        sheet.gap();
        sheet.line(0, [Tone::Strong.of("Waited for")]);
    }
    for (reason, length) in waits {
        sheet.line(2, [Tone::Caution.of(format!("{}  ", duration(length))), Tone::Plain.of(reason)]);
    }
}

fn bars(run: &RunView) -> Vec<Bar> {
    let end = horizon(run);
    let mut steps: Vec<_> = run.steps.iter().filter_map(|step| step_bar(step, end)).collect();
    steps.sort_by_key(|bar| bar.start);
    let started = run.started_at.unwrap_or(end);
    let span = |label: &str, start, end| Bar { label: label.to_owned(), tone: Tone::Faint, start, wait: None, end };
    let mut bars = vec![Bar { wait: Some(run.requested_at), ..span("queued", run.requested_at, started) }];
    bars.extend(run.started_at.map(|_| span("plan", started, steps.first().map_or(end, |bar| bar.start))));
    let last = steps.iter().map(|bar| bar.end).max().filter(|_| run.status.is_final());
    bars.extend(steps);
    bars.extend(last.map(|last| span(if run.error.is_some() { "roll back and finish" } else { "finish" }, last, end)));
    bars
}

fn step_bar(step: &StepView, horizon: Time) -> Option<Bar> {
    Some(Bar {
        label: format!("{}: {}", step.resource, step.summary),
        tone: step_mark(step.status).0,
        start: step.started_at?,
        wait: wait_start(step),
        end: step.ended_at.unwrap_or(horizon),
    })
}

fn wait_start(step: &StepView) -> Option<Time> {
    step.waiting_since.or(step.started_at.filter(|_| step.action == Change::Wait))
}

/// Longest first. Steps that wait for the same thing at the same time count once.
fn waits(run: &RunView) -> Vec<(&str, Duration)> {
    let mut spans = BTreeMap::<&str, Vec<(Time, Time)>>::new();
    for step in &run.steps {
        if let Some(since) = wait_start(step) {
            let reason = step.waiting_for.as_deref().unwrap_or(&step.summary);
            spans.entry(reason).or_default().push((since, step.ended_at.unwrap_or(horizon(run))));
        }
    }
    let covered = |mut spans: Vec<(Time, Time)>| {
        spans.sort();
        let add = |(sum, reached): (Duration, Time), (start, end): (Time, Time)| {
            (sum + end.since(start.max(reached)), reached.max(end))
        };
        spans.into_iter().fold((Duration::ZERO, Time(0)), add).0
    };
    let mut waits: Vec<_> = spans.into_iter().map(|(reason, spans)| (reason, covered(spans))).collect();
    waits.sort_by_key(|(_, length)| Reverse(*length));
    waits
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
