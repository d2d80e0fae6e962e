//! Whether a deployment takes a request: its owner, and the order of requests.

use super::{
    lookup::unknown_deployment,
    request::{Order, Request},
};
use crate::{
    env::Env,
    model::{Action, CoreResult, Deployment, Door, Fault, Kind, Reason, Rejection, Run, StackCall, StackOwner, Time},
    store::{self, Stored},
};

/// Checks the request against the deployment's record, and notes it there.
pub(super) fn admit(
    env: &Env,
    request: &Request,
    run: &Run,
    is_repair: bool,
    deployment: &mut Stored<Deployment>,
) -> Result<(), Rejection> {
    let name = &request.deployment;
    let conflict = |message: String, hint: &str| Err(Kind::Conflict.fault(message).hint(hint).into());
    if env.installation.paused {
        let fault = Kind::Conflict.fault("this installation is paused").hint("Set its Paused parameter to false.");
        return Err(Rejection { reason: Reason::Paused, fault });
    }
    // An event may arrive before the one that creates the deployment. It is accepted, so that its sequence is stored.
    let is_apply = request.order.action() == Action::Apply;
    if !deployment.exists() && !is_apply && request.door != Door::EventBridge && run.retires_through.is_none() {
        return Err(unknown_deployment(name));
    }
    let is_internal = matches!(request.door, Door::Drift | Door::Reaper);
    if is_internal && deployment.holder.is_some() {
        return conflict(format!("{name} is busy"), "A person's request is never superseded by one of settle's own.");
    }
    match (&run.stack, &deployment.stack) {
        (Some(call), _) => admit_stack(call, name, &run.id, deployment)?,
        (None, Some(owner))
            if !is_internal && !is_repair && !matches!(request.order, Order::Release { force: true }) =>
        {
            let message = format!("{name} belongs to {} in the stack {}", owner.logical_id, owner.stack_id);
            let or_else =
                if run.action == Action::Release { " To release it all the same, add `--force`." } else { "" };
            return conflict(message, &format!("Change it by updating that stack.{or_else}"));
        }
        _ => {}
    }
    let is_removal = matches!(run.action, Action::Destroy | Action::Release) && run.resources.is_empty();
    admit_in_order(request, is_removal, deployment, env.now())?;
    if is_apply {
        deployment.gone = false;
    }
    Ok(())
}

/// Checks that the deployment is free or belongs to the calling stack resource, and records that resource as its owner.
fn admit_stack(call: &StackCall, name: &str, run: &str, deployment: &mut Deployment) -> Result<(), Fault> {
    if deployment.is_foreign_to(call) {
        let fault = Kind::Conflict.fault(format!("a deployment named {name} exists, and is not this resource's"));
        return Err(fault.hint("Give the spec another name, or leave the name out."));
    }
    if deployment.abandoned.as_ref().is_some_and(|abandonment| abandonment.covers(call)) {
        return Err(Kind::Cancelled.fault("the stack gave up on creating it"));
    }
    let is_new_to_stack = call.id_of(name).is_none() && !call.is_delete();
    if deployment.stack.is_none() || is_new_to_stack {
        deployment.stack = Some(StackOwner::new(call, name, run));
    }
    Ok(())
}

/// Refuses a request that a newer one has overtaken. Between two that have a sequence, that decides. Otherwise the
/// time does, and an event's time has whole seconds only.
fn admit_in_order(request: &Request, is_removal: bool, deployment: &mut Deployment, now: Time) -> Result<(), Fault> {
    if let Some((given, last)) = request.sequence.zip(deployment.sequence).filter(|(given, last)| given <= last) {
        let fault = Kind::Conflict.fault(format!("sequence {given} does not rise above {last}"));
        return Err(fault.hint("A newer request has been accepted."));
    }
    let outranked_before = if request.sequence.is_some() { deployment.removed_at } else { deployment.latest_event_at };
    if let Some(sent) = request.sent_at.filter(|sent| Some(*sent) < outranked_before) {
        let message = format!("the event was sent at {sent}, before the last request that was accepted");
        return Err(Kind::Conflict.fault(message).hint("Send it again if it still holds."));
    }
    deployment.sequence = request.sequence.or(deployment.sequence);
    // A removal through any door outranks the events sent before it.
    let sent_at = request.sent_at.or(is_removal.then(|| now.in_whole_seconds())).map(|sent| sent.min(now));
    deployment.latest_event_at = deployment.latest_event_at.max(sent_at);
    if is_removal && request.sequence.is_none() {
        deployment.removed_at = deployment.removed_at.max(sent_at);
    }
    Ok(())
}

/// The first release kept no time of a removal, but its last run has it.
pub(super) async fn recall_removal(env: &Env, deployment: &mut Stored<Deployment>) -> CoreResult<()> {
    let Some(id) = deployment.latest_run.as_ref().filter(|_| deployment.gone && deployment.removed_at.is_none()) else {
        return Ok(());
    };
    let run = store::get::<Run>(env, &Run::key(&deployment.key.sort, id)).await?;
    let removal =
        run.filter(|run| run.door != Door::EventBridge && matches!(run.action, Action::Destroy | Action::Release));
    deployment.removed_at = removal.map(|run| run.requested_at.in_whole_seconds());
    Ok(())
}

/// A repair that came after another run would bring back the spec that this run has replaced.
pub(super) async fn require_still_committed(
    env: &Env,
    request: &Request,
    deployment: &Deployment,
) -> Result<(), Rejection> {
    let committed = deployment.read_inventory(env).await?;
    let is_committed = matches!(&request.order, Order::Apply(spec) if committed.spec.as_ref() == Some(spec));
    if is_committed && deployment.holder.is_none() {
        return Ok(());
    }
    let fault = Kind::Conflict.fault(format!("another run is changing {}", request.deployment));
    Err(fault.hint("Check for drift again once it is over.").into())
}
