//! Lambda: the check on a function's role, and updates that take time.

mod invoke;

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::Value;
use tokio::time::Instant;

use crate::lag::Fact;
use crate::pipeline::Exchange;
use crate::principals::{last_segment, trusts_lambda};
use crate::reply::Reply;
use crate::{AwsError, Effect, iam, lock};

const CANNOT_ASSUME: &str = "The role defined for the function cannot be assumed by Lambda.";

#[derive(Default)]
pub struct State {
    /// The latest update of each function.
    updates: Mutex<HashMap<String, Update>>,
    grants: invoke::Grants,
}

#[derive(Clone)]
struct Update {
    ends: Instant,
    /// The reason code, if it is to fail.
    failure: Option<String>,
}

pub async fn answer(exchange: &Exchange) -> Result<Reply, AwsError> {
    match exchange.request.action.as_str() {
        "Invoke" if exchange.faults.check_invocations => invoke::checked(exchange).await,
        "CreateFunction" => {
            check_role(exchange).await?;
            exchange.forward().await
        }
        "UpdateFunctionConfiguration" | "UpdateFunctionCode" | "PublishVersion" => change(exchange).await,
        "GetFunction" | "GetFunctionConfiguration" => Ok(with_update_status(exchange, exchange.forward().await?)),
        "UpdateAlias" => match exchange.forward().await? {
            reply if reply.status == 412 => Err(stale_revision()),
            reply => Ok(reply),
        },
        _ => exchange.forward().await,
    }
}

async fn change(exchange: &Exchange) -> Result<Reply, AwsError> {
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

/// A role that is absent, one that does not trust Lambda and one that is too new all get the same words.
async fn check_role(exchange: &Exchange) -> Result<(), AwsError> {
    let Some(arn) = exchange.request.param("Role") else { return Ok(()) };
    let name = last_segment(arn).to_lowercase();
    let role = exchange.proxy.upstream.iam("GetRole", &[("RoleName", last_segment(arn))]).await?;
    let facts = [Fact::Exists(format!("role/{name}")), Fact::TrustsLambda(name)];
    let is_new = facts.into_iter().any(|fact| exchange.is_news(fact, |faults| faults.lambda_role));
    if is_new || role.field("Arn").as_deref() != Some(arn) || !trusts_lambda(&iam::trust_policy(&role)) {
        return Err(AwsError::new(400, "InvalidParameterValueException", CANNOT_ASSUME));
    }
    Ok(())
}

fn with_update_status(exchange: &Exchange, reply: Reply) -> Reply {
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

fn stale_revision() -> AwsError {
    let message = "The Revision Id provided does not match the latest Revision Id. \
                   Call the GetFunction/GetAlias API to retrieve the latest Revision Id";
    AwsError::new(412, "PreconditionFailedException", message)
}
