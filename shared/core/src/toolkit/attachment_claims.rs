//! Several deployments may need one policy on one principal. A claim in the table lists them.

use settle_spec::Principal;

use crate::{
    env::Env,
    model::{AttachmentClaim, CoreResult, RECENT, Target, Time},
    ports::Key,
    store::{self, Record, Stored},
};

const PREFIX: &str = "policy#";

impl Record for AttachmentClaim {
    fn expires_at(&self, now: Time) -> Option<Time> {
        self.claimants.is_empty().then(|| now.plus(RECENT))
    }
}

pub async fn load(env: &Env, principal: &Principal, policy: &str) -> CoreResult<Stored<AttachmentClaim>> {
    store::get_or_default(env, key(env, principal, policy)).await
}

pub async fn all_on(env: &Env, principal: &Principal) -> CoreResult<Vec<AttachmentClaim>> {
    let claims = store::all(env, &partition(env, principal), PREFIX).await?;
    Ok(claims.into_iter().map(|claim| claim.value).collect())
}

/// Gives up the claim. The policy then counts as somebody else's, so no other claimant will detach it.
pub async fn abandon(env: &Env, principal: &Principal, policy: &str, claimant: &str) -> CoreResult<()> {
    let give_up = |claim: &mut AttachmentClaim| {
        claim.there_first = true;
        claim.claimants.remove(claimant)
    };
    store::update(env, &key(env, principal, policy), give_up).await?;
    Ok(())
}

fn partition(env: &Env, principal: &Principal) -> String {
    store::target_partition(&env.scope, &Target::principal(principal))
}

fn key(env: &Env, principal: &Principal, policy: &str) -> Key {
    store::key(partition(env, principal), format!("{PREFIX}{}", Target::policy(policy)))
}
