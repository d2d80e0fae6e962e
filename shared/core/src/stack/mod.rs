//! The CloudFormation door: what Create, Update and Delete mean for a deployment.
//!
//! The stack's other resources consume the role, so the stack decides when an old one goes. An Update that takes
//! something out of service answers with a new physical id and deletes nothing. While both ids live, Delete of the
//! old one retires, and Delete of the new one returns to the old resources.

mod delete;
mod ownership;
mod properties;
mod reply;

pub use ownership::unrecorded_id;
pub(crate) use ownership::{Abandonment, StackCall, StackOwner};
pub(crate) use reply::{answer, answer_overdue};
use serde_json::Value;

use crate::{
    Env,
    api::{Door, Outputs, Reason, Rejection},
    desk::{self, Extras, Order, Request},
    digest::digest,
    ports::{AwsResult, SecretUrl},
    store::Deployment,
};

#[derive(Clone, Debug)]
pub struct StackRequest {
    pub kind: RequestKind,
    pub stack_id: String,
    pub logical_id: String,
    pub request_id: String,
    pub response_url: SecretUrl,
    /// `ResourceProperties` as they came, or null.
    pub properties: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum RequestKind {
    Create,
    Update { physical_id: String },
    Delete { physical_id: String },
}

/// Records a run, whose finish answers, or answers at once. An error means that neither was possible.
pub async fn handle(env: &Env, request: StackRequest) -> AwsResult<()> {
    let mut call = StackCall::new(&request, env.now().plus(properties::seconds_to_answer(&request.properties)));
    let submit = async {
        let Some((name, order)) = translate(env, &request, &mut call).await? else { return Ok(None) };
        let mut submission =
            Request::new(name, order, Door::CloudFormation, format!("{}#{}", call.stack_id, call.logical_id));
        // A stack that is deployed again may reuse a RequestId, but then it waits at a new URL.
        let key = digest(&(&call.stack_id, &call.request_id, &call.kind, &call.url, &request.properties), 32);
        submission.idempotency_key = Some(format!("cloudformation-{key}"));
        desk::accept(env, submission, Extras { stack: Some(call.clone()), strays: Vec::new() }).await.map(Some)
    };
    match submit.await {
        Ok(Some(run)) if run.status().is_final() => answer(env, &run).await,
        Ok(Some(_)) => Ok(()),
        Ok(None) => reply::send(env, &call, &call.unchanged_id(), Ok(Default::default())).await,
        Err(rejection) => {
            if let Some(outputs) = already_in_place(env, &request, &call).await {
                return reply::answer_unchanged(env, &call, &outputs).await;
            }
            // The request may have been recorded for all that, so the id must lead a later Delete to it.
            let is_unsure = rejection.reason == Reason::Unavailable && call.kind == RequestKind::Create;
            let id = if is_unsure { unrecorded_id(&call.request_id, &call.url) } else { call.unchanged_id() };
            reply::send(env, &call, &id, Err(&rejection.fault)).await
        }
    }
}

/// `None` for a Delete that has nothing to do.
async fn translate(
    env: &Env,
    request: &StackRequest,
    call: &mut StackCall,
) -> Result<Option<(String, Order)>, Rejection> {
    let RequestKind::Delete { physical_id } = &request.kind else {
        let spec = properties::spec(env, request)?;
        call.outputs = properties::outputs(&request.properties, &spec)?;
        return Ok(Some((spec.name.clone(), Order::Apply(Box::new(spec)))));
    };
    let named = ownership::deployment_in(physical_id).map(String::from);
    let name = named.or_else(|| properties::spec(env, request).ok().map(|spec| spec.name));
    let Some(name) = name.filter(|_| physical_id != ownership::REFUSED_ID) else { return Ok(None) };
    Ok(delete::order(env, &name, call, physical_id).await?.map(|order| (name, order)))
}

/// A refused Update is followed by one back to the old spec. Were a pause or a tighter guardrail to refuse that too,
/// the stack would be stuck in `UPDATE_ROLLBACK_FAILED`.
async fn already_in_place(env: &Env, request: &StackRequest, call: &StackCall) -> Option<Outputs> {
    let RequestKind::Update { physical_id } = &request.kind else { return None };
    let spec = properties::spec(env, request).ok()?;
    properties::outputs(&request.properties, &spec).ok()?;
    let deployment = Deployment::load(env, &spec.name).await.ok().filter(|deployment| deployment.holder.is_none())?;
    deployment.stack.as_ref().filter(|owner| owner.is_for(call) && owner.physical_id == *physical_id)?;
    let inventory = deployment.read_inventory(env).await.ok()?;
    (inventory.spec == Some(spec)).then(|| inventory.outputs())
}
