//! What a Delete means. That depends on which of the resource's ids it names, and which the stack still holds.

use super::{
    Abandonment, StackCall,
    ownership::{UNRECORDED_PREFIX, deployment_in},
};
use crate::{
    Env, Kind,
    desk::{self, Order},
    limits::MAX_SWAPS,
    ports::AwsResult,
    store::{self, Deployment, Run, Stored},
};

enum Meaning {
    Nothing,
    /// The replacement stands.
    Retire,
    /// The replacement is rolled back.
    Return,
    Destroy,
    /// The stack never heard how its Create ended.
    Abandon,
}

/// `None` when there is nothing to do. What the Delete reveals is stored first, since it holds even if the order is
/// then refused or fails.
pub async fn order(env: &Env, name: &str, call: &StackCall, id: &str) -> AwsResult<Option<Order>> {
    for _ in 0..MAX_SWAPS {
        let mut deployment = Deployment::load(env, name).await?;
        if call.is_kept_out_of(&deployment) {
            return Ok(None);
        }
        let (meaning, has_news) = match deployment_in(id) {
            Some(_) => of_our_id(&mut deployment, id),
            None => of_made_up_id(&mut deployment, call, id),
        };
        if has_news && !deployment.save(env).await? {
            continue;
        }
        return Ok(match meaning {
            Meaning::Nothing => None,
            Meaning::Retire => Some(Order::Retire),
            Meaning::Return => {
                deployment.read_inventory(env).await?.previous_spec.clone().map(|spec| Order::Apply(Box::new(spec)))
            }
            Meaning::Destroy => Some(Order::Destroy),
            Meaning::Abandon => {
                cancel_create(env, name, &deployment).await?;
                Some(Order::Destroy)
            }
        });
    }
    Err(store::contended())
}

fn of_our_id(deployment: &mut Deployment, id: &str) -> (Meaning, bool) {
    let Some(owner) = &mut deployment.stack else { return (Meaning::Nothing, false) };
    let (meaning, other) = match &owner.previous_id {
        previous if owner.physical_id == id => (Meaning::Return, previous.as_ref()),
        Some(previous) if previous == id => (Meaning::Retire, Some(&owner.physical_id)),
        _ => return (Meaning::Nothing, false),
    };
    if other.is_none() || other == owner.dropped_id.as_ref() {
        return (Meaning::Destroy, false);
    }
    (meaning, owner.dropped_id.replace(id.into()).is_none())
}

/// When a sibling fails, CloudFormation sends Delete with an id of its own making, without waiting for Create. Lambda
/// may even deliver the two in either order.
fn of_made_up_id(deployment: &mut Stored<Deployment>, call: &StackCall, id: &str) -> (Meaning, bool) {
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

/// If it has committed, the destroy that queues behind it does the same work.
async fn cancel_create(env: &Env, name: &str, deployment: &Deployment) -> AwsResult<()> {
    let Some(id) = &deployment.holder else { return Ok(()) };
    // A repeated Delete finds its own destroy there.
    if Run::load(env, name, id).await?.stack.as_ref().is_some_and(StackCall::is_delete) {
        return Ok(());
    }
    if let Err(rejection) = desk::halt(env, name, id, Kind::Cancelled.fault("the stack gave up on creating it")).await {
        tracing::info!(run = id, %rejection, "not cancelled");
    }
    Ok(())
}
