//! What is being removed, and what was removed so recently that reads may still show it.

use serde::{Deserialize, Serialize};
use settle_spec::{Tags, name_in_arn};

use super::{
    keys::{key, target_partition},
    record::{Batch, Record, Stored, all, get, remove},
};
use crate::{
    env::Env,
    model::{
        CoreResult, Deployment, Format, Holding, READ_LAG, RECENT, RUN_RETENTION, Run, SECOND_FORMAT, Standing,
        TOKEN_TAG, Target, Time,
    },
    ports::Key,
};

const MARK_PREFIX: &str = "removal#";

/// Says that a run has found a role, policy or profile unused, and goes on to strip and delete it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemovalMark {
    deployment: String,
    run: String,
    token: String,
    /// A read from before the adoption shows no token.
    is_adopted: bool,
    deleted_at: Option<Time>,
}

#[derive(Debug, PartialEq)]
pub enum Availability {
    Available,
    /// By this deployment.
    BeingRemoved(String),
    /// The read that showed it was stale.
    Deleted,
}

impl Record for RemovalMark {
    fn expires_at(&self, now: Time) -> Option<Time> {
        Some(now.plus(if self.deleted_at.is_some() { RECENT } else { RUN_RETENTION }))
    }

    fn format(&self) -> Format {
        SECOND_FORMAT
    }
}

impl RemovalMark {
    pub async fn set(env: &Env, run: &Run, holding: &Holding, deleted_at: Option<Time>) -> CoreResult<()> {
        let (deployment, token) = (run.deployment.clone(), holding.token.clone());
        let mark = Self { deployment, run: run.id.clone(), token, is_adopted: holding.is_adopted(), deleted_at };
        let mut batch = Batch::new(env);
        batch.overwrite(Self::key(env, holding), mark);
        batch.commit().await?;
        Ok(())
    }

    pub async fn withdraw(env: &Env, holding: &Holding) -> CoreResult<()> {
        if let Some(mark) = get::<Self>(env, &Self::key(env, holding)).await? {
            remove(env, &mark).await?;
        }
        Ok(())
    }

    /// Call this when a spec has taken the holding up again. Its mark would count once more if it left the spec later.
    pub async fn withdraw_from_ended_run(env: &Env, holding: &Holding) -> CoreResult<()> {
        if let Some(mark) = get::<Self>(env, &Self::key(env, holding)).await?
            && !mark.is_run_under_way(env).await?
        {
            remove(env, &mark).await?;
        }
        Ok(())
    }

    /// What has become of an entity that `deployment` has read, and that showed `tags`.
    pub async fn availability(
        env: &Env,
        deployment: &str,
        target: &Target,
        tags: Option<&Tags>,
    ) -> CoreResult<Availability> {
        for mut mark in all::<Self>(env, &target_partition(&env.scope, target), MARK_PREFIX).await? {
            if mark.deleted_at.is_none() && mark.deployment != deployment {
                if mark.is_under_way(env).await? {
                    return Ok(Availability::BeingRemoved(mark.value.deployment));
                }
                // The removal may have ended since the mark was read.
                mark = get(env, &mark.key).await?.unwrap_or(mark);
            }
            if mark.explains(tags, env.now()) && !mark.may_be_made_again(env).await? {
                return Ok(Availability::Deleted);
            }
        }
        Ok(Availability::Available)
    }

    /// A run that got stuck may have left the entity stripped, for a later one to delete.
    async fn is_under_way(&self, env: &Env) -> CoreResult<bool> {
        Ok(self.is_run_under_way(env).await? || self.standing(env).await? == Some(Standing::Retiring))
    }

    /// An entity that vanishes from a live holding is made again with the same token. Until the run that deleted it
    /// ends, the inventory still calls it live.
    async fn may_be_made_again(&self, env: &Env) -> CoreResult<bool> {
        Ok(!self.is_run_under_way(env).await? && self.standing(env).await? == Some(Standing::Live))
    }

    async fn is_run_under_way(&self, env: &Env) -> CoreResult<bool> {
        let run = get::<Run>(env, &Run::key(&self.deployment, &self.run)).await?;
        Ok(run.is_some_and(|run| !run.status().is_final()))
    }

    async fn standing(&self, env: &Env) -> CoreResult<Option<Standing>> {
        let inventory = Deployment::load(env, &self.deployment).await?.read_inventory(env).await?;
        Ok(inventory.holdings.iter().find(|holding| holding.token == self.token).map(|holding| holding.standing))
    }

    /// Whether a read with these tags shows the very entity that was deleted.
    fn explains(&self, tags: Option<&Tags>, now: Time) -> bool {
        self.deleted_at.zip(tags).is_some_and(|(deleted_at, tags)| match tags.get(TOKEN_TAG) {
            Some(token) => *token == self.token && now < deleted_at.plus(RECENT),
            None => self.is_adopted && now < deleted_at.plus(READ_LAG),
        })
    }

    fn key(env: &Env, holding: &Holding) -> Key {
        key(target_partition(&env.scope, &holding.target()), format!("{MARK_PREFIX}{}", holding.token))
    }
}

/// Something that is in or on a role.
#[derive(Clone, Copy)]
pub enum RolePart<'a> {
    InlinePolicy(&'a str),
    /// Its place in this profile.
    Profile(&'a str),
}

/// When a run last set out to remove a part of a role.
#[derive(Serialize, Deserialize)]
struct PartRemoved {
    at: Time,
}

impl Record for PartRemoved {
    fn expires_at(&self, now: Time) -> Option<Time> {
        Some(now.plus(RECENT))
    }

    fn format(&self) -> Format {
        SECOND_FORMAT
    }
}

impl RolePart<'_> {
    /// Call this before the removal, so that a crash after it cannot lose the record.
    pub async fn record_removal(self, env: &Env, role: &str) -> CoreResult<()> {
        let mut batch = Batch::new(env);
        batch.overwrite(self.key(env, role), PartRemoved { at: env.now() });
        batch.commit().await?;
        Ok(())
    }

    /// Until when a read that shows it may be from before its removal.
    pub async fn may_be_stale_until(self, env: &Env, role: &str) -> CoreResult<Option<Time>> {
        let removed: Option<Stored<PartRemoved>> = get(env, &self.key(env, role)).await?;
        Ok(removed.map(|removed| removed.at.plus(READ_LAG)))
    }

    fn key(self, env: &Env, role: &str) -> Key {
        let part = match self {
            Self::InlinePolicy(name) => format!("inline-policy/{name}"),
            Self::Profile(arn) => format!("instance-profile/{}", name_in_arn(arn)),
        };
        key(target_partition(&env.scope, &Target::role(role)), format!("removed#{}", part.to_ascii_lowercase()))
    }
}
