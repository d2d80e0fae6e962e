//! Grants: a role's statements in the policy of somebody else's resource, which is called their host.
//!
//! When the role is replaced, the new one gets statements of its own beside the old one's. So the host names both
//! roles until the old one is deleted.

mod bucket;
mod host;
pub mod observe;
mod plan;
mod principal_ids;
mod queue;
pub mod steps;
mod topic;

use std::marker::PhantomData;

pub use bucket::Bucket;
use host::PolicyHost;
pub use queue::Queue;
use settle_spec::Spec;
pub use topic::Topic;

use crate::{
    model::{Holding, Observed, Question, Step, Target},
    toolkit::{Deletion, Draft, Removable, Removal, ResourceKind, Scene, deletions_of, identity::Presence},
};

pub struct Grants<H>(PhantomData<H>);

pub const BUCKET_GRANTS: Grants<Bucket> = Grants(PhantomData);
pub const QUEUE_GRANTS: Grants<Queue> = Grants(PhantomData);
pub const TOPIC_GRANTS: Grants<Topic> = Grants(PhantomData);

impl<H: PolicyHost> ResourceKind for Grants<H> {
    fn sole_claims(&self, _: &Spec) -> Vec<Target> {
        Vec::new()
    }

    fn questions(&self, scene: &Scene<'_>, _: &Observed) -> Vec<Question> {
        observe::questions::<H>(scene)
    }

    fn choose_identities(&self, _: &mut Draft<'_>) {}

    fn plan(&self, draft: &mut Draft<'_>) {
        for (key, grant) in H::grants(draft.scene.spec) {
            plan::plan::<H>(draft, key, grant);
        }
    }

    fn complete_plan(&self, _: &mut Draft<'_>) {}
}

impl<H: PolicyHost> Removable for Grants<H> {
    fn presence(&self, draft: &Draft<'_>, holding: &Holding) -> Presence {
        let may_exist = |host: &String| {
            let was_read =
                observe::is_listed::<H>(draft.scene, host) && !draft.seen.denials.contains_key(&H::target(host));
            !was_read || H::policies(draft.seen).contains_key(host)
        };
        if H::held(holding).is_some_and(|held| may_exist(&held.host)) { Presence::Ours } else { Presence::Missing }
    }

    fn is_replaced(&self, draft: &Draft<'_>, holding: &Holding) -> bool {
        plan::is_replaced::<H>(draft, holding)
    }

    fn plan_removal(&self, removal: &mut Removal<'_, '_>, deletions: &[Deletion<'_>]) {
        for (deletion, held) in deletions_of(deletions, H::held) {
            // A guardrail may have been narrowed since the grant was made.
            let arn = H::arn(&held.host, removal.draft.scene.account);
            removal.draft.require_listed(H::GUARDRAIL, &arn, &deletion.holding.address);
            let step = Step { spread: plan::spread::<H>(removal.draft.scene), ..plan::remove::<H>(deletion, held) };
            let stays = !removal.grants_of_deleted_roles.contains_key(&held.role);
            let undo = plan::restore::<H>(removal.draft, deletion.holding, held).filter(|_| stays);
            removal.remove_grant(&held.role, step.undo(undo));
        }
    }
}
