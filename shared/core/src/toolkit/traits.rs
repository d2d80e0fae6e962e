//! What the planner and the engine ask of a kind of resource. No method has a default, so a new kind answers each.

use async_trait::async_trait;
use settle_spec::Spec;

use super::{
    attempt::{Attempt, Halt},
    draft::Draft,
    identity::Presence,
    obstacle::Obstacle,
    removal::{Deletion, Removal},
    scene::Scene,
};
use crate::{
    env::Env,
    model::{CoreResult, Holding, Observed, Question, Step, Target, Time, Uses},
    store::IndexedUse,
};

/// One section of the spec. The planner calls each method on every kind before it goes on to the next method.
pub trait ResourceKind: Sync {
    /// What no other deployment may manage while this spec does.
    fn sole_claims(&self, spec: &Spec) -> Vec<Target>;

    /// The reads that its plan needs. It is asked again after they are answered, until it asks nothing new.
    fn questions(&self, scene: &Scene<'_>, known: &Observed) -> Vec<Question>;

    /// Chooses the ARNs of its resources, so that any kind can refer to them.
    fn choose_identities(&self, draft: &mut Draft<'_>);

    /// Adds the steps that bring its resources in line with the spec, and holds those resources.
    fn plan(&self, draft: &mut Draft<'_>);

    /// Completes its steps with what later kinds have planned.
    fn complete_plan(&self, draft: &mut Draft<'_>);
}

/// A kind whose resources are removed after the commit, once they have left the spec or been replaced.
///
/// The other kinds put back what they changed in [`ResourceKind::plan`], and are then forgotten.
pub trait Removable: Sync {
    fn presence(&self, draft: &Draft<'_>, holding: &Holding) -> Presence;

    /// Whether something else takes its place. If not, it has left the spec.
    fn is_replaced(&self, draft: &Draft<'_>, holding: &Holding) -> bool;

    /// Adds the steps for those of `deletions` that are of this kind.
    fn plan_removal(&self, removal: &mut Removal<'_, '_>, deletions: &[Deletion<'_>]);
}

/// A kind whose resources run as a role, directly or through an instance profile.
#[async_trait]
pub trait Consumer: Sync {
    /// Whether any of them will still use a replaced role or profile after this plan. It warns of those that will.
    fn keeps_using(&self, draft: &mut Draft<'_>, holding: &Holding) -> bool;

    /// Whether one that was released may still use the role or profile. That is then left in place, with a warning.
    fn was_released_on(&self, draft: &mut Draft<'_>, holding: &Holding) -> bool;

    /// Those that run as the role now. It is asked just before the role is stripped, once for each region, and
    /// `region` leads there.
    async fn users_of(
        &self,
        attempt: &mut Attempt<'_>,
        region: &Env,
        role: &RoleToRemove<'_>,
    ) -> Result<Vec<Obstacle>, Halt>;

    /// Those that use one of the profiles now, or would at their next launch.
    async fn users_of_profiles(&self, region: &Env, profiles: &[String]) -> CoreResult<Vec<Obstacle>>;

    /// Adds the uses that only AWS can show, for a holding that was stored before there was an index of them.
    async fn find_uses(&self, env: &Env, holding: &Holding, uses: &mut Uses) -> CoreResult<()>;

    /// A rollback that got stuck may have undone `step` without a drain. This records the drain for the next run.
    fn record_missed_drain(&self, step: &Step, holdings: &mut [Holding], now: Time);
}

pub struct RoleToRemove<'a> {
    pub arn: &'a str,
    /// The functions in this region that this deployment has ever put on it.
    pub functions: &'a [String],

    /// Of the deployments in this region.
    pub uses_by_others: &'a [IndexedUse],
}
