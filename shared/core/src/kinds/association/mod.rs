//! A profile on somebody else's instance. Our own instances change their profile through the same code.

pub mod plan;
pub mod steps;

use settle_spec::Spec;

use crate::{
    model::{Holding, Observed, Question, Target, of_kind},
    toolkit::{Draft, ResourceKind, Scene, outside_arns},
};

pub struct Associations;

impl ResourceKind for Associations {
    fn sole_claims(&self, spec: &Spec) -> Vec<Target> {
        let ids = spec.associations.values().flat_map(|association| &association.instance_ids);
        ids.map(|id| Target::instance(id)).collect()
    }

    fn questions(&self, scene: &Scene<'_>, _: &Observed) -> Vec<Question> {
        let listed = outside_arns(scene.spec.associations.values().map(|association| &association.instance_profile));
        let to_put_back = scene.to_read(Holding::association).filter_map(|held| held.first_profile.as_deref());
        let mut questions: Vec<_> = listed.chain(to_put_back).map(Question::profile).collect();
        if !scene.spec.associations.is_empty() || scene.to_read(Holding::association).next().is_some() {
            questions.push(Question::Instances);
        }
        questions
    }

    fn choose_identities(&self, _: &mut Draft<'_>) {}

    fn plan(&self, draft: &mut Draft<'_>) {
        for (key, association) in &draft.scene.spec.associations {
            plan::plan(draft, key, association);
        }
        for (old, held) in of_kind(draft.scene.holdings, Holding::association) {
            if !draft.plan.holds(&old.token) {
                plan::put_back(draft, old, held);
            }
        }
    }

    fn complete_plan(&self, _: &mut Draft<'_>) {}
}
