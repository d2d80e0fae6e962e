use serde::Deserialize;
use serde_json::json;
use settle_core::{protocol::Execution, reaper};

use crate::{
    logs,
    runtime::{Failure, Function, Reply, parse},
};

pub fn handle<'a>(function: &'a Function, event: &'a str) -> Reply<'a> {
    Box::pin(async move {
        match parse::<Event>(event).map_err(Failure::unreadable)?.detail.and_then(|change| change.name) {
            None => reaper::sweep(&function.env).await,
            // By its name, because a status event may leave out the input.
            Some(name) => match Execution::from_name(&name) {
                Some(execution) => {
                    logs::about(&execution.deployment, &execution.run);
                    reaper::on_execution_closed(&function.env, &execution).await
                }
                None => {
                    tracing::warn!(execution = name, "settle did not start this execution");
                    Ok(())
                }
            },
        }
        .map_err(Failure::unhandled)?;
        Ok(json!({}))
    })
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
