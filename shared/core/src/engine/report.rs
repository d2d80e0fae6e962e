//! Reads a run's plan and journal as users see them.

use super::schedule::{Node, Schedule, State};
use crate::{
    env::Env,
    model::{BAKE, CoreResult, Entry, Journal, Phase, Plan, Run, RunView, Stage, Step, StepStatus, StepView, Time},
};

pub(crate) async fn view(env: &Env, run: &Run) -> CoreResult<RunView> {
    let plan = run.read_plan(env).await?;
    let journal = if plan.steps.is_empty() { Journal::default() } else { Journal::load(env, &run.id).await? };
    Ok(RunView { steps: steps(run, &plan, &journal, env.now()), ..view_without_steps(env, run) })
}

pub(crate) fn view_without_steps(env: &Env, run: &Run) -> RunView {
    let (progress, account) = (&run.progress, run.scope.account(&env.installation.account));
    RunView {
        id: run.id.clone(),
        account: account.id,
        region: account.region,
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

fn steps(run: &Run, plan: &Plan, journal: &Journal, now: Time) -> Vec<StepView> {
    let progress = &run.progress;
    let schedule = |phase| Schedule::of(phase, plan, journal, progress.committed_at);
    let make = schedule(Phase::Make);
    let retire = progress.committed_at.map(|_| schedule(Phase::Retire));
    let undo = (progress.committed_at.is_none() && !run.is_going_forward()).then(|| schedule(Phase::RollBack));
    let is_over = progress.phase == Phase::Over;
    let now = progress.ended_at.unwrap_or(now);
    let view = |(id, step): (usize, &Step)| {
        let schedule = if step.stage == Stage::Make { Some(&make) } else { retire.as_ref() };
        let node = schedule.map(|schedule| &schedule.nodes[&id]);
        let mut view = forward_view(step, node, progress.started_at.unwrap_or_default(), now);
        if (is_over || undo.is_some()) && !matches!(view.status, StepStatus::Done | StepStatus::Failed) {
            view.status = StepStatus::Skipped;
        }
        if let Some(undo) =
            undo.as_ref().and_then(|undo| undo.nodes.get(&id)).filter(|undo| step.op.is_some() && undo.op.is_some())
        {
            show_undo(&mut view, undo, is_over);
        }
        view
    };
    let options = plan.change_of_options.iter().map(|change| StepView {
        resource: change.resource.clone(),
        action: change.action,
        summary: change.summary.clone(),
        // The commit stores the spec, and so its options.
        status: match progress.committed_at {
            Some(_) => StepStatus::Done,
            None if run.is_going_forward() => StepStatus::Pending,
            None => StepStatus::Skipped,
        },
        attempts: 0,
        started_at: progress.committed_at,
        ended_at: progress.committed_at,
        waiting_for: None,
        waiting_since: None,
    });
    plan.steps.iter().enumerate().map(view).chain(options).chain(bake_view(run, plan)).collect()
}

fn bake_view(run: &Run, plan: &Plan) -> Option<StepView> {
    let (step, progress) = (plan.bake_step()?, &run.progress);
    let has_failed = progress.fault.as_ref().is_some_and(|fault| fault.resource.as_deref() == Some(BAKE));
    Some(StepView {
        status: match progress.committed_at {
            Some(_) => StepStatus::Done,
            None if has_failed => StepStatus::Failed,
            None if run.is_baking() => StepStatus::Waiting,
            None if run.is_going_forward() => StepStatus::Pending,
            None => StepStatus::Skipped,
        },
        attempts: 0,
        started_at: progress.bake_started_at,
        ended_at: progress.bake_started_at.and(progress.committed_at.or(progress.ended_at)),
        waiting_for: progress.bake_started_at.map(|_| step.summary.clone()),
        waiting_since: progress.bake_started_at,
        resource: step.resource,
        action: step.action,
        summary: step.summary,
    })
}

fn forward_view(step: &Step, node: Option<&Node<'_>>, run_started_at: Time, now: Time) -> StepView {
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
    // A pause has no journal entry, so its status and times come from the schedule.
    if let (None, Some(State::Cleared { from, until })) = (&step.op, node.map(|node| node.state)) {
        let from = from.max(run_started_at);
        if now < from {
            view.status = StepStatus::Pending;
        } else if now < until {
            view.status = StepStatus::Waiting;
        }
        view.started_at = (from <= now).then_some(from);
        view.ended_at = (until <= now).then_some(until.max(from));
        if step.hold > 0 && from <= now {
            view.waiting_for = Some(step.summary.clone());
            view.waiting_since = Some(from);
        }
    }
    view
}

fn show_undo(view: &mut StepView, undo: &Node<'_>, is_over: bool) {
    match undo.state {
        State::Cleared { .. } if view.status == StepStatus::Failed => {}
        State::Cleared { .. } => view.status = StepStatus::Undone,
        State::Failed => view.status = StepStatus::Stuck,
        State::Blocked | State::Ready(_) if is_over => view.status = StepStatus::Stuck,
        State::Blocked | State::Ready(_) => {
            view.status = StepStatus::Undoing;
            show_wait(view, undo.entry);
        }
    }
}

fn show_wait(view: &mut StepView, entry: Option<&Entry>) {
    let wait = entry.and_then(|entry| entry.wait.as_ref());
    view.waiting_for = wait.map(|wait| wait.what.clone());
    view.waiting_since = wait.map(|wait| wait.since);
}
