//! The handlers that the state machine invokes.

use serde_json::json;
use settle_core::{
    engine,
    protocol::{Advance, Execution, Job, Operation},
};

use crate::{
    logs,
    runtime::{Failure, Function, Reply, parse},
};

pub fn advance<'a>(function: &'a Function, event: &'a str) -> Reply<'a> {
    Box::pin(async move {
        let input: Advance = parse(event).map_err(Failure::unreadable)?;
        logs::set_run(&input.execution.deployment, &input.execution.run);
        Ok(json!(engine::advance(&function.env, input).await?))
    })
}

pub fn plan<'a>(function: &'a Function, event: &'a str) -> Reply<'a> {
    Box::pin(async move { Ok(json!(engine::plan(&function.env, read_execution(event)?).await?)) })
}

pub fn finish<'a>(function: &'a Function, event: &'a str) -> Reply<'a> {
    Box::pin(async move { Ok(json!(engine::finish(&function.env, read_execution(event)?).await?)) })
}

/// Does steps of the one operation that the function is named after.
pub fn work<'a>(function: &'a Function, event: &'a str) -> Reply<'a> {
    Box::pin(async move {
        let operation = Operation::ALL.iter().find(|operation| operation.name() == function.name);
        let operation = operation.ok_or_else(|| Failure::unhandled(format!("{} is no operation", function.name)))?;
        let job: Job = parse(event).map_err(Failure::unreadable)?;
        logs::set_run(&job.execution.deployment, &job.execution.run);
        engine::work(&function.env, *operation, job).await?;
        Ok(json!({}))
    })
}

fn read_execution(event: &str) -> Result<Execution, Failure> {
    let execution: Execution = parse(event).map_err(Failure::unreadable)?;
    logs::set_run(&execution.deployment, &execution.run);
    Ok(execution)
}
