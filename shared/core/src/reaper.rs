//! Finishes what a dead execution left. Status events are best effort, so a schedule does the same work.

use settle_spec::Seconds;

use crate::{
    desk::{self, Extras, Order, Request},
    engine::{self, stack_reply},
    env::Env,
    kinds,
    model::{
        AwsResult, CoreResult, Deployment, Door, Error, Execution, Holding, INVOCATION_BUDGET, Kind, MAX_RESTARTS,
        Phase, Reason, Run, TOMBSTONE_RECHECKS, Time, digest,
    },
    ports::{ExecutionState, Metric},
    scopes,
    store::{self, Batch, Duty, LINE, Reminder, Stored, Ticket},
    toolkit::side_by_side,
};

const REMINDERS_PER_SWEEP: usize = 500;
const RETIREMENT_RETRY: Seconds = 60;
/// After this long, a search that a member has kept us from counts as made.
const PATIENCE_WITH_MEMBERS: Seconds = 86_400;
/// DescribeExecution has a burst of 300 calls, and the installation's own runs need some.
const MEMBER_RUNS_PER_SWEEP: usize = 200;

pub async fn on_execution_closed(env: &Env, execution: &Execution) -> AwsResult<()> {
    let run = store::get::<Run>(env, &Run::key(&execution.deployment, &execution.run)).await;
    match run.map_err(Error::into_released)? {
        Some(run) if run.progress.epoch == execution.epoch => {
            restart_if_dead(env, run).await.map_err(Error::into_released)
        }
        _ => Ok(()),
    }
}

/// Restarts dead runs and handles the reminders that are due. It goes on after a failure, and returns the first one.
pub async fn sweep(env: &Env) -> AwsResult<()> {
    restart_and_remind(env).await.map_err(Error::into_released)
}

async fn restart_and_remind(env: &Env) -> CoreResult<()> {
    let limit = env.installation.max_concurrent_runs;
    let stop_at = env.now().plus(INVOCATION_BUDGET);
    let mut result = Ticket::start_due(env, None, None).await;
    // Skewed clocks can put a started run a little behind the head of the line.
    for ticket in store::first_readable::<Ticket>(env, LINE, 2 * limit).await? {
        if ticket.started && env.now() < stop_at {
            result = result.and(restart_or_start(env, ticket).await);
        }
    }
    if env.reach.membership_role.is_some() {
        result = result.and(attend_to_members(env, stop_at).await);
    }
    let stop_at = stop_at.plus(INVOCATION_BUDGET / 2);
    let due = Reminder::due(env, REMINDERS_PER_SWEEP).await?;
    // Only a tombstone has the reaper call a deployment's account, which may be slow.
    let (tombstones, others): (Vec<_>, Vec<_>) =
        due.into_iter().partition(|it| matches!(it.duty, Duty::Tombstone { .. }));
    for reminder in others {
        if env.now() < stop_at {
            result = result.and(handle_reminder(env, reminder).await);
        }
    }
    let checks = tombstones.into_iter().map(|reminder| handle_reminder(env, reminder)).collect();
    result.and(side_by_side(env, checks, stop_at).await)?;
    env.host.metric(Metric::ReaperSweeps, 1.0);
    Ok(())
}

/// Starts each member's runs that are due. Of those under way, each sweep looks at another sample.
async fn attend_to_members(env: &Env, stop_at: Time) -> CoreResult<()> {
    let (mut started, due): (Vec<_>, Vec<_>) =
        Ticket::of_members(env).await?.into_iter().partition(|ticket| ticket.started);
    started.sort_by_cached_key(|ticket| digest(&(&ticket.run, stop_at), 8));
    started.truncate(MEMBER_RUNS_PER_SWEEP);
    side_by_side(env, due.into_iter().chain(started).map(|ticket| restart_or_start(env, ticket)).collect(), stop_at)
        .await
}

async fn restart_or_start(env: &Env, ticket: Stored<Ticket>) -> CoreResult<()> {
    if !ticket.started {
        return Ticket::start(env, ticket).await;
    }
    restart_if_dead(env, Run::load(env, &ticket.deployment, &ticket.run).await?).await
}

/// Gives the run a new execution if it has none. That one rolls the run back, or finishes it if it has committed.
async fn restart_if_dead(env: &Env, mut run: Stored<Run>) -> CoreResult<()> {
    if run.progress.phase == Phase::Over {
        return Ok(());
    }
    let status = match env.workflow().state(&run.execution()).await? {
        ExecutionState::Running => return Ok(()),
        ExecutionState::Missing => return Ok(store::start_execution(env, &run.execution()).await?),
        ExecutionState::Closed(status) => status,
    };
    // The new epoch fences the old execution off, even if somebody redrives it.
    run.progress.epoch += 1;
    run.progress.restarts += 1;
    if run.is_going_forward() {
        let fault = match status.as_str() {
            "ABORTED" => Kind::Cancelled.fault("the run's execution was stopped"),
            "TIMED_OUT" => Kind::Deadline.fault("the run's execution timed out"),
            _ => Kind::Internal.fault("the run's execution failed").hint("Its history in Step Functions says why."),
        };
        let (fault, plan) = (run.progress.fault.clone().unwrap_or(fault), run.read_plan(env).await?);
        engine::begin_rollback(&mut run, &plan, fault, env.now());
    }
    if !run.save(env).await? {
        return Ok(());
    }
    tracing::warn!(run = run.id, deployment = run.deployment, status, "the run's execution died");
    env.host.metric(Metric::RunsReaped, 1.0);
    if run.progress.restarts < MAX_RESTARTS {
        return Ok(store::start_execution(env, &run.execution()).await?);
    }
    if let Err(error) = engine::finish(env, run.execution()).await {
        tracing::error!(run = run.id, %error, "the run could not be ended");
    }
    Ok(())
}

