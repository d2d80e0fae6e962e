//! The answer to CloudFormation, which may have 4,096 bytes at most.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    classify::classify,
    env::Env,
    model::{AwsResult, Fault, Kind, Outputs, Run, StackCall, Status},
    ports::{Expect, Write},
    store::Reminder,
};

const MAX_BYTES: usize = 4096;

type Data = BTreeMap<String, String>;

/// Answers the stack whose request started this run, which is over.
pub async fn answer(env: &Env, run: &Run) -> AwsResult<()> {
    let Some(call) = &run.stack else { return Ok(()) };
    let failure_id = call.id_after_failure(&run.deployment, &run.id);
    if run.status() == Status::Succeeded {
        let outputs = if call.is_delete() { &Outputs::default() } else { &run.progress.outputs };
        send_success(env, call, call.new_id.as_ref().unwrap_or(&failure_id), &failure_id, outputs).await?;
    } else {
        let superseded = Kind::Conflict.fault("a newer request for the deployment took its place");
        send_failure(env, call, &failure_id, run.progress.fault.as_ref().unwrap_or(&superseded)).await?;
    }
    env.table.write(&[Write::Delete(Reminder::to_answer_stack(run, call).key(), Expect::Anything)]).await?;
    Ok(())
}

/// If the outputs do not fit, this sends a failure with `failure_id` instead.
pub async fn send_success(env: &Env, call: &StackCall, id: &str, failure_id: &str, outputs: &Outputs) -> AwsResult<()> {
    let body = body(call, id, "SUCCESS", None, &data(outputs, call.outputs.as_deref()));
    if body.len() <= MAX_BYTES {
        return send(env, call, &body).await;
    }
    let fault = Kind::Invalid.fault(format!("the outputs do not fit in CloudFormation's {MAX_BYTES} bytes"));
    let fault = fault.hint("List the ones that the stack needs in the property Outputs.");
    send_failure(env, call, failure_id, &fault).await
}

pub async fn send_failure(env: &Env, call: &StackCall, id: &str, fault: &Fault) -> AwsResult<()> {
    let mut reason = format!("{}: {fault}", json!(fault.kind).as_str().unwrap_or_default());
    if let Some(hint) = fault.hint.as_ref().filter(|hint| !fault.message.contains(*hint)) {
        reason += &format!(" | {hint}");
    }
    loop {
        let body = body(call, id, "FAILED", Some(&reason), &Data::new());
        if body.len() <= MAX_BYTES || reason.is_empty() {
            return send(env, call, &body).await;
        }
        // An escaped character takes up to six bytes, so this never cuts more than it must.
        let excess = (body.len() - MAX_BYTES).div_ceil(6);
        reason.truncate(reason.floor_char_boundary(reason.len().saturating_sub(excess)));
    }
}

async fn send(env: &Env, call: &StackCall, body: &str) -> AwsResult<()> {
    match env.stack_replies().send(&call.url, body).await {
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
