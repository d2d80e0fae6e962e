//! Instance profiles, each with its one role.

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

pub struct Profiles;

impl ResourceKind for Profiles {
    fn sole_claims(&self, spec: &Spec) -> Vec<Target> {
        identity::adoption_claims(EntityType::Profile, spec.instance_profiles.values().map(|profile| &profile.entity))
    }

    fn questions(&self, scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
        observe::questions(scene, known)
    }

    fn choose_identities(&self, draft: &mut Draft<'_>) {
        for (key, profile) in &draft.scene.spec.instance_profiles {
            let (address, entity) = (Section::InstanceProfiles.at(key), &profile.entity);
            let role = draft.arn_of(Section::Roles, &profile.role);
            // A replacement would need another name, so a profile with a fixed name has its role swapped in place.
            let must_replace = &|holding: &Holding| {
                let is_replaced = identity::fixed_name(entity).is_none() && holding.profile()?.role != role;
                is_replaced.then_some("its role changes, and a profile holds one role")
            };
            identity::choose(draft, &Wanted { address, entity_type: EntityType::Profile, entity, must_replace });
        }
    }

    fn plan(&self, draft: &mut Draft<'_>) {
        for (key, profile) in &draft.scene.spec.instance_profiles {
            plan::plan(draft, key, profile);
        }
    }

    fn complete_plan(&self, _: &mut Draft<'_>) {}
}

impl Removable for Profiles {
    fn presence(&self, draft: &Draft<'_>, holding: &Holding) -> Presence {
        identity::presence_for_removal(draft, holding)
    }

    fn is_replaced(&self, draft: &Draft<'_>, holding: &Holding) -> bool {
        draft.identities.contains_key(&holding.address)
    }

    fn plan_removal(&self, removal: &mut Removal<'_, '_>, deletions: &[Deletion<'_>]) {
        // Somebody may have moved an instance to another of our profiles, so each waits for all terminations.
        let profiles_in_use = deletions_of(deletions, Holding::instance).filter_map(|(_, held)| held.profile.as_ref());
        let terminations: Vec<_> = profiles_in_use.flat_map(|arn| removal.steps_that_free(arn)).collect();
        for (deletion, held) in deletions_of(deletions, Holding::profile) {
            plan::delete(removal, deletion, held, &terminations);
        }
    }
}
