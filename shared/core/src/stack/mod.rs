//! The CloudFormation door: what Create, Update and Delete mean for a deployment.
//!
//! The stack's other resources consume the role, so the stack decides when an old one goes. An Update that takes
//! something out of service answers with a new physical id and deletes nothing. While both ids live, Delete of the
//! old one retires, and Delete of the new one returns to the old resources.

mod delete;
mod request;

pub use request::StackRequest;

pub use crate::model::{RequestKind, unrecorded_id};
use crate::{
    desk::{self, ApplyOptions, Extras, Order, Request},
    engine::stack_reply,
    env::{Caller, Env},
    model::{
        AwsResult, CoreResult, Deployment, Door, Outputs, REFUSED_ID, Reason, Rejection, StackCall, deployment_in,
        digest,
    },
};

/// Either records a run, which answers the stack when it ends, or answers at once. An error means that it did neither.
pub async fn handle(env: &Env, request: StackRequest) -> AwsResult<()> {
    let env = &env.for_caller(Caller { door: Door::CloudFormation, identity: request.stack_id.clone(), account: None });
    let mut call = request.call(env.now());
    let submit = async {
        let Some((name, order)) = translate(env, &request, &mut call).await? else { return Ok(None) };
        let mut submission =
            Request::new(name, order, Door::CloudFormation, format!("{}#{}", call.stack_id, call.logical_id));
        // A stack that is deployed again may reuse a RequestId, but then it waits at a new URL.
        let key = digest(&(&call.stack_id, &call.request_id, &call.kind, &call.url, &request.properties), 32);
        submission.idempotency_key = Some(format!("cloudformation-{key}"));
        // A Delete applies a spec only to roll the stack back, which no alarm may stop.
        let options = ApplyOptions { skip_bake: call.is_delete(), stored: None, hold: None };
        let retires_only_due =
            matches!(submission.order, Order::Retire) && keeps_for_a_time(env, &submission.deployment).await?;
        let extras = Extras { stack: Some(call.clone()), options, retires_only_due, ..Extras::default() };
        desk::accept(env, submission, extras).await.map(Some)
    };
    match submit.await {
        Ok(Some(run)) if run.status().is_final() => stack_reply::answer(env, &run).await,
        Ok(Some(_)) => Ok(()),
        Ok(None) => answer_unchanged(env, &call, &Outputs::default()).await,
        Err(rejection) => {
            if let Some(outputs) = already_in_place(env, &request, &call).await {
                return answer_unchanged(env, &call, &outputs).await;
            }
            // The run may have been recorded despite the error. Then a later Delete must be able to find it by this id.
            let is_unsure = rejection.reason == Reason::Unavailable && call.kind == RequestKind::Create;
            let id = if is_unsure { unrecorded_id(&call.request_id, &call.url) } else { call.unchanged_id() };
            stack_reply::send_failure(env, &call, &id, &rejection.fault).await
        }
    }
}

/// Whether `retire: DURATION` holds the old resources for longer than the stack does.
async fn keeps_for_a_time(env: &Env, name: &str) -> CoreResult<bool> {
    let inventory = Deployment::load(env, name).await?.read_inventory(env).await?;
    Ok(inventory.holdings.iter().any(|holding| holding.retention.is_some()))
}

async fn answer_unchanged(env: &Env, call: &StackCall, outputs: &Outputs) -> AwsResult<()> {
    let id = call.unchanged_id();
    stack_reply::send_success(env, call, &id, &id, outputs).await
}

/// The deployment's name and the order for it. `None` for a Delete that has nothing to do.
async fn translate(
    env: &Env,
    request: &StackRequest,
    call: &mut StackCall,
) -> Result<Option<(String, Order)>, Rejection> {
    let RequestKind::Delete { physical_id } = &request.kind else {
        let spec = request.spec(env)?;
        call.outputs = request.outputs(&spec)?;
        return Ok(Some((spec.name.clone(), Order::Apply(Box::new(spec)))));
    };
    let named = deployment_in(physical_id).map(String::from);
    let name = named.or_else(|| request.spec(env).ok().map(|spec| spec.name));
    let Some(name) = name.filter(|_| physical_id != REFUSED_ID) else { return Ok(None) };
    Ok(delete::order(env, &name, call, physical_id).await?.map(|order| (name, order)))
}

/// The outputs, if this Update asks for what is in place already. After a refused Update, the stack sends one back to
/// the old spec. If a pause or a tighter guardrail refused that too, the stack would be in `UPDATE_ROLLBACK_FAILED`.
async fn already_in_place(env: &Env, request: &StackRequest, call: &StackCall) -> Option<Outputs> {
    let RequestKind::Update { physical_id } = &request.kind else { return None };
    let spec = request.spec(env).ok()?;
    request.outputs(&spec).ok()?;
    let deployment = Deployment::load(env, &spec.name).await.ok().filter(|deployment| deployment.holder.is_none())?;
    if !deployment.stack.as_ref().is_some_and(|owner| owner.is_for(call) && owner.physical_id == *physical_id) {
        return None;
    }
    let inventory = deployment.read_inventory(env).await.ok()?;
    (inventory.spec == Some(spec)).then(|| inventory.outputs())
}
