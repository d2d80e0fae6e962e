//! What a Delete means. That depends on which of the resource's ids it names, and which the stack still holds.

use crate::{
    desk::{self, Order},
    env::Env,
    model::{
        Abandonment, CoreResult, Deployment, Error, Kind, MAX_SWAPS, Run, StackCall, UNRECORDED_PREFIX, deployment_in,
    },
    store::Stored,
};

enum Meaning {
    Nothing,
    /// The stack keeps a replacement, so the old resources go.
    Retire,
    /// The stack rolls a replacement back, so the previous spec is applied again.
    Revert,
    Destroy,
    /// The stack never heard how its Create ended.
    Abandon,
}

/// `None` when there is nothing to do. What the Delete tells us about the stack is stored first, since it stays true
/// even if the order is then refused or fails.
pub async fn order(env: &Env, name: &str, call: &StackCall, id: &str) -> CoreResult<Option<Order>> {
    for _ in 0..MAX_SWAPS {
        let mut deployment = Deployment::load(env, name).await?;
        if deployment.is_foreign_to(call) {
            return Ok(None);
        }
        let (meaning, must_save) = match deployment_in(id) {
            Some(_) => meaning_of_our_id(&mut deployment, id),
            None => meaning_of_other_id(&mut deployment, call, id),
        };
        if must_save && !deployment.save(env).await? {
            continue;
        }
        return Ok(match meaning {
            Meaning::Nothing => None,
            Meaning::Retire => Some(Order::Retire),
            Meaning::Revert => {
                deployment.read_inventory(env).await?.previous_spec.clone().map(|spec| Order::Apply(Box::new(spec)))
            }
            Meaning::Destroy => Some(Order::Destroy),
            Meaning::Abandon => {
                cancel_create(env, name, &deployment).await?;
                Some(Order::Destroy)
            }
        });
    }
    Err(Error::Contended)
}

/// Both these functions also return whether they have changed the deployment's record.
fn meaning_of_our_id(deployment: &mut Deployment, id: &str) -> (Meaning, bool) {
    let Some(owner) = &mut deployment.stack else { return (Meaning::Nothing, false) };
    let (meaning, other) = match &owner.previous_id {
        previous if owner.physical_id == id => (Meaning::Revert, previous.as_ref()),
        Some(previous) if previous == id => (Meaning::Retire, Some(&owner.physical_id)),
        _ => return (Meaning::Nothing, false),
    };
    if other.is_none() || other == owner.dropped_id.as_ref() {
        return (Meaning::Destroy, false);
    }
    let is_first_drop = owner.dropped_id.is_none();
    owner.dropped_id = Some(id.into());
    (meaning, is_first_drop)
}

/// When another resource of the stack fails, CloudFormation does not wait for our answer to Create. It sends Delete with
/// an id that it has made up. Lambda may deliver the two in either order.
fn meaning_of_other_id(deployment: &mut Stored<Deployment>, call: &StackCall, id: &str) -> (Meaning, bool) {
    let is_its_create = deployment.stack.as_ref().is_some_and(|owner| match id.starts_with(UNRECORDED_PREFIX) {
        true => owner.first_request == id,
        false => owner.since.as_deref().zip(call.signed_at()).is_none_or(|(create, delete)| create <= delete),
    });
    let meaning = if is_its_create { Meaning::Abandon } else { Meaning::Nothing };
    let Some(signed_at) = call.signed_at() else { return (meaning, false) };
    let (stack_id, logical_id) = (call.stack_id.clone(), call.logical_id.clone());
    deployment.abandoned = Some(Abandonment { stack_id, logical_id, signed_at: signed_at.into() });
    deployment.gone |= !deployment.exists();
    (meaning, true)
}

/// If the run has committed and cannot be cancelled, the destroy that queues behind it removes its resources.
async fn cancel_create(env: &Env, name: &str, deployment: &Deployment) -> CoreResult<()> {
    let Some(id) = &deployment.holder else { return Ok(()) };
    // A repeated Delete finds its own destroy there.
    if Run::load(env, name, id).await?.stack.as_ref().is_some_and(StackCall::is_delete) {
        return Ok(());
    }
    if let Err(rejection) =
        desk::stop_run(env, name, id, Kind::Cancelled.fault("the stack gave up on creating it")).await
    {
        tracing::info!(run = id, %rejection, "not cancelled");
    }
    Ok(())
}
