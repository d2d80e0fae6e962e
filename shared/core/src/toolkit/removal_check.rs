//! The check before a role, profile or policy is stripped, in a rollback too.
//!
//! Once it has passed, other deployments can no longer take the entity into use.

use settle_spec::limits::MAX_DRAIN;

use super::{
    attempt::{Attempt, Halt, Pause, StepResult},
    obstacle::{Obstacle, blocked_by},
};
use crate::{
    model::{CoreResult, Deployment, Holding, LONG_GRACE, SHORT_GRACE, Target, WaitReason},
    store::{IndexedUse, RemovalMark},
};

pub struct RemovalCheck<'a> {
    holdings: Vec<&'a Holding>,
    /// How other deployments use them.
    pub uses: Vec<IndexedUse>,
}

impl<'a> RemovalCheck<'a> {
    pub async fn start(attempt: &Attempt<'a>, targets: &[Target]) -> CoreResult<Self> {
        let holdings: Vec<_> = targets.iter().filter_map(|target| attempt.plan.entity(target)).collect();
        Ok(Self { uses: uses_by_others(attempt, &holdings).await?, holdings })
    }

    /// `shown` is what AWS has shown in the way since the start.
    pub async fn finish(self, attempt: &Attempt<'_>, arn: &str, shown: Vec<Obstacle>) -> StepResult {
        let env = attempt.env;
        let mut obstacles = self.obstacles(attempt).await?;
        obstacles.extend(shown);
        let draining = self.uses.iter().find(|it| it.how.drained_at > Some(env.now()));
        let halt: Halt = if !obstacles.is_empty() {
            blocked_by(arn, &obstacles, Pause::new(WaitReason::ShownInUse))
        } else if let Some(draining) = draining {
            Pause::new(WaitReason::OtherDeploymentDrains { deployment: draining.deployment.clone() }).into()
        } else {
            for holding in &self.holdings {
                RemovalMark::set(env, attempt.run, holding, None).await?;
            }
            // A deployment that adds a use from now on sees the marks. This finds one that came just before them.
            if uses_by_others(attempt, &self.holdings).await? == self.uses {
                return Ok(());
            }
            Pause::new(WaitReason::OtherChange).into()
        };
        for holding in &self.holdings {
            RemovalMark::withdraw(env, holding).await?;
        }
        Err(halt)
    }

    async fn obstacles(&self, attempt: &Attempt<'_>) -> CoreResult<Vec<Obstacle>> {
        let (env, mut obstacles) = (attempt.env, Vec::new());
        for IndexedUse { deployment, how, .. } in &self.uses {
            if let Some(until) = how.drained_at.filter(|at| *at > env.now().plus(MAX_DRAIN)) {
                let what = format!("executions of a function of the deployment {deployment}");
                obstacles.push(Obstacle::new(what, format!("Wait until {until}, when the last of them has ended.")));
            }
            if how.users.is_empty() && how.to_put_back.is_empty() {
                continue;
            }
            // A run of that deployment may be about to end the use.
            let is_busy = Deployment::load(env, deployment).await?.holder.is_some();
            let grace = if is_busy { LONG_GRACE } else { SHORT_GRACE };
            for user in &how.users {
                let way_out =
                    format!("Change {user} in the spec of {deployment} and apply that, or destroy {deployment}.");
                let what = format!("{user} of the deployment {deployment}");
                obstacles.push(Obstacle::new(what, way_out).in_a_spec().with_grace(grace));
            }
            for user in how.to_put_back.difference(&how.users) {
                let what = format!("{user} of the deployment {deployment}, which is to be put back on it");
                let way_out = format!("`settle release {deployment} --resource {user}` leaves that as it is now.");
                obstacles.push(Obstacle::new(what, way_out).with_grace(grace));
            }
        }
        Ok(obstacles)
    }
}

async fn uses_by_others(attempt: &Attempt<'_>, holdings: &[&Holding]) -> CoreResult<Vec<IndexedUse>> {
    let mut uses = Vec::new();
    for holding in holdings {
        uses.extend(IndexedUse::all_on(attempt.env, &holding.target()).await?);
    }
    uses.retain(|it| it.deployment != attempt.run.deployment);
    Ok(uses)
}
