//! What `--each` shows: plans that are alike, and a line for each target.

use settle_core::api::{PlanView, RunView, StepStatus};

use super::{
    fault::failure,
    live::activity,
    markdown,
    plan::plan,
    sheet::{Sheet, Tone, widest},
    words::{api_word, count, current_wait, run_duration, run_status},
};
use crate::failure::Failure;

/// One plan that is shown, and those that differ from it only in their names, account and region.
pub struct AlikePlans<'a> {
    pub name: &'a str,
    pub plan: &'a PlanView,
    pub others: Vec<(&'a str, &'a PlanView)>,
}

pub fn alike_plans(sheet: &mut Sheet, groups: &[AlikePlans<'_>]) {
    for group in groups {
        sheet.gap();
        plan(sheet, group.name, group.plan);
        if !group.others.is_empty() {
            sheet.line(0, [Tone::Strong.of(format!("The same for {} more:", group.others.len()))]);
            let others =
                group.others.iter().map(|(name, plan)| (name.to_string(), format!("{} {}", plan.account, plan.region)));
            sheet.pairs(2, &others.collect::<Vec<_>>());
        }
    }
    sheet.gap();
    sheet.line(0, [Tone::Strong.of(totals(groups))]);
}

pub fn markdown_plans(groups: &[AlikePlans<'_>]) -> String {
    let section = |group: &AlikePlans<'_>| {
        // A name holds only letters, digits, - and _.
        let others: Vec<_> = group.others.iter().map(|(name, _)| format!("`{name}`")).collect();
        let others = if others.is_empty() { String::new() } else { format!("\nThe same for {}.\n", others.join(", ")) };
        format!("\n{}{others}", markdown::plan(group.name, group.plan))
    };
    format!("**{}**\n{}", totals(groups), groups.iter().map(section).collect::<String>())
}

fn totals(groups: &[AlikePlans<'_>]) -> String {
    let (unchanged, changing): (Vec<_>, Vec<_>) = groups.iter().partition(|group| group.plan.steps.is_empty());
    let size = |groups: &[&AlikePlans<'_>]| groups.iter().map(|group| 1 + group.others.len()).sum::<usize>();
    let ways = if changing.is_empty() { String::new() } else { format!(", in {}", count(changing.len(), "way")) };
    format!("{} to change{ways}; {} unchanged.", count(size(&changing), "deployment"), size(&unchanged))
}

pub fn failure_of(sheet: &mut Sheet, target: &str, what: &Failure) {
    sheet.gap();
    sheet.line(0, [Tone::Strong.of(format!("{target}:"))]);
    failure(sheet, what);
}

pub struct TargetLine {
    pub name: String,
    pub state: TargetState,
}

pub enum TargetState {
    Waiting,
    Started(Box<RunView>),
    Error,
}

impl TargetState {
    pub fn activity(&self) -> String {
        match self {
            Self::Waiting => "not started".into(),
            Self::Started(run) if run.status.is_final() => api_word(run.status),
            Self::Started(run) => activity(run).into(),
            Self::Error => "error".into(),
        }
    }

    /// When the screen is too short for all, the lowest are shown.
    fn rank(&self) -> u8 {
        match self {
            Self::Error => 0,
            Self::Started(run) if run.error.is_some() => 0,
            Self::Started(run) if !run.status.is_final() => 1,
            Self::Waiting => 2,
            Self::Started(_) => 3,
        }
    }
}

/// At most `rows` rows, so that it can be redrawn in place.
pub fn target_lines(sheet: &mut Sheet, lines: &[TargetLine], rows: usize) {
    let mut shown: Vec<_> = lines.iter().collect();
    if shown.len() > rows {
        shown.sort_by_key(|line| line.state.rank());
        shown.truncate(rows.saturating_sub(1));
    }
    let width = widest(shown.iter().map(|line| &line.name));
    for TargetLine { name, state } in &shown {
        let mut spans = vec![Tone::Strong.of(format!("{name:width$}  "))];
        match state {
            TargetState::Waiting => spans.push(Tone::Faint.of(state.activity())),
            TargetState::Error => spans.push(Tone::Bad.of(state.activity())),
            TargetState::Started(run) => spans.extend([
                Tone::Faint.of(format!("{} {}  ", run.account, run.region)),
                if run.status.is_final() { run_status(run.status) } else { Tone::Active.of(state.activity()) },
                Tone::Faint.of(format!("  {}{}", run_duration(run), steps_and_wait(run))),
            ]),
        }
        sheet.row(spans);
    }
    if shown.len() < lines.len() {
        let done = lines.iter().filter(|line| line.state.rank() == 3).count();
        sheet.row([Tone::Faint.of(format!(
            "and {} more; {done} of {} succeeded",
            lines.len() - shown.len(),
            lines.len()
        ))]);
    }
}

fn steps_and_wait(run: &RunView) -> String {
    if run.status.is_final() || run.steps.is_empty() {
        return String::new();
    }
    let done = run.steps.iter().filter(|step| step.status == StepStatus::Done).count();
    let wait = run.steps.iter().find_map(current_wait).map(|reason| format!(": {reason}")).unwrap_or_default();
    format!(", {done} of {} steps{wait}", run.steps.len())
}
