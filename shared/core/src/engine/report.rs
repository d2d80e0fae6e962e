//! Reads a run's plan and journal as users see them.

use super::schedule::{Node, Schedule, State};
use crate::{
    Env, Time,
    api::{Phase, RunView, StepStatus, StepView},
    plan::{Plan, Stage, Step},
    ports::AwsResult,
    store::{Entry, Journal, Run},
};

pub(crate) async fn view(env: &Env, run: &Run) -> AwsResult<RunView> {
    let plan = run.read_plan(env).await?;
    let journal = if plan.steps.is_empty() { Journal::default() } else { Journal::load(env, &run.id).await? };
    Ok(RunView { steps: steps(run, &plan, &journal, env.now()), ..run.into() })
}

/// Without its steps.
impl From<&Run> for RunView {
    fn from(run: &Run) -> Self {
        let progress = &run.progress;
        Self {
            id: run.id.clone(),
            deployment: run.deployment.clone(),
            action: run.action,
            status: run.status(),
            phase: progress.phase,
            door: run.door,
            requested_by: run.requested_by.clone(),
            idempotency_key: run.idempotency_key.clone(),
            requested_at: run.requested_at,
            started_at: progress.started_at,
            ended_at: progress.ended_at,
            error: progress.fault.clone(),
            warnings: progress.warnings.clone(),
            steps: Vec::new(),
            outputs: progress.outputs.clone(),
        }
    }
}

fn steps(run: &Run, plan: &Plan, journal: &Journal, now: Time) -> Vec<StepView> {
    let progress = &run.progress;
    let schedule = |phase| Schedule::of(phase, plan, journal, progress.committed_at);
    let (make, retire) = (schedule(Phase::Make), progress.committed_at.map(|_| schedule(Phase::Retire)));
    let undo = (progress.committed_at.is_none() && !run.is_going_forward()).then(|| schedule(Phase::RollBack));
    let is_over = progress.phase == Phase::Over;
    let now = progress.ended_at.unwrap_or(now);
    let view = |(id, step): (usize, &Step)| {
        let node = if step.stage == Stage::Make { Some(&make) } else { retire.as_ref() }.map(|s| &s.nodes[&id]);
        let mut view = forward(step, node, progress.started_at.unwrap_or_default(), now);
        if (is_over || undo.is_some()) && !matches!(view.status, StepStatus::Done | StepStatus::Failed) {
            view.status = StepStatus::Skipped;
        }
        if let Some(undo) = undo.as_ref().and_then(|undo| undo.nodes.get(&id)).filter(|_| step.op.is_some()) {
            backward(&mut view, undo, is_over);
        }
        view
    };
    plan.steps.iter().enumerate().map(view).collect()
}

fn forward(step: &Step, node: Option<&Node<'_>>, run_started_at: Time, now: Time) -> StepView {
    let entry = node.and_then(|node| node.entry);
    let mut view = StepView {
        resource: step.resource.to_string(),
        action: step.change,
        summary: step.summary.clone(),
        status: match (node.map(|node| node.state), entry) {
            (Some(State::Cleared { .. }), _) => StepStatus::Done,
            (Some(State::Failed), _) => StepStatus::Failed,
            (_, Some(Entry { wait: Some(_), .. })) => StepStatus::Waiting,
            (_, Some(_)) => StepStatus::Running,
            (_, None) => StepStatus::Pending,
        },
        attempts: entry.map_or(0, |entry| entry.attempts),
        started_at: entry.and_then(|entry| entry.started_at),
        ended_at: entry.and_then(|entry| entry.ended_at),
        waiting_for: None,
        waiting_since: None,
    };
    show_wait(&mut view, entry);
    if let (None, Some(State::Cleared { from, until })) = (&step.op, node.map(|node| node.state)) {
        let from = from.max(run_started_at);
        view.status = if now < from {
            StepStatus::Pending
        } else if now < until {
            StepStatus::Waiting
        } else {
            view.status
        };
        view.started_at = (from <= now).then_some(from);
        view.ended_at = (until <= now).then_some(until.max(from));
        if step.hold > 0 && from <= now {
            (view.waiting_for, view.waiting_since) = (Some(step.summary.clone()), Some(from));
        }
    }
    view
}

fn backward(view: &mut StepView, undo: &Node<'_>, is_over: bool) {
    match undo.state {
        _ if undo.op.is_none() => {}
        State::Cleared { .. } if view.status == StepStatus::Failed => {}
        State::Cleared { .. } => view.status = StepStatus::Undone,
        State::Failed => view.status = StepStatus::Stuck,
        _ if is_over => view.status = StepStatus::Stuck,
        _ => {
            view.status = StepStatus::Undoing;
            (view.waiting_for, view.waiting_since) = (None, None);
            show_wait(view, undo.entry);
        }
    }
}

fn show_wait(view: &mut StepView, entry: Option<&Entry>) {
    if let Some(wait) = entry.and_then(|entry| entry.wait.as_ref()) {
        (view.waiting_for, view.waiting_since) = (Some(wait.what.clone()), Some(wait.since));
    }
}
