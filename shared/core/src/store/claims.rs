//! Claims that keep a resource to one deployment, and the index from resources to deployments.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    keys::{key, target_partition},
    record::{Batch, Record, Stored, WRITES_PER_BATCH, all_readable, get, remove},
};
use crate::{
    env::Env,
    model::{CoreResult, Holding, Run, Target, Watch},
    ports::Key,
};

/// The one deployment that may change a setting of somebody else's resource, or that has adopted the resource.
#[derive(Debug, Serialize, Deserialize)]
pub struct SoleClaim {
    pub deployment: String,
}

impl Record for SoleClaim {}

impl SoleClaim {
    fn key(env: &Env, target: &Target) -> Key {
        key(target_partition(&env.scope, target), "claimant")
    }

    pub async fn holder(env: &Env, target: &Target) -> CoreResult<Option<String>> {
        Ok(get::<Self>(env, &Self::key(env, target)).await?.map(|claim| claim.value.deployment))
    }

    /// `false` when one of the targets is taken or the run has changed.
    pub async fn acquire(env: &Env, targets: &[&Target], run: &mut Stored<Run>) -> CoreResult<bool> {
        for part in targets.chunks(WRITES_PER_BATCH - 1) {
            let mut batch = Batch::new(env);
            for target in part {
                batch.put(&Stored::new(Self::key(env, target), Self { deployment: run.deployment.clone() }));
            }
            // Written with the run, so that an invocation which outlives it cannot leave a claim that nobody releases.
            if !run.save_with(batch).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub async fn release(env: &Env, target: &Target, deployment: &str) -> CoreResult<()> {
        let claim = get::<Self>(env, &Self::key(env, target)).await?;
        if let Some(claim) = claim.filter(|claim| claim.deployment == deployment) {
            remove(env, &claim).await?;
        }
        Ok(())
    }
}

impl Record for Watch {}

impl Watch {
    pub async fn all_on(env: &Env, target: &Target) -> CoreResult<Vec<Self>> {
        let watches = all_readable(env, &target_partition(&env.scope, target), "watch#").await?;
        Ok(watches.into_iter().map(|watch| watch.value).collect())
    }

    /// Updates the index from the `old` holdings to the `new`. `false` when the run has changed.
    pub async fn reindex(env: &Env, run: &mut Stored<Run>, old: &[Holding], new: &[Holding]) -> CoreResult<bool> {
        let (old, new) = (Self::for_holdings(&run.deployment, old), Self::for_holdings(&run.deployment, new));
        let mut changed: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        changed.retain(|target| old.get(target) != new.get(target));
        for part in Vec::from_iter(changed).chunks(WRITES_PER_BATCH - 1) {
            let mut batch = Batch::new(env);
            for target in part {
                let key = key(target_partition(&env.scope, target), format!("watch#{}", run.deployment));
                match new.get(target) {
                    Some(watch) => batch.overwrite(key, watch.clone()),
                    None => batch.delete(key),
                }
            }
            // Written with the run, so that a write which lands after the run has ended is refused.
            if !run.save_with(batch).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
