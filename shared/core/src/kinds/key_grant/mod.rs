//! Grants on somebody else's KMS key. A grant is an object of its own, so no policy is edited and no lease is needed.
//!
//! KMS cannot change a grant. One with another role or other operations is made first, and the old one is then revoked.

pub mod observe;
mod plan;
pub mod steps;

use settle_spec::Spec;

use crate::{
    model::{Holding, Observed, Question, Target},
    toolkit::{Deletion, Draft, Removable, Removal, ResourceKind, Scene, deletions_of, identity::Presence},
};

pub struct KeyGrants;

impl ResourceKind for KeyGrants {
    fn sole_claims(&self, _: &Spec) -> Vec<Target> {
        Vec::new()
    }

    fn questions(&self, scene: &Scene<'_>, _: &Observed) -> Vec<Question> {
        observe::questions(scene)
    }

    fn choose_identities(&self, _: &mut Draft<'_>) {}

    fn plan(&self, draft: &mut Draft<'_>) {
        for (key, grant) in &draft.scene.spec.key_grants {
            plan::plan(draft, key, grant);
        }
    }

    fn complete_plan(&self, _: &mut Draft<'_>) {}
}

impl Removable for KeyGrants {
    /// A list that lacks the grant may be stale, so only the key's own end counts.
    fn presence(&self, draft: &Draft<'_>, holding: &Holding) -> Presence {
        let may_exist = |key: &String| {
            let was_read = observe::is_listed(draft.scene, key) && !draft.seen.denials.contains_key(&Target::key(key));
            !was_read || draft.seen.keys.contains_key(key)
        };
        if holding.key_grant().is_some_and(|held| may_exist(&held.key)) { Presence::Ours } else { Presence::Missing }
    }

    fn is_replaced(&self, draft: &Draft<'_>, holding: &Holding) -> bool {
        plan::is_replaced(draft, holding)
    }

    fn plan_removal(&self, removal: &mut Removal<'_, '_>, deletions: &[Deletion<'_>]) {
        for (deletion, held) in deletions_of(deletions, Holding::key_grant) {
            plan::revoke(removal, deletion, held);
        }
    }
}
