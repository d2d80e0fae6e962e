//! The execution role of somebody else's Lambda function, and of its aliases.

mod diagnosis;
pub mod observe;
mod plan;
pub mod steps;
mod usage;

use settle_spec::Spec;

use crate::{
    env::Env,
    model::{CoreResult, Holding, Observed, Question, Step, Target, Time, Uses, of_kind},
    toolkit::{Attempt, Consumer, Draft, Halt, Obstacle, ResourceKind, RoleToRemove, Scene},
};

pub struct Functions;

impl ResourceKind for Functions {
    fn sole_claims(&self, spec: &Spec) -> Vec<Target> {
        spec.functions.values().map(|function| Target::function(&function.function_name)).collect()
    }

    fn questions(&self, scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
        observe::questions(scene, known)
    }

    fn choose_identities(&self, _: &mut Draft<'_>) {}

    fn plan(&self, draft: &mut Draft<'_>) {
        for (key, function) in &draft.scene.spec.functions {
            plan::plan(draft, key, function);
        }
        for (old, held) in of_kind(draft.scene.holdings, Holding::function) {
            if !draft.plan.holds(&old.token) {
                plan::put_back(draft, old, held);
            }
        }
    }

    fn complete_plan(&self, _: &mut Draft<'_>) {}
}

#[async_trait::async_trait]
impl Consumer for Functions {
    fn keeps_using(&self, draft: &mut Draft<'_>, holding: &Holding) -> bool {
        holding.role().is_some_and(|role| usage::keeps_using(draft, &holding.address, role))
    }

    fn was_released_on(&self, draft: &mut Draft<'_>, holding: &Holding) -> bool {
        holding.role().is_some_and(|role| usage::was_released_on(draft, &holding.address, role))
    }

    async fn users_of(
        &self,
        _: &mut Attempt<'_>,
        region: &Env,
        role: &RoleToRemove<'_>,
    ) -> Result<Vec<Obstacle>, Halt> {
        Ok(usage::users_of(region, role).await?)
    }

    async fn users_of_profiles(&self, _: &Env, _: &[String]) -> CoreResult<Vec<Obstacle>> {
        Ok(Vec::new())
    }

    async fn find_uses(&self, env: &Env, holding: &Holding, uses: &mut Uses) -> CoreResult<()> {
        usage::find_uses(env, holding, uses).await
    }

    fn record_missed_drain(&self, step: &Step, holdings: &mut [Holding], now: Time) {
        usage::record_missed_drain(step, holdings, now);
    }
}
