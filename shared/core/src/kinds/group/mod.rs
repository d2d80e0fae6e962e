//! The instance profile of somebody else's Auto Scaling group: of its new launches, and of its running members.
//!
//! New launches get it from a copy of the version of the launch template that the group uses. The members are
//! associated with it where they run, so no instance is replaced.

pub mod members;
pub mod observe;
mod plan;
mod refusals;
pub mod template;
mod usage;
mod versions;

use settle_spec::Spec;

use crate::{
    env::Env,
    model::{CoreResult, Holding, Observed, Question, Step, Target, Time, Uses, of_kind},
    toolkit::{Attempt, Consumer, Draft, Halt, Obstacle, ResourceKind, RoleToRemove, Scene},
};

pub struct Groups;

impl ResourceKind for Groups {
    fn sole_claims(&self, spec: &Spec) -> Vec<Target> {
        spec.auto_scaling_groups.values().map(|group| Target::auto_scaling_group(&group.group_name)).collect()
    }

    fn questions(&self, scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
        observe::questions(scene, known)
    }

    fn choose_identities(&self, _: &mut Draft<'_>) {}

    fn plan(&self, draft: &mut Draft<'_>) {
        for (key, group) in &draft.scene.spec.auto_scaling_groups {
            plan::plan(draft, key, group);
        }
        for (old, held) in of_kind(draft.scene.holdings, Holding::group) {
            if !draft.plan.holds(&old.token) {
                plan::put_back(draft, old, held);
            }
        }
    }

    /// The warning is wanted too where the profile is kept for now, or the deployment destroyed.
    fn complete_plan(&self, draft: &mut Draft<'_>) {
        for holding in draft.leaving_entities() {
            usage::keeps_using(draft, holding);
        }
    }
}

#[async_trait::async_trait]
impl Consumer for Groups {
    fn keeps_using(&self, draft: &mut Draft<'_>, holding: &Holding) -> bool {
        usage::keeps_using(draft, holding)
    }

    fn was_released_on(&self, draft: &mut Draft<'_>, holding: &Holding) -> bool {
        usage::was_released_on(draft, holding)
    }

    async fn users_of(&self, _: &mut Attempt<'_>, _: &Env, _: &RoleToRemove<'_>) -> Result<Vec<Obstacle>, Halt> {
        Ok(Vec::new())
    }

    async fn users_of_profiles(&self, region: &Env, profiles: &[String]) -> CoreResult<Vec<Obstacle>> {
        Ok(usage::users_of(region, profiles).await?)
    }

    /// Groups came after the index.
    async fn find_uses(&self, _: &Env, _: &Holding, _: &mut Uses) -> CoreResult<()> {
        Ok(())
    }

    /// Instances need no drain.
    fn record_missed_drain(&self, _: &Step, _: &mut [Holding], _: Time) {}
}
