//! One writer at a time for each target, across all deployments.

use serde::{Deserialize, Serialize};

use super::{
    keys::{key, target_partition},
    record::{Record, Stored, get, remove},
};
use crate::{
    env::Env,
    model::{CoreResult, LEASE, Target, Time},
    ports::Key,
};

/// Taken and released within one invocation. If it is dropped instead, it expires once no call of its holder can land.
pub struct Lease(Stored<LeaseRecord>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct LeaseRecord {
    deployment: String,
    until: Time,
}

impl Record for LeaseRecord {
    fn expires_at(&self, _now: Time) -> Option<Time> {
        Some(self.until.plus(3600))
    }
}

fn lease_key(env: &Env, target: &Target) -> Key {
    key(target_partition(&env.scope, target), "lease")
}

impl Lease {
    /// The inner `Err` names the deployment that has the lease.
    pub async fn acquire(env: &Env, target: &Target, deployment: &str) -> CoreResult<Result<Self, String>> {
        let key = lease_key(env, target);
        let ours = LeaseRecord { deployment: deployment.into(), until: env.now().plus(LEASE) };
        let mut record = match get::<LeaseRecord>(env, &key).await? {
            Some(theirs) if env.now() < theirs.until => return Ok(Err(theirs.value.deployment)),
            Some(expired) => Stored { value: ours, ..expired },
            None => Stored::new(key, ours),
        };
        Ok(if record.save(env).await? { Ok(Self(record)) } else { Err("another deployment".into()) })
    }

    /// Keeps it only for as long as an unanswered call may still land.
    pub async fn keep_until(mut self, env: &Env, until: Time) {
        self.0.until = until;
        if let Err(error) = self.0.save(env).await {
            tracing::warn!(%error, "the lease is left to expire");
        }
    }

    /// Releases what `keep_until` has kept, once the unanswered call is known to have landed.
    pub async fn release_kept(env: &Env, target: &Target, deployment: &str, until: Time) -> CoreResult<()> {
        let record = get::<LeaseRecord>(env, &lease_key(env, target)).await?;
        if let Some(kept) = record.filter(|record| record.deployment == deployment && record.until == until) {
            remove(env, &kept).await?;
        }
        Ok(())
    }

    pub async fn release(self, env: &Env) {
        if let Err(error) = remove(env, &self.0).await {
            tracing::warn!(%error, "the lease is left to expire");
        }
    }
}
