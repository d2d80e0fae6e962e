//! The task role and the execution role of somebody else's ECS service.
//!
//! A revision never changes, so a service gets another role by rolling out a copy of the revision that it runs. Its
//! owner goes on releasing. So no step names a revision: each starts from what the service runs at that moment.

mod diagnosis;
pub mod observe;
mod plan;
pub mod revisions;
pub mod rollout;
mod usage;

use settle_spec::Spec;

use crate::{
    env::Env,
    model::{CoreResult, Holding, Observed, Question, Step, Target, Time, Uses, of_kind},
    toolkit::{Attempt, Consumer, Draft, Halt, Obstacle, ResourceKind, RoleToRemove, Scene},
};

pub struct Services;

impl ResourceKind for Services {
    fn sole_claims(&self, spec: &Spec) -> Vec<Target> {
        spec.services.values().map(|service| Target::service(&observe::name_of(service))).collect()
    }

    fn questions(&self, scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
        observe::questions(scene, known)
    }

    fn choose_identities(&self, _: &mut Draft<'_>) {}

    fn plan(&self, draft: &mut Draft<'_>) {
        for (key, service) in &draft.scene.spec.services {
            plan::plan(draft, key, service);
        }
        for (old, held) in of_kind(draft.scene.holdings, Holding::service) {
            if !draft.plan.holds(&old.token) {
                plan::put_back(draft, old, held);
            }
        }
    }

    /// The warning is wanted too where the role is kept for now, or the deployment destroyed.
    fn complete_plan(&self, draft: &mut Draft<'_>) {
        for holding in draft.leaving_entities() {
            usage::keeps_using(draft, holding);
        }
    }
}

#[async_trait::async_trait]
impl Consumer for Services {
    fn keeps_using(&self, draft: &mut Draft<'_>, holding: &Holding) -> bool {
        usage::keeps_using(draft, holding)
    }

    fn was_released_on(&self, draft: &mut Draft<'_>, holding: &Holding) -> bool {
        usage::was_released_on(draft, holding)
    }

    async fn users_of(
        &self,
        attempt: &mut Attempt<'_>,
        region: &Env,
        role: &RoleToRemove<'_>,
    ) -> Result<Vec<Obstacle>, Halt> {
        usage::users_of(attempt, region, role.arn).await
    }

    async fn users_of_profiles(&self, _: &Env, _: &[String]) -> CoreResult<Vec<Obstacle>> {
        Ok(Vec::new())
    }

    /// Services came after the index.
    async fn find_uses(&self, _: &Env, _: &Holding, _: &mut Uses) -> CoreResult<()> {
        Ok(())
    }

    /// ECS shows each task that still runs, so no drain is timed.
    fn record_missed_drain(&self, _: &Step, _: &mut [Holding], _: Time) {}
}
