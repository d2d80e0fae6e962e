//! The reads for a plan or a drift report that one invocation had no time to finish.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use settle_spec::Seconds;

use super::{
    keys::{deployment_partition, key},
    record::{Batch, Record, Stored, get},
};
use crate::{
    env::Env,
    model::{Blob, CoreResult, Error, Format, Observed, SECOND_FORMAT, Time},
};

/// How long kept reads are of use.
#[derive(Clone, Copy, Serialize)]
pub struct Lifetime {
    /// Since the first of them was made.
    pub in_all: Seconds,
    /// Since they were last added to.
    pub when_idle: Seconds,
}

pub struct KeptReads {
    deployment: String,
    question: String,
    lifetime: Lifetime,
    earlier: Option<Stored<Pointer>>,
    pub began_at: Time,
    pub observed: Observed,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pointer {
    observed: Blob<Observed>,
    began_at: Time,
    valid_until: Time,
}

impl Record for Pointer {
    fn expires_at(&self, _now: Time) -> Option<Time> {
        Some(self.valid_until)
    }

    fn format(&self) -> Format {
        SECOND_FORMAT
    }
}

impl KeptReads {
    /// `question` is a digest of all that the reads depend on. With nothing of use stored under it, they start afresh.
    pub async fn load(env: &Env, deployment: &str, question: String, lifetime: Lifetime) -> CoreResult<Self> {
        let (began_at, observed) = (env.now(), Observed::default());
        let mut kept = Self { deployment: deployment.into(), question, lifetime, earlier: None, began_at, observed };
        kept.earlier = get(env, &kept.key()).await?;
        if let Some(earlier) = kept.earlier.as_ref().filter(|earlier| env.now() < earlier.valid_until) {
            match earlier.observed.read(env).await {
                Ok(observed) => (kept.began_at, kept.observed) = (earlier.began_at, Arc::unwrap_or_clone(observed)),
                // Another caller has asked the same, and has got further or finished.
                Err(Error::InventoryReplaced) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(kept)
    }

    pub async fn save(&self, env: &Env) -> CoreResult<()> {
        let valid_until = self.began_at.plus(self.lifetime.in_all).min(env.now().plus(self.lifetime.when_idle));
        let writer = format!("reads-{}", env.host.unique());
        let observed = Blob::write(env, &self.deployment, &writer, &self.observed, Some(valid_until)).await?;
        let mut batch = Batch::new(env);
        batch.overwrite(self.key(), Pointer { observed, began_at: self.began_at, valid_until });
        if let Some(earlier) = &self.earlier {
            earlier.observed.delete(&mut batch);
        }
        batch.commit().await?;
        Ok(())
    }

    /// Call this once they are complete, so that the next question gets an answer of its own.
    pub async fn discard(&self, env: &Env) -> CoreResult<()> {
        let Some(earlier) = &self.earlier else { return Ok(()) };
        let mut batch = Batch::new(env);
        batch.delete(self.key());
        earlier.observed.delete(&mut batch);
        batch.commit().await?;
        Ok(())
    }

    fn key(&self) -> crate::ports::Key {
        key(deployment_partition(&self.deployment), format!("reads#{}", self.question))
    }
}
