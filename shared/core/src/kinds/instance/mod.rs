//! Groups of EC2 instances that the deployment launches and owns.

pub mod edits;
pub mod observe;
mod plan;
mod shape;
pub mod steps;
mod update;

use settle_spec::Spec;

use crate::{
    env::Env,
    model::{CoreResult, Holding, InstanceState, Observed, Question, Step, Target, Time, Uses},
    toolkit::{
        Attempt, Consumer, Deletion, Draft, Halt, Obstacle, Removable, Removal, ResourceKind, RoleToRemove, Scene,
        identity::Presence,
    },
};

pub struct Instances;

impl ResourceKind for Instances {
    fn sole_claims(&self, _: &Spec) -> Vec<Target> {
        Vec::new()
    }

    fn questions(&self, scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
        observe::questions(scene, known)
    }

    fn choose_identities(&self, _: &mut Draft<'_>) {}

    fn plan(&self, draft: &mut Draft<'_>) {
        plan::plan(draft);
    }

    fn complete_plan(&self, _: &mut Draft<'_>) {}
}

impl Removable for Instances {
    fn presence(&self, draft: &Draft<'_>, holding: &Holding) -> Presence {
        // If its launch was never answered, only the step that terminates it can look for it.
        let Some(id) = holding.instance().and_then(|held| held.id.as_ref()) else { return Presence::Ours };
        let is_gone = match draft.seen.instances.get(id) {
            // One that is shutting down still uses its profile, so a step must wait for its end.
            Some(view) => view.state == InstanceState::Terminated,
            None => !holding.is_recent(draft.scene.now),
        };
        if is_gone { Presence::Missing } else { Presence::Ours }
    }

    fn is_replaced(&self, draft: &Draft<'_>, holding: &Holding) -> bool {
        let group = draft.scene.spec.instances.get(&holding.address.key);
        group.zip(holding.instance()).is_some_and(|(group, held)| held.index < group.count)
    }

    fn plan_removal(&self, removal: &mut Removal<'_, '_>, deletions: &[Deletion<'_>]) {
        plan::terminate(removal, deletions);
    }
}

#[async_trait::async_trait]
impl Consumer for Instances {
    /// An instance that stays keeps its profile and that profile's role, through [`Holding::needs`].
    fn keeps_using(&self, _: &mut Draft<'_>, _: &Holding) -> bool {
        false
    }

    /// EC2 shows a released instance like any other, so the check before its profile goes finds it.
    fn was_released_on(&self, _: &mut Draft<'_>, _: &Holding) -> bool {
        false
    }

    /// An instance's holding shows all that it uses.
    async fn find_uses(&self, _: &Env, _: &Holding, _: &mut Uses) -> CoreResult<()> {
        Ok(())
    }

    async fn users_of(&self, _: &mut Attempt<'_>, _: &Env, _: &RoleToRemove<'_>) -> Result<Vec<Obstacle>, Halt> {
        Ok(Vec::new())
    }

    async fn users_of_profiles(&self, region: &Env, profiles: &[String]) -> CoreResult<Vec<Obstacle>> {
        Ok(steps::instances_on(region, profiles).await?)
    }

    /// Instances need no drain.
    fn record_missed_drain(&self, _: &Step, _: &mut [Holding], _: Time) {}
}
