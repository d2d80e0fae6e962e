//! Durable claims on what a deployment changes but did not create, and the index from resources to deployments.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use settle_spec::Principal;

use super::{
    Batch, Record, Run, Stored, WRITES_PER_BATCH, all, get, get_or_default, key, remove, target_partition, update,
};
use crate::{
    Env, Time,
    inventory::{Holding, Thing},
    limits::RECENT,
    ports::{AwsResult, Expect, Key},
    target::Target,
};

/// Who needs one policy on one principal. Edited under the principal's lease.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AttachmentClaim {
    pub policy: String,
    pub claimants: BTreeSet<String>,
    /// Somebody else attached it, so the last claimant leaves it.
    pub there_first: bool,
    /// When we detached it. A read that still shows it soon after is stale.
    pub detached_at: Option<Time>,
}

impl Record for AttachmentClaim {
    fn expires_at(&self, now: Time) -> Option<Time> {
        self.claimants.is_empty().then(|| now.plus(RECENT))
    }
}

impl AttachmentClaim {
    fn key(principal: &Principal, policy: &str) -> Key {
        key(target_partition(&Target::principal(principal)), format!("policy#{}", Target::policy(policy)))
    }

    pub async fn load(env: &Env, principal: &Principal, policy: &str) -> AwsResult<Stored<Self>> {
        get_or_default(env, Self::key(principal, policy)).await
    }

    pub async fn all_on(env: &Env, principal: &Principal) -> AwsResult<Vec<Self>> {
        let claims = all(env, &target_partition(&Target::principal(principal)), "policy#").await?;
        Ok(claims.into_iter().map(|claim| claim.value).collect())
    }

    /// Gives up the claim and leaves the policy attached, for good.
    pub async fn abandon(env: &Env, principal: &Principal, policy: &str, claimant: &str) -> AwsResult<()> {
        let leave = |claim: &mut Self| {
            claim.there_first = true;
            claim.claimants.remove(claimant)
        };
        update(env, &Self::key(principal, policy), leave).await.map(drop)
    }

    pub fn was_just_detached(&self, now: Time) -> bool {
        self.detached_at.is_some_and(|at| now < at.plus(RECENT))
    }
}

/// The name under which a deployment claims the policies of its own roles, as against its `attachments`.
pub fn owner_claimant(deployment: &str) -> String {
    format!("{deployment}:owner")
}

/// The one deployment that manages a function's role or an instance's profile, or has adopted something.
#[derive(Debug, Serialize, Deserialize)]
pub struct SoleClaim {
    pub deployment: String,
}

impl Record for SoleClaim {}

impl SoleClaim {
    fn key(target: &Target) -> Key {
        key(target_partition(target), "claimant")
    }

    pub async fn holder(env: &Env, target: &Target) -> AwsResult<Option<String>> {
        Ok(get::<Self>(env, &Self::key(target)).await?.map(|claim| claim.value.deployment))
    }

    /// `false` when one of them is taken or the run has changed. The run is written with its claims, so that an
    /// invocation which has outlived the run cannot claim what nobody will release.
    pub async fn acquire(env: &Env, targets: &[&Target], run: &mut Stored<Run>) -> AwsResult<bool> {
        for part in targets.chunks(WRITES_PER_BATCH - 1) {
            let mut batch = Batch::new(env);
            for target in part {
                batch.put(&Stored::new(Self::key(target), Self { deployment: run.deployment.clone() }));
            }
            if !commit_with(run, batch).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub async fn release(env: &Env, target: &Target, deployment: &str) -> AwsResult<()> {
        match get::<Self>(env, &Self::key(target)).await? {
            Some(claim) if claim.deployment == deployment => remove(env, &claim).await.map(drop),
            _ => Ok(()),
        }
    }
}

/// A deployment's interest in a resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    pub deployment: String,
    pub owns: bool,
    /// For a role: the functions that this deployment keeps on it.
    pub functions: BTreeSet<String>,
}

impl Record for Watch {}

impl Watch {
    pub async fn all_on(env: &Env, target: &Target) -> AwsResult<Vec<Self>> {
        Ok(all(env, &target_partition(target), "watch#").await?.into_iter().map(|watch| watch.value).collect())
    }

    /// Brings the index from one inventory to the next. `false` when the run has changed: it is written along, so
    /// that a write which lands late leaves no entry behind.
    pub async fn reindex(env: &Env, run: &mut Stored<Run>, old: &[Holding], new: &[Holding]) -> AwsResult<bool> {
        let (old, new) = (Self::of(&run.deployment, old), Self::of(&run.deployment, new));
        let changed: BTreeSet<_> = old.keys().chain(new.keys()).filter(|it| old.get(it) != new.get(it)).collect();
        for part in Vec::from_iter(changed).chunks(WRITES_PER_BATCH - 1) {
            let mut batch = Batch::new(env);
            for target in part {
                let key = key(target_partition(target), format!("watch#{}", run.deployment));
                match new.get(target) {
                    Some(watch) => batch.overwrite(key, watch.clone()),
                    None => batch.delete(key),
                }
            }
            if !commit_with(run, batch).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn of(deployment: &str, holdings: &[Holding]) -> BTreeMap<Target, Self> {
        let mut watches = BTreeMap::new();
        let blank = || Self { deployment: deployment.into(), ..Self::default() };
        for holding in holdings {
            watches.entry(holding.target()).or_insert_with(blank).owns |= !holding.is_borrowed();
            if let Thing::Function(function) = &holding.thing {
                watches
                    .entry(Target::role(&function.role))
                    .or_insert_with(blank)
                    .functions
                    .insert(function.name.clone());
            }
        }
        watches
    }
}

async fn commit_with(run: &mut Stored<Run>, mut batch: Batch<'_>) -> AwsResult<bool> {
    batch.put(run);
    let is_written = batch.commit().await?;
    if is_written {
        run.expect = Expect::Revision(batch.revision);
    }
    Ok(is_written)
}
