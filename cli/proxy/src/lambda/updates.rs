//! Updates of a function, which take time and may not overlap.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::Value;
use tokio::time::Instant;

use super::role::check_role;
use crate::{aws_error::AwsError, exchange::Exchange, mutex::lock, reply::Reply, rules::Effect};

/// The latest update of each function.
#[derive(Default)]
pub struct Updates(Mutex<HashMap<String, Update>>);

struct Update {
    ends: Instant,
    /// The reason code, if it is to fail.
    failure: Option<String>,
}

impl Updates {
    /// Updates a function or publishes a version. Neither is allowed during an update.
    pub async fn write(&self, exchange: &Exchange) -> Result<Reply, AwsError> {
        let name = exchange.request.text("FunctionName");
        let _function_lock = exchange.proxy.locks.wait_for(&format!("function/{name}")).await;
        let mut current = exchange.proxy.upstream.function(&exchange.request, None).await?;
        if current.is_null() {
            return exchange.forward().await;
        }
        self.set_status(exchange, &mut current);
        check_preconditions(exchange, &current)?;
        if exchange.request.action == "PublishVersion" {
            return exchange.forward().await;
        }
        check_role(exchange).await?;
        let mut failure = None;
        let reply = if let Some(Effect::FailUpdate(reason)) = &exchange.effect {
            failure = Some(reason.clone());
            current["LastUpdateStatus"] = "InProgress".into();
            Reply::ok_json(&current)
        } else {
            exchange.forward().await?
        };
        if reply.is_success() {
            let ends = Instant::now() + exchange.faults.lambda_update;
            lock(&self.0).insert(name.to_owned(), Update { ends, failure });
        }
        Ok(reply)
    }

    /// Reads a function, with the status of its latest update.
    pub async fn read(&self, exchange: &Exchange) -> Result<Reply, AwsError> {
        let reply = exchange.forward().await?;
        if !reply.is_success() {
            return Ok(reply);
        }
        let mut body = reply.json();
        match body.get_mut("Configuration") {
            Some(configuration) => self.set_status(exchange, configuration),
            None => self.set_status(exchange, &mut body),
        }
        Ok(reply.with_body(body.to_string()))
    }

    fn set_status(&self, exchange: &Exchange, configuration: &mut Value) {
        let updates = lock(&self.0);
        let Some(update) = updates.get(exchange.request.text("FunctionName")) else { return };
        if configuration["Version"] != "$LATEST" {
            return;
        }
        if Instant::now() < update.ends {
            exchange.note_fault("lambdaUpdate");
            configuration["LastUpdateStatus"] = "InProgress".into();
        } else if let Some(reason) = &update.failure {
            configuration["LastUpdateStatus"] = "Failed".into();
            configuration["LastUpdateStatusReason"] = format!("The update failed: {reason}.").into();
            configuration["LastUpdateStatusReasonCode"] = reason.as_str().into();
        }
    }
}

fn check_preconditions(exchange: &Exchange, current: &Value) -> Result<(), AwsError> {
    let busy = |why: &str| {
        let message = format!("The operation cannot be performed at this time. {why}");
        Err(AwsError::new(409, "ResourceConflictException", message))
    };
    let differs = |field: &str| exchange.request.param(field).is_some_and(|given| current[field] != given);
    if current["State"] == "Pending" {
        return busy("The function is currently in the following state: Pending");
    }
    if current["LastUpdateStatus"] == "InProgress" {
        let arn = current["FunctionArn"].as_str().unwrap_or_default();
        return busy(&format!("An update is in progress for resource: {arn}"));
    }
    if differs("RevisionId") {
        return Err(stale_revision());
    }
    if differs("CodeSha256") {
        let message = format!(
            "CodeSHA256 ({}) is different from current CodeSHA256 in $LATEST ({}). \
             Please try again with the CodeSHA256 in $LATEST.",
            exchange.request.text("CodeSha256"),
            current["CodeSha256"].as_str().unwrap_or_default()
        );
        return Err(AwsError::new(400, "InvalidParameterValueException", message));
    }
    Ok(())
}

pub fn stale_revision() -> AwsError {
    let message = "The Revision Id provided does not match the latest Revision Id. \
                   Call the GetFunction/GetAlias API to retrieve the latest Revision Id";
    AwsError::new(412, "PreconditionFailedException", message)
}