async fn handle_reminder(env: &Env, reminder: Stored<Reminder>) -> CoreResult<()> {
    let run = store::get::<Run>(env, &Run::key(&reminder.deployment, &reminder.run)).await?;
    let mut batch = Batch::new(env);
    match (&reminder.duty, run) {
        (Duty::Announce, Some(run)) => engine::announce(env, &run).await?,
        (Duty::AnswerStack, Some(run)) => answer_overdue(env, &run).await?,
        (Duty::Tombstone { holdings, rechecks }, run) => {
            let counts = match (sweep_strays(env, &reminder, holdings).await, run) {
                // A member's trouble must not keep its reminder at the head of everybody's.
                (Err(error), Some(run)) if run.scope.member.is_some() => {
                    tracing::warn!(run = run.id, %error, "the member could not be searched for what the run may have left");
                    env.now() >= run.requested_at.plus(PATIENCE_WITH_MEMBERS)
                }
                (swept, _) => swept?,
            };
            let rechecks = rechecks + usize::from(counts);
            if let Some(&delay) = TOMBSTONE_RECHECKS.get(rechecks) {
                let (due, duty) = (env.now().plus(delay), Duty::Tombstone { holdings: holdings.clone(), rechecks });
                Reminder { due, duty, ..reminder.value.clone() }.set(&mut batch);
            }
        }
        (Duty::Retire, _) => {
            if !retire_what_is_due(env, &reminder.deployment).await? {
                Reminder { due: env.now().plus(RETIREMENT_RETRY), ..reminder.value.clone() }.set(&mut batch);
            }
        }
        (_, None) => {}
    }
    batch.delete(reminder.key.clone());
    batch.commit().await?;
    Ok(())
}

/// Cancels a run that is not over when its stack is about to give up, and tells the stack why.
async fn answer_overdue(env: &Env, run: &Run) -> CoreResult<()> {
    let Some(call) = run.stack.as_ref().filter(|_| !run.status().is_final()) else { return Ok(()) };
    let fault = Kind::Deadline
        .fault("the run was not over within the resource's ServiceTimeout")
        .hint(format!("`settle status {}` shows how it ends.", run.deployment));
    if let Err(rejection) = desk::stop_run(env, &run.deployment, &run.id, fault.clone()).await {
        tracing::info!(run = run.id, %rejection, "not cancelled");
    }
    Ok(stack_reply::send_failure(env, call, &call.id_after_failure(&run.deployment, &run.id), &fault).await?)
}

/// Starts a run to delete those of `holdings` that have appeared. Returns `false` if the deployment is busy, and then
/// this check does not count.
async fn sweep_strays(env: &Env, reminder: &Reminder, holdings: &[Holding]) -> CoreResult<bool> {
    let deployment = Deployment::load(env, &reminder.deployment).await?;
    let inventory = deployment.read_inventory(env).await?;
    let is_ours_to_sweep =
        |holding: &&Holding| !inventory.holds(&holding.token) && !deployment.may_have_forgotten(holding);
    let candidates: Vec<_> = holdings.iter().filter(is_ours_to_sweep).collect();
    let strays = find_strays(env, &deployment, &reminder.run, &candidates).await?;
    if strays.is_empty() {
        return Ok(true);
    }
    let request = Request::new(
        &reminder.deployment,
        Order::Retire,
        Door::Reaper,
        format!("the rollback of run {}", reminder.run),
    );
    match desk::accept(env, request, Extras { strays, ..Extras::default() }).await {
        Ok(_) => Ok(true),
        Err(rejection) => {
            tracing::info!(run = reminder.run, %rejection, "the sweep is put off");
            Ok(rejection.reason == Reason::NotFound)
        }
    }
}

async fn find_strays(
    env: &Env,
    deployment: &Deployment,
    run: &str,
    candidates: &[&Holding],
) -> CoreResult<Vec<Holding>> {
    let (env, mut strays) = (scopes::enter(env, &deployment.scope, run).await?, Vec::new());
    for &holding in candidates {
        if kinds::has_appeared(&env, holding).await? {
            strays.push(holding.clone());
        }
    }
    Ok(strays)
}

/// Starts a run to delete what has been kept long enough. Returns `false` if that must be tried again.
async fn retire_what_is_due(env: &Env, name: &str) -> CoreResult<bool> {
    let deployment = Deployment::load(env, name).await?;
    if deployment.read_inventory(env).await?.next_retirement().is_none_or(|due| env.now() < due) {
        return Ok(true);
    }
    let request = Request::new(name, Order::Retire, Door::Reaper, "options.retire");
    let extras = Extras { retires_only_due: true, if_unchanged: Some(deployment.expect), ..Extras::default() };
    let accepted = desk::accept(env, request, extras).await;
    Ok(accepted
        .inspect_err(|rejection| tracing::info!(deployment = name, %rejection, "the retirement is put off"))
        .is_ok())
}
