//! Tells the world that a run is over: the stack's answer, the event and the metric. At least once.

use serde_json::json;

use crate::{
    Env,
    api::Status,
    digest::to_json,
    limits::MAX_EVENT_BYTES,
    ports::{AwsResult, Metric},
    stack,
    store::{self, Reminder, Run},
};

pub(crate) async fn announce(env: &Env, run: &Run) -> AwsResult<()> {
    let Some(reminder) = store::get::<Reminder>(env, &Reminder::to_announce(run).key()).await? else { return Ok(()) };
    stack::answer(env, run).await?;
    let mut view = super::view(env, run).await?;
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
        _ => Metric::RunsFailed,
    };
    env.host.metric(outcome, 1.0);
    store::remove(env, &reminder).await.map(drop)
}
