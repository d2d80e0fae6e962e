//! Plans the `attachments` section.

use std::collections::BTreeMap;

use settle_spec::{Address, GuardList, Lifecycle, Principal, Section};

use super::reconcile::{Listed, PolicyList};
use crate::{
    model::{Attached, HeldAttachment, HeldResource, Holding, Standing, Target, of_kind},
    toolkit::{Draft, Prerequisites},
};

/// Several keys may name one principal, and its quota counts all their policies. So they are planned by principal.
pub fn plan(draft: &mut Draft<'_>) {
    let (scene, seen, nothing) = (draft.scene, draft.seen, Attached::default());
    let empty_list = |principal: &Principal| PolicyList {
        principal: principal.clone(),
        attached: seen.attached.get(&Target::principal(principal)).unwrap_or(&nothing),
        claimant: scene.deployment,
        as_owner: false,
        wanted: Vec::new(),
        unwanted: Vec::new(),
    };
    let mut lists = BTreeMap::new();
    for (key, attachment) in &scene.spec.attachments {
        let (address, principal) = (Section::Attachments.at(key), &attachment.target);
        let list = lists.entry(Target::principal(principal)).or_insert_with(|| empty_list(principal));
        for reference in &attachment.policies {
            let policy = draft.use_policy(reference, &address);
            if list.wanted.iter().all(|listed| listed.policy != policy) {
                draft.require_lasting(&Target::principal(principal), &format!("the {principal}"), &address);
                require_listed(draft, principal, &policy, &address);
                list.wanted.push(hold(draft, principal, policy, &address));
            }
        }
    }
    for (old, held) in of_kind(scene.holdings, Holding::attachment) {
        if !draft.plan.holds(&old.token) {
            let (policy, recent) = (draft.as_iam_spells(&held.policy), old.is_presumed_in_force(scene.now));
            let list = lists.entry(old.target()).or_insert_with(|| empty_list(&held.principal));
            // A guardrail may have been narrowed since, and it limits detaching too.
            if list.attached.has(&policy)
                && !list.stays_attached(&policy)
                && seen.principals.contains_key(&old.target())
            {
                require_listed(draft, &held.principal, &policy, &old.address);
            }

            list.unwanted.push(Listed { policy, address: old.address.clone(), token: old.token.clone(), recent });
            draft.plan.holdings.push(Holding { standing: Standing::Retiring, ..old.clone() });
        }
    }
    for (target, list) in lists {
        list.reconcile(draft, &Prerequisites::after(draft.made_by.get(&target).copied()));
    }
}

fn hold(draft: &mut Draft<'_>, principal: &Principal, policy: String, address: &Address) -> Listed {
    let target = Target::principal(principal);
    let old = of_kind(draft.scene.holdings, Holding::attachment)
        .find(|(holding, held)| held.policy.eq_ignore_ascii_case(&policy) && holding.target() == target)
        .map(|(holding, _)| holding);
    let token = draft.token(old, &(&target, &policy));
    let held = HeldAttachment { principal: principal.clone(), policy: policy.clone() };
    draft.hold(old, &token, address, Lifecycle::default(), HeldResource::Attachment(held));
    // What a stuck run was to detach can be detached in a rollback, whatever a read shows.
    let recent = draft.is_recent(old.filter(|old| old.is_live()));
    Listed { policy, address: address.clone(), token, recent }
}

fn require_listed(draft: &mut Draft<'_>, principal: &Principal, policy: &str, address: &Address) {
    let Some(view) = draft.seen.principals.get(&Target::principal(principal)) else {
        return draft.refuse_absent(address, format!("the {principal}"));
    };
    draft.require_listed(GuardList::AttachableTargets, &view.arn, address);
    // Without one of our boundaries, nothing but the list of policies limits what the principal may gain.
    let guardrails = draft.scene.guardrails;
    let is_ours = |boundary: &String| guardrails.permit(GuardList::Boundaries, boundary, address).is_ok();
    if !view.permissions_boundary.as_ref().is_some_and(is_ours) {
        draft.require_listed(GuardList::AttachablePolicies, policy, address);
    }
}
