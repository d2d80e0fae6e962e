//! Updates of a function, which take time and may not overlap.

use serde_json::Value;
use tokio::time::Instant;

use super::role::check_role;
use crate::aws_error::AwsError;
use crate::exchange::Exchange;
use crate::mutex::lock;
use crate::reply::Reply;
use crate::rules::Effect;

#[derive(Clone)]
pub struct Update {
    ends: Instant,
    /// The reason code, if it is to fail.
    failure: Option<String>,
}

pub async fn change(exchange: &Exchange) -> Result<Reply, AwsError> {
    let (proxy, request) = (&exchange.proxy, &exchange.request);
    let name = request.text("FunctionName");
    let _one_at_a_time = proxy.locks.wait_for(&format!("function/{name}")).await;
    let mut current = proxy.upstream.function(request, None).await?;
    if current.is_null() {
        return exchange.forward().await;
    }
    show_update(exchange, &mut current);
    check_preconditions(exchange, &current)?;
    if request.action == "PublishVersion" {
        return exchange.forward().await;
    }
    check_role(exchange).await?;
    let (reply, failure) = match &exchange.effect {
        Some(Effect::FailUpdate(reason)) => {
            current["LastUpdateStatus"] = "InProgress".into();
            (Reply::ok_json(&current), Some(reason.clone()))
        }
        _ => (exchange.forward().await?, None),
    };
    if reply.is_success() {
        let update = Update { ends: Instant::now() + exchange.faults.lambda_update, failure };
        lock(&proxy.lambda.updates).insert(name.to_owned(), update);
    }
    Ok(reply)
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

pub fn with_update_status(exchange: &Exchange, reply: Reply) -> Reply {
    if !reply.is_success() {
        return reply;
    }
    let mut body = reply.json();
    match body.get_mut("Configuration") {
        Some(configuration) => show_update(exchange, configuration),
        None => show_update(exchange, &mut body),
    }
    reply.with_body(body.to_string())
}

fn show_update(exchange: &Exchange, configuration: &mut Value) {
    let update = lock(&exchange.proxy.lambda.updates).get(exchange.request.text("FunctionName")).cloned();
    match update.filter(|_| configuration["Version"] == "$LATEST") {
        Some(update) if Instant::now() < update.ends => configuration["LastUpdateStatus"] = "InProgress".into(),
        Some(Update { failure: Some(reason), .. }) => {
            configuration["LastUpdateStatus"] = "Failed".into();
            configuration["LastUpdateStatusReason"] = format!("The update failed: {reason}.").into();
            configuration["LastUpdateStatusReasonCode"] = reason.into();
        }
        _ => {}
    }
}

pub fn stale_revision() -> AwsError {
    let message = "The Revision Id provided does not match the latest Revision Id. \
                   Call the GetFunction/GetAlias API to retrieve the latest Revision Id";
    AwsError::new(412, "PreconditionFailedException", message)
}
