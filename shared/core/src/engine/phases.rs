//! How a run moves from one phase to the next.

use crate::{
    env::Env,
    model::{CLEANUP_BUDGET, CoreResult, Directive, Execution, Fault, Next, Phase, Plan, Run, Time},
    store::Stored,
};

/// The run, unless a newer execution has taken it over.
pub async fn owned_run(env: &Env, execution: &Execution) -> CoreResult<Option<Stored<Run>>> {
    let run = Run::load(env, &execution.deployment, &execution.run).await?;
    Ok((run.progress.epoch == execution.epoch).then_some(run))
}

/// Sends the state machine to the states of the run's present phase.
pub fn enter_phase(run: &Run) -> Directive {
    let has_plan = run.progress.plan.is_some();
    let next = match run.progress.phase {
        Phase::Queued | Phase::Plan => Next::Plan,
        Phase::Make => Next::Make,
        Phase::Retire if has_plan => Next::Retire,
        Phase::RollBack if has_plan => Next::RollBack,
        Phase::Retire | Phase::RollBack | Phase::Over => Next::Finish,
    };
    next.into()
}

pub fn mark_committed(run: &mut Run, plan: &Plan, now: Time) {
    run.progress.phase = Phase::Retire;
    run.progress.committed_at = Some(now);
    run.progress.deadline = Some(cleanup_deadline(plan, now));
}

pub fn begin_rollback(run: &mut Run, plan: &Plan, fault: Fault, now: Time) {
    run.progress.phase = Phase::RollBack;
    run.progress.fault = Some(fault);
    run.progress.deadline = Some(cleanup_deadline(plan, now));
}

pub fn cleanup_deadline(plan: &Plan, now: Time) -> Time {
    let longest_hold = plan.steps.iter().map(|step| step.hold.max(step.undo_hold)).max().unwrap_or(0);
    now.plus(CLEANUP_BUDGET + 2 * longest_hold + plan.steps.len() as u32)
}
