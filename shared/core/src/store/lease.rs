//! One writer at a time for a role, user, group, policy, profile or bucket, across all deployments.

use serde::{Deserialize, Serialize};

use super::{Record, Stored, get, key, remove, target_partition};
use crate::{Env, Time, limits::LEASE, ports::AwsResult, target::Target};

/// Held within one invocation, and for longer than that can live. Dropping it leaves it to expire.
pub struct Lease(Stored<Tenure>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Tenure {
    deployment: String,
    until: Time,
}

impl Record for Tenure {
    fn expires_at(&self, _now: Time) -> Option<Time> {
        Some(self.until.plus(3600))
    }
}

impl Lease {
    /// `Err` names the deployment that has it.
    pub async fn acquire(env: &Env, target: &Target, deployment: &str) -> AwsResult<Result<Self, String>> {
        let key = key(target_partition(target), "lease");
        let ours = Tenure { deployment: deployment.into(), until: env.now().plus(LEASE) };
        let mut tenure = match get::<Tenure>(env, &key).await? {
            Some(theirs) if env.now() < theirs.until => return Ok(Err(theirs.value.deployment)),
            Some(expired) => Stored { value: ours, ..expired },
            None => Stored::new(key, ours),
        };
        Ok(if tenure.save(env).await? { Ok(Self(tenure)) } else { Err("another deployment".into()) })
    }

    pub async fn release(self, env: &Env) {
        if let Err(error) = remove(env, &self.0).await {
            tracing::warn!(%error, "the lease is left to expire");
        }
    }
}
