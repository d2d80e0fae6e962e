//! In which account and region a request takes effect, and whether it may.

use super::request::Order;
use crate::{
    env::Env,
    model::{Deployment, Kind, Rejection, Scope},
    scopes,
    store::{Reminder, Stored},
};

pub(crate) async fn scope_of(env: &Env, order: &Order, deployment: &Stored<Deployment>) -> Result<Scope, Rejection> {
    let home = &env.installation.account;
    let Order::Apply(spec) = order else {
        let asked = env.caller.as_ref().and_then(|caller| caller.account.as_deref());
        let scope = if deployment.exists() { deployment.scope.clone() } else { Scope::new(asked, None, home) };
        scopes::authorize(env, &scope).await?;
        // A release must work after the account has left. What nobody has asked for is left to IAM to refuse.
        if !matches!(order, Order::Release { .. }) && env.caller.is_some() {
            scopes::require_region(env, &scope)?;
            scopes::require_member(env, &scope).await?;
        }
        return Ok(scope);
    };
    let scope = Scope::of_spec(spec, home);
    scopes::require_member(env, &scope).await?;
    scopes::authorize(env, &scope).await?;
    if scope != deployment.scope && deployment.exists() {
        require_free_to_move(env, deployment, &scope).await?;
    }
    Ok(scope)
}

async fn require_free_to_move(env: &Env, deployment: &Stored<Deployment>, wanted: &Scope) -> Result<(), Rejection> {
    let name = &deployment.key.sort;
    let hint = if deployment.inventory.is_some() || deployment.holder.is_some() {
        "Neither changes after the first apply. Correct `account` and `region`, or give the spec another name."
    } else if Reminder::has_tombstones(env, name).await? {
        "settle is still looking there for what an unanswered call may have made. That usually takes 40 minutes. Wait, or give the \
         spec another name."
    } else {
        return Ok(());
    };
    scopes::authorize(env, &deployment.scope).await?;
    let [present, wanted] = [&deployment.scope, wanted].map(|scope| scope.account(&env.installation.account));
    let message = format!(
        "{name} lives in {} and {}, and the spec is for {} and {}",
        present.id, present.region, wanted.id, wanted.region
    );
    Err(Kind::Conflict.fault(message).hint(hint).into())
}
