//! The index of which deployments use a role, profile or policy that they do not own.
//!
//! A run adds its uses and then looks for a [`RemovalMark`](super::RemovalMark). A removal writes its mark and then
//! looks here. So at least one of the two sees the other.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    keys::{deployment_partition, key, scope_prefix, target_partition},
    record::{Batch, Record, Stored, WRITES_PER_BATCH, all},
};
use crate::{
    env::Env,
    model::{
        CoreResult, Format, RUN_RETENTION, SECOND_FORMAT, Scope, Target, Time, Use, Uses, format_of_addresses,
        format_of_scope,
    },
};

const PREFIX: &str = "use#";

/// Stored twice: under the target for those who remove it, and under the deployment for its own runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexedUse {
    pub deployment: String,
    pub target: Target,
    pub how: Use,
    /// The deployment's, which says in which region its functions are.
    #[serde(default, skip_serializing_if = "Scope::is_home")]
    pub scope: Scope,
}

impl Record for IndexedUse {
    fn expires_at(&self, now: Time) -> Option<Time> {
        (!self.how.is_current()).then(|| self.how.drained_at.unwrap_or(now).plus(RUN_RETENTION))
    }

    fn format(&self) -> Format {
        format_of_addresses(self.how.users.union(&self.how.to_put_back))
            .max(SECOND_FORMAT)
            .max(format_of_scope(&self.scope))
    }
}

impl IndexedUse {
    pub async fn all_on(env: &Env, target: &Target) -> CoreResult<Vec<Self>> {
        let entries = all(env, &target_partition(&env.scope, target), PREFIX).await?;
        Ok(entries.into_iter().map(|entry| entry.value).collect())
    }

    /// Replaces the deployment's uses with what `change` makes of them. Each write goes with one of `fence`, a record
    /// that changes when the run ends, so that none can land later. `false` when that record has changed.
    pub async fn update<Fence: Record>(
        env: &Env,
        deployment: &str,
        fence: &mut Stored<Fence>,
        change: impl FnOnce(&Uses) -> Uses,
    ) -> CoreResult<bool> {
        let mut entries = all::<Self>(env, &deployment_partition(deployment), PREFIX).await?;
        // A deployment that was destroyed and made again elsewhere leaves its earlier entries to expire.
        entries.retain(|entry| entry.scope == env.scope);
        let old = Uses(entries.into_iter().map(|entry| (entry.value.target, entry.value.how)).collect());
        let new = change(&old);
        let mut changed: BTreeSet<_> = old.0.keys().chain(new.0.keys()).collect();
        changed.retain(|target| old.0.get(target) != new.0.get(target));

        for part in Vec::from_iter(changed).chunks((WRITES_PER_BATCH - 1) / 2) {
            let mut batch = Batch::new(env);
            for &target in part {
                let under_target = key(target_partition(&env.scope, target), format!("{PREFIX}{deployment}"));
                let own =
                    key(deployment_partition(deployment), format!("{PREFIX}{}{target}", scope_prefix(&env.scope)));
                let entry =
                    |how| Self { deployment: deployment.into(), target: target.clone(), how, scope: env.scope.clone() };
                for key in [under_target, own] {
                    match new.0.get(target).cloned() {
                        Some(how) => batch.overwrite(key, entry(how)),
                        None => batch.delete(key),
                    }
                }
            }
            if !fence.save_with(batch).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub async fn add<Fence: Record>(
        env: &Env,
        deployment: &str,
        fence: &mut Stored<Fence>,
        more: &Uses,
    ) -> CoreResult<bool> {
        let with_more = |known: &Uses| {
            let mut uses = known.clone();
            uses.add(more);
            uses
        };
        Ok(more.is_empty() || Self::update(env, deployment, fence, with_more).await?)
    }
}
