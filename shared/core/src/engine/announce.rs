//! Announces a run's end: answers its stack, publishes the event and counts the metric. Each may happen twice.

use serde_json::json;

use super::{report::view, stack_reply};
use crate::{
    env::Env,
    model::{CoreResult, MAX_EVENT_BYTES, Run, Status, to_json},
    ports::Metric,
    store::{self, Reminder},
};

pub(crate) async fn announce(env: &Env, run: &Run) -> CoreResult<()> {
    // The reminder is removed last, so it exists for as long as the announcement is owed.
    let Some(reminder) = store::get::<Reminder>(env, &Reminder::to_announce(run).key()).await? else { return Ok(()) };
    stack_reply::answer(env, run).await?;
    let mut view = view(env, run).await?;
    if to_json(&view).len() > MAX_EVENT_BYTES {
        view.steps.clear();
    }
    env.events().publish("Run Finished", &json!(view)).await?;
    tracing::info!(run = run.id, deployment = run.deployment, status = ?view.status, "run finished");
    let outcome = match view.status {
        Status::Succeeded => Metric::RunsSucceeded,
        Status::Cancelled => Metric::RunsCancelled,
        Status::Stuck => Metric::RunsStuck,
        Status::Superseded => Metric::RunsSuperseded,
        Status::Failed | Status::Queued | Status::Running | Status::RollingBack => Metric::RunsFailed,
    };
    env.host.metric(outcome, 1.0);
    store::remove(env, &reminder).await?;
    Ok(())
}
