//! Managed policies on somebody else's role, user or group. Our own roles attach theirs through the same code.

pub mod observe;
mod plan;
pub mod reconcile;
pub mod steps;

use settle_spec::Spec;

use crate::{
    model::{Observed, Question, Target},
    toolkit::{Draft, ResourceKind, Scene},
};

pub struct Attachments;

impl ResourceKind for Attachments {
    fn sole_claims(&self, _: &Spec) -> Vec<Target> {
        Vec::new()
    }

    fn questions(&self, scene: &Scene<'_>, _: &Observed) -> Vec<Question> {
        observe::questions(scene)
    }

    fn choose_identities(&self, _: &mut Draft<'_>) {}

    fn plan(&self, draft: &mut Draft<'_>) {
        plan::plan(draft);
    }

    fn complete_plan(&self, _: &mut Draft<'_>) {}
}
