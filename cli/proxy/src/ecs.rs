//! Tells the emulator's scheduler how the rollout that a call starts is to go.

use std::time::Duration;

use serde_json::json;

use crate::{
    arn::last_segment,
    aws_error::AwsError,
    exchange::Exchange,
    lag::{Fact, Lag},
    reply::Reply,
    rules::Effect,
};

pub async fn answer(exchange: &Exchange) -> Result<Reply, AwsError> {
    if !matches!(exchange.request.action.as_str(), "CreateService" | "UpdateService") {
        return exchange.forward().await;
    }
    let roles_unseen_for = roles_unseen_for(exchange).await?;
    if !roles_unseen_for.is_zero() {
        exchange.note_fault(Lag::LambdaRole.setting());
    }
    let mut settings = json!({"rolesUnseenSeconds": roles_unseen_for.as_secs_f64()});
    match &exchange.effect {
        Some(Effect::FailTasks(reason)) => settings["failure"] = json!(reason),
        Some(Effect::SlowTasks(time)) => settings["taskSeconds"] = json!(time.as_secs_f64()),
        _ => {}
    }
    exchange.proxy.upstream.forward(&exchange.request.with_json_field("sandboxRollout", settings)).await
}

/// How much longer it takes ECS to learn of both roles of the task definition.
async fn roles_unseen_for(exchange: &Exchange) -> Result<Duration, AwsError> {
    let request = &exchange.request;
    let revision = exchange.proxy.upstream.task_definition(&request.region, request.text("taskDefinition")).await?;
    let roles = ["taskRoleArn", "executionRoleArn"].into_iter().filter_map(|field| revision[field].as_str());
    let facts = roles.map(|role| Fact::Exists(format!("role/{}", last_segment(role).to_lowercase())));
    let changes = facts.filter_map(|fact| exchange.proxy.changes.behind(&fact));
    Ok(changes.map(|change| change.time_to_reach_all_replicas(Lag::LambdaRole)).max().unwrap_or_default())
}
