//! The answer to CloudFormation, which may have 4,096 bytes at most.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::StackCall;
use crate::{
    Env, Fault, Kind,
    api::{Outputs, Status},
    classify, desk,
    ports::{AwsResult, Expect, Write},
    store::Run,
};

const MAX_BYTES: usize = 4096;

type Data = BTreeMap<String, String>;

/// For a run that is over.
pub async fn answer(env: &Env, run: &Run) -> AwsResult<()> {
    let Some(call) = &run.stack else { return Ok(()) };
    let superseded = Kind::Conflict.fault("a newer request for the deployment took its place");
    let outcome = match run.status() {
        Status::Succeeded if call.is_delete() => Ok(Data::new()),
        Status::Succeeded => Ok(data(&run.progress.outputs, call.outputs.as_deref())),
        _ => Err(run.progress.fault.as_ref().unwrap_or(&superseded)),
    };
    match outcome {
        Ok(data) => succeed(env, call, [&call.id_after(run, true), &call.id_after(run, false)], data).await?,
        Err(fault) => send(env, call, &call.id_after(run, false), Err(fault)).await?,
    }
    env.table.write(&[Write::Delete(call.reminder(run).key(), Expect::Anything)]).await.map(drop)
}

/// For an Update that asks for what is already in place.
pub async fn answer_unchanged(env: &Env, call: &StackCall, outputs: &Outputs) -> AwsResult<()> {
    let id = call.unchanged_id();
    succeed(env, call, [&id, &id], data(outputs, call.outputs.as_deref())).await
}

async fn succeed(env: &Env, call: &StackCall, [id, id_if_too_large]: [&str; 2], data: Data) -> AwsResult<()> {
    if body(call, id, "SUCCESS", None, &data).len() <= MAX_BYTES {
        return send(env, call, id, Ok(data)).await;
    }
    let fault = Kind::Invalid.fault(format!("the outputs do not fit in CloudFormation's {MAX_BYTES} bytes"));
    let fault = fault.hint("List the ones that the stack needs in the property Outputs.");
    send(env, call, id_if_too_large, Err(&fault)).await
}

/// For a run that is not over, when the stack is about to give up.
pub async fn answer_overdue(env: &Env, run: &Run) -> AwsResult<()> {
    let Some(call) = run.stack.as_ref().filter(|_| !run.status().is_final()) else { return Ok(()) };
    let fault = Kind::Deadline
        .fault("the run was not over within the resource's ServiceTimeout")
        .hint(format!("`settle status {}` shows how it ends.", run.deployment));
    if let Err(rejection) = desk::halt(env, &run.deployment, &run.id, fault.clone()).await {
        tracing::info!(run = run.id, %rejection, "not cancelled");
    }
    send(env, call, &call.id_after(run, false), Err(&fault)).await
}

pub async fn send(env: &Env, call: &StackCall, id: &str, outcome: Result<Data, &Fault>) -> AwsResult<()> {
    let body = match outcome {
        Ok(data) => body(call, id, "SUCCESS", None, &data),
        Err(fault) => {
            let kind = json!(fault.kind);
            let mut reason = format!("{}: {fault}", kind.as_str().unwrap_or_default());
            reason.extend(
                fault.hint.iter().filter(|hint| !fault.message.contains(*hint)).map(|hint| format!(" | {hint}")),
            );
            loop {
                let body = body(call, id, "FAILED", Some(&reason), &Data::new());
                if body.len() <= MAX_BYTES || reason.is_empty() {
                    break body;
                }
                // An escaped character takes up to six bytes.
                let excess = (body.len() - MAX_BYTES).div_ceil(6);
                reason.truncate(reason.floor_char_boundary(reason.len().saturating_sub(excess)));
            }
        }
    };
    match env.stack_replies().send(&call.url, &body).await {
        Err(error) if !classify(&error).may_pass() => {
            tracing::error!(request = call.request_id, %error, "the stack no longer takes an answer");
            Ok(())
        }
        other => other,
    }
}

fn body(call: &StackCall, id: &str, status: &str, reason: Option<&str>, data: &Data) -> String {
    let mut body = json!({
        "Status": status, "PhysicalResourceId": id, "Data": data,
        "StackId": call.stack_id, "RequestId": call.request_id, "LogicalResourceId": call.logical_id,
    });
    if let Some(reason) = reason {
        body["Reason"] = Value::from(reason);
    }
    body.to_string()
}

fn data(outputs: &Outputs, wanted: Option<&[String]>) -> Data {
    let mut data = Data::new();
    let named =
        [("roles", &outputs.roles), ("policies", &outputs.policies), ("instanceProfiles", &outputs.instance_profiles)];
    for (section, entries) in named {
        for (key, entry) in entries {
            data.insert(format!("{section}.{key}.name"), entry.name.clone());
            data.insert(format!("{section}.{key}.arn"), entry.arn.clone());
        }
    }
    for (key, fleet) in &outputs.instances {
        data.insert(format!("instances.{key}.ids"), fleet.ids.join(","));
        data.insert(format!("instances.{key}.privateIps"), fleet.private_ips.join(","));
    }
    data.retain(|name, _| wanted.is_none_or(|wanted| wanted.contains(name)));
    data
}
