//! Customer managed policies.

pub mod observe;
mod plan;
pub mod steps;

use settle_spec::{Section, Spec};

use crate::{
    model::{EntityType, Holding, Observed, Question, Target},
    toolkit::{
        Deletion, Draft, Removable, Removal, ResourceKind, Scene, deletions_of,
        identity::{self, Presence, Wanted},
    },
};

pub struct Policies;

impl ResourceKind for Policies {
    fn sole_claims(&self, spec: &Spec) -> Vec<Target> {
        identity::adoption_claims(EntityType::Policy, spec.policies.values().map(|policy| &policy.entity))
    }

    fn questions(&self, scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
        observe::questions(scene, known)
    }

    fn choose_identities(&self, draft: &mut Draft<'_>) {
        for (key, policy) in &draft.scene.spec.policies {
            let description = policy.description.clone().unwrap_or_default();
            let seen = draft.seen;
            let must_replace = &|holding: &Holding| {
                let held = holding.policy()?;
                // An adopted policy keeps its description, whether or not the spec repeats it.
                let in_iam = seen.policies.get(&held.entity.arn).map(|view| &view.description);
                let is_kept = held.entity.adopted && (policy.description.is_none() || in_iam == Some(&description));
                (held.description != description && !is_kept).then_some("a policy's description cannot change")
            };
            let (address, entity) = (Section::Policies.at(key), &policy.entity);
            identity::choose(draft, &Wanted { address, entity_type: EntityType::Policy, entity, must_replace });
        }
    }

    fn plan(&self, draft: &mut Draft<'_>) {
        for (key, policy) in &draft.scene.spec.policies {
            plan::plan(draft, key, policy);
        }
    }

    fn complete_plan(&self, draft: &mut Draft<'_>) {
        plan::complete_creations(draft);
    }
}

impl Removable for Policies {
    fn presence(&self, draft: &Draft<'_>, holding: &Holding) -> Presence {
        identity::presence_for_removal(draft, holding)
    }

    fn is_replaced(&self, draft: &Draft<'_>, holding: &Holding) -> bool {
        draft.identities.contains_key(&holding.address)
    }

    fn plan_removal(&self, removal: &mut Removal<'_, '_>, deletions: &[Deletion<'_>]) {
        for (deletion, held) in deletions_of(deletions, Holding::policy) {
            plan::delete(removal, deletion, &held.entity.arn);
        }
    }
}
