//! Runs the reaper, on a schedule or when an execution ends badly.

use serde::Deserialize;
use serde_json::json;
use settle_core::{Env, protocol::Execution, reaper};

use crate::{
    logs,
    runtime::{Failure, Function, Reply, parse},
};

pub fn handle<'a>(function: &'a Function, event: &'a str) -> Reply<'a> {
    Box::pin(async move {
        let event: Event = parse(event).map_err(Failure::unreadable)?;
        match event.detail.and_then(|change| change.name) {
            Some(name) => on_execution_closed(&function.env, &name).await?,
            None => reaper::sweep(&function.env).await.map_err(Failure::unhandled)?,
        }
        Ok(json!({}))
    })
}

/// The run is found from the execution's name, because a status event may leave out the input.
async fn on_execution_closed(env: &Env, name: &str) -> Result<(), Failure> {
    let Some(execution) = Execution::from_name(name) else {
        tracing::warn!(execution = name, "settle did not start this execution");
        return Ok(());
    };
    logs::set_run(&execution.deployment, &execution.run);
    reaper::on_execution_closed(env, &execution).await.map_err(Failure::unhandled)
}

/// An execution's status change. Anything else is the schedule.
#[derive(Deserialize)]
struct Event {
    detail: Option<StatusChange>,
}

#[derive(Deserialize)]
struct StatusChange {
    name: Option<String>,
}
