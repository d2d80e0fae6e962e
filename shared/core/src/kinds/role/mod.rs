//! Roles, with their trust, boundary, and managed and inline policies.

mod inline;
pub mod observe;
mod plan;
mod removal;
pub mod steps;
pub mod trust;

use settle_spec::{Section, Spec};

use crate::{
    model::{EntityType, Holding, Observed, Question, Target},
    toolkit::{
        Deletion, Draft, Removable, Removal, ResourceKind, Scene, deletions_of,
        identity::{self, Presence, Wanted},
    },
};

pub struct Roles;

impl ResourceKind for Roles {
    fn sole_claims(&self, spec: &Spec) -> Vec<Target> {
        identity::adoption_claims(EntityType::Role, spec.roles.values().map(|role| &role.entity))
    }

    fn questions(&self, scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
        observe::questions(scene, known)
    }

    fn choose_identities(&self, draft: &mut Draft<'_>) {
        for (key, role) in &draft.scene.spec.roles {
            let (address, entity) = (Section::Roles.at(key), &role.entity);
            identity::choose(
                draft,
                &Wanted { address, entity_type: EntityType::Role, entity, must_replace: &|_| None },
            );
        }
    }

    fn plan(&self, draft: &mut Draft<'_>) {
        for (identity, role) in plan::trusted_first(draft) {
            plan::plan(draft, &identity, role);
        }
    }

    fn complete_plan(&self, draft: &mut Draft<'_>) {
        plan::complete_undos(draft);
    }
}

impl Removable for Roles {
    fn presence(&self, draft: &Draft<'_>, holding: &Holding) -> Presence {
        identity::presence_for_removal(draft, holding)
    }

    fn is_replaced(&self, draft: &Draft<'_>, holding: &Holding) -> bool {
        draft.identities.contains_key(&holding.address)
    }

    fn plan_removal(&self, removal: &mut Removal<'_, '_>, deletions: &[Deletion<'_>]) {
        for (deletion, held) in deletions_of(deletions, Holding::role) {
            removal::delete(removal, deletion, held);
        }
    }
}
