//! Finishes what a dead execution left. Status events are best effort, so a schedule does the same work.

use crate::{
    Env, Kind,
    api::{Door, Phase, Reason},
    classify::found,
    desk::{self, Extras, Order, Request},
    engine,
    inventory::{Holding, TOKEN_TAG, Thing},
    limits::{INVOCATION_BUDGET, MAX_RESTARTS, TOMBSTONE_RECHECKS},
    ports::{AwsResult, ExecutionState, InstanceFilter, Metric},
    protocol::Execution,
    stack,
    store::{self, Batch, Deployment, Duty, LINE, Reminder, Run, Stored, Ticket},
};

const REMINDERS_PER_SWEEP: usize = 500;

pub async fn on_execution_closed(env: &Env, execution: &Execution) -> AwsResult<()> {
    match store::get::<Run>(env, &Run::key(&execution.deployment, &execution.run)).await? {
        Some(run) if run.progress.epoch == execution.epoch => revive(env, run).await,
        _ => Ok(()),
    }
}

/// One failure holds up nothing else, and is returned at the end.
pub async fn sweep(env: &Env) -> AwsResult<()> {
    let (limit, mut result) = (env.installation.max_concurrent_runs, Ok(()));
    let stop_at = env.now().plus(INVOCATION_BUDGET);
    Ticket::start_due(env, None).await;
    // Skewed clocks can put a started run a little behind the head of the line.
    for ticket in store::first::<Ticket>(env, LINE, 2 * limit).await? {
        if ticket.started && env.now() < stop_at {
            let revived = async { revive(env, Run::load(env, &ticket.deployment, &ticket.run).await?).await };
            result = result.and(revived.await);
        }
    }
    let stop_at = stop_at.plus(INVOCATION_BUDGET / 2);
    for reminder in Reminder::due(env, REMINDERS_PER_SWEEP).await? {
        if env.now() < stop_at {
            result = result.and(attend(env, reminder).await);
        }
    }
    result.inspect(|()| env.host.metric(Metric::ReaperSweeps, 1.0))
}

/// Gives the run a new execution if it has none. That one rolls back, or after the commit finishes.
async fn revive(env: &Env, mut run: Stored<Run>) -> AwsResult<()> {
    if run.progress.phase == Phase::Over {
        return Ok(());
    }
    let status = match env.workflow().state(&run.execution()).await? {
        ExecutionState::Running => return Ok(()),
        ExecutionState::Missing => return store::start_execution(env, &run.execution()).await,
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
        return store::start_execution(env, &run.execution()).await;
    }
    if let Err(error) = engine::finish(env, run.execution()).await {
        tracing::error!(run = run.id, %error, "the run could not be ended");
    }
    Ok(())
}

async fn attend(env: &Env, reminder: Stored<Reminder>) -> AwsResult<()> {
    let run = store::get::<Run>(env, &Run::key(&reminder.deployment, &reminder.run)).await?;
    let mut batch = Batch::new(env);
    match (&reminder.duty, run) {
        (Duty::Announce, Some(run)) => engine::announce(env, &run).await?,
        (Duty::AnswerStack, Some(run)) => stack::answer_overdue(env, &run).await?,
        (Duty::Tombstone { holdings, rechecks }, _) => {
            let rechecks = rechecks + usize::from(recheck(env, &reminder, holdings).await?);
            if let Some(&delay) = TOMBSTONE_RECHECKS.get(rechecks) {
                let (due, duty) = (env.now().plus(delay), Duty::Tombstone { holdings: holdings.clone(), rechecks });
                Reminder { due, duty, ..reminder.value.clone() }.set(&mut batch);
            }
        }
        (_, None) => {}
    }
    batch.delete(reminder.key.clone());
    batch.commit().await.map(drop)
}

/// Starts a run to delete what has turned up. `false` when the deployment is busy, so this look does not count.
async fn recheck(env: &Env, reminder: &Reminder, holdings: &[Holding]) -> AwsResult<bool> {
    let deployment = Deployment::load(env, &reminder.deployment).await?;
    let inventory = deployment.read_inventory(env).await?;
    let mut strays = Vec::new();
    for holding in holdings {
        let is_held = inventory.holdings.iter().any(|held| held.token == holding.token);
        if !is_held && !deployment.may_have_forgotten(holding) && has_turned_up(env, holding).await? {
            strays.push(holding.clone());
        }
    }
    if strays.is_empty() {
        return Ok(true);
    }
    let request = Request::new(
        &reminder.deployment,
        Order::Retire,
        Door::Reaper,
        format!("the rollback of run {}", reminder.run),
    );
    match desk::accept(env, request, Extras { stack: None, strays }).await {
        Ok(_) => Ok(true),
        Err(rejection) => {
            tracing::info!(run = reminder.run, %rejection, "the sweep is put off");
            Ok(rejection.reason == Reason::NotFound)
        }
    }
}

async fn has_turned_up(env: &Env, holding: &Holding) -> AwsResult<bool> {
    let tags = match &holding.thing {
        Thing::Role(role) => found(env.iam_reader().get_role(role.entity.name()).await)?.map(|view| view.tags),
        Thing::Policy(policy) => found(env.iam_reader().get_policy(&policy.entity.arn).await)?.map(|view| view.tags),
        Thing::Profile(profile) => {
            found(env.iam_reader().get_profile(profile.entity.name()).await)?.map(|view| view.tags)
        }
        _ => {
            let tagged = InstanceFilter::Tag { key: TOKEN_TAG, values: std::slice::from_ref(&holding.token) };
            env.ec2_reader()
                .instances(tagged)
                .await?
                .into_iter()
                .find(|view| !view.state.is_ending())
                .map(|view| view.tags)
        }
    };
    Ok(tags.is_some_and(|tags| tags.get(TOKEN_TAG) == Some(&holding.token)))
}
