//! Managed policies on a principal: one of our roles, or the target of `attachments`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use settle_spec::{Address, GuardList, Lifecycle, Principal, PrincipalKind, Section, name_in_arn};

use crate::kinds::role::plan::Footing;
use crate::toolkit::{
    Draft,
    field::{DRIFTED, SPEC_CHANGED},
};
use crate::{
    Kind,
    api::Change,
    inventory::{HeldAttachment, Holding, Standing, Thing},
    observe::Attached,
    op::{Attach, Detach, Op},
    plan::{Stage, Step, StepId},
    target::Target,
};

pub struct PolicyList<'a> {
    pub principal: Principal,
    pub attached: &'a Attached,
    pub claimant: &'a str,
    pub as_owner: bool,
    pub wanted: Vec<Listed>,
    pub unwanted: Vec<Listed>,
    pub footing: &'a Footing,
}

pub struct Listed {
    pub policy: String,
    pub address: Address,
    /// Of the holding that records it.
    pub token: String,
    pub recent: bool,
}

/// The `attachments` section.
pub fn plan(draft: &mut Draft<'_>) {
    let scene = draft.scene;
    let mut lists: BTreeMap<Target, (Principal, Vec<Listed>, Vec<Listed>)> = BTreeMap::new();
    for (key, attachment) in &scene.spec.attachments {
        let (address, principal) = (Section::Attachments.at(key), &attachment.target);
        let target = Target::principal(principal);
        let (_, wanted, _) = lists.entry(target.clone()).or_insert_with(|| (principal.clone(), Vec::new(), Vec::new()));
        for reference in &attachment.policies {
            let policy = draft.policy(reference, &address);
            if wanted.iter().any(|listed| listed.policy == policy) {
                continue;
            }
            permit(draft, principal, &policy, &address);
            let is_it = |h: &&Holding| h.target() == target && h.attachment().is_some_and(|held| held.policy == policy);
            let old = scene.holdings.iter().find(is_it);
            let token = old.map_or_else(|| draft.new_token(&(&target, &policy)), |old| old.token.clone());
            let held = HeldAttachment { principal: principal.clone(), policy: policy.clone() };
            draft.hold(old, &token, &address, Lifecycle::default(), Thing::Attachment(held));
            wanted.push(Listed { policy, address: address.clone(), token, recent: draft.is_recent(old) });
        }
    }
    for (old, held) in scene.holdings.iter().filter_map(|holding| Some((holding, holding.attachment()?))) {
        if !draft.holds(&old.token) {
            let (_, _, unwanted) =
                lists.entry(old.target()).or_insert_with(|| (held.principal.clone(), vec![], vec![]));
            let (policy, recent) = (held.policy.clone(), old.is_recent(scene.now));
            unwanted.push(Listed { policy, address: old.address.clone(), token: old.token.clone(), recent });
            draft.plan.holdings.push(Holding { standing: Standing::Retiring, ..old.clone() });
        }
    }
    let nothing = Attached::default();
    for (target, (principal, wanted, unwanted)) in lists {
        let attached = draft.seen.attached.get(&target).unwrap_or(&nothing);
        let footing = &Footing { after: draft.made_by.get(&target).copied().into_iter().collect(), stage: Stage::Make };
        let claimant = scene.deployment;
        reconcile(draft, &PolicyList { principal, attached, claimant, as_owner: false, wanted, unwanted, footing });
    }
}

fn permit(draft: &mut Draft<'_>, principal: &Principal, policy: &str, address: &Address) {
    let Some(view) = draft.seen.principals.get(&Target::principal(principal)) else {
        return draft.refuse_absent(address, format!("the {principal}"));
    };
    draft.permit(GuardList::AttachableTargets, &view.arn, address);
    let guardrails = &draft.scene.installation.guardrails;
    if view
        .permissions_boundary
        .as_ref()
        .is_none_or(|arn| guardrails.permit(GuardList::Boundaries, arn, address).is_err())
    {
        draft.permit(GuardList::AttachablePolicies, policy, address);
    }
}

/// Attach before the commit; detach after it, unless the quota leaves no room for both.
pub fn reconcile(draft: &mut Draft<'_>, list: &PolicyList<'_>) {
    let target = Target::principal(&list.principal);
    let needs_room = check_quota(draft, list);
    let detaches = list.unwanted.iter().map(|listed| list.footing.bear(detach(list, listed))).collect();
    let made_room = take_away(draft, &target, detaches, needs_room, "the quota of attached policies");
    for listed in &list.wanted {
        let policy = Target::policy(&listed.policy);
        if let Some(step) = attach(list, listed) {
            let step = step.after(made_room.clone()).after(draft.made_by.get(&policy).copied());
            draft.add_change(&target, list.footing.bear(step));
        }
    }
    // An unwanted policy stays attached until after the commit, so an edit to it counts too.
    for listed in list.wanted.iter().chain(&list.unwanted) {
        for edit in draft.changes_of(&Target::policy(&listed.policy)) {
            draft.note_change(&target, &listed.address, edit);
        }
    }
}

/// Queues steps that take permissions away for after the commit. With `needs_room` they must come first instead,
/// and are returned.
pub fn take_away(
    draft: &mut Draft<'_>,
    target: &Target,
    steps: Vec<Step>,
    needs_room: bool,
    limit: &str,
) -> Vec<StepId> {
    let Some(first) = steps.first().filter(|_| needs_room) else {
        draft.revocations.extend(steps.into_iter().map(|step| (target.clone(), step.undo(None).stage(Stage::Revoke))));
        return Vec::new();
    };
    if !draft.scene.options.allow_gap {
        let message = format!("the new policies do not fit beside the old ones within {limit}");
        let hint = "Set options.allowGap to remove the old ones first, or raise the quota.";
        draft.refuse(Kind::Quota, &first.resource, message, hint);
    }
    steps.into_iter().map(|step| draft.add_change(target, step)).collect()
}

fn attach(list: &PolicyList<'_>, listed: &Listed) -> Option<Step> {
    let is_claimed = list.attached.claimed_by(list.claimant).any(|policy| *policy == listed.policy);
    let is_attached = list.attached.has(&listed.policy);
    if is_claimed && is_attached {
        return None;
    }
    let (name, shown) = (name_in_arn(&listed.policy), json!({"policy": listed.policy}));
    let step = match (is_attached, is_claimed) {
        (true, _) => Step::new(&listed.address, Change::Attach, format!("count on policy {name}{}", list.suffix("on")))
            .shows(shown.clone(), shown)
            .because("it is attached already"),
        (false, _) => Step::new(&listed.address, Change::Attach, format!("attach policy {name}{}", list.suffix("to")))
            .shows(Value::Null, shown)
            .because(if is_claimed { "it was detached outside settle" } else { "the spec lists it" }),
    };
    // The repair of a recent attachment has no undo: the read that missed it may have been stale.
    let undo = (!(is_claimed && listed.recent)).then(|| list.detach_op(listed, is_claimed && list.as_owner));
    Some(step.op(list.attach_op(listed, list.as_owner.then_some(is_attached))).undo(undo).writes(&listed.token))
}

fn detach(list: &PolicyList<'_>, listed: &Listed) -> Step {
    let (name, shown) = (name_in_arn(&listed.policy), json!({"policy": listed.policy}));
    let is_claimed = list.attached.claimed_by(list.claimant).any(|policy| *policy == listed.policy);
    let step = if list.stays(&listed.policy) {
        Step::new(&listed.address, Change::Forget, format!("leave policy {name}{}", list.suffix("on")))
            .shows(shown.clone(), shown)
            .because("it was there first, or another deployment needs it")
    } else {
        Step::new(&listed.address, Change::Detach, format!("detach policy {name}{}", list.suffix("from")))
            .shows(shown, Value::Null)
            .because(if is_claimed || !list.as_owner { SPEC_CHANGED } else { DRIFTED })
    };
    let step = step.op(list.detach_op(listed, list.as_owner)).undo(list.attach_op(listed, None));
    if list.as_owner { step.writes(&listed.token) } else { step.removes(&listed.token) }
}

/// Refuses a list that cannot fit. Returns whether it fits only once the unwanted ones are gone.
fn check_quota(draft: &mut Draft<'_>, list: &PolicyList<'_>) -> bool {
    let Some(new) = list.wanted.iter().find(|listed| !list.attached.has(&listed.policy)) else { return false };
    let quota = match list.principal.kind {
        PrincipalKind::Role => draft.seen.quotas.policies_per_role,
        PrincipalKind::User => draft.seen.quotas.policies_per_user,
        PrincipalKind::Group => draft.seen.quotas.policies_per_group,
    };
    let is_stale = |policy: &&String| {
        list.attached
            .claim(policy)
            .is_some_and(|claim| claim.claimants.is_empty() && claim.was_just_detached(draft.scene.now))
    };
    let wanted: BTreeSet<_> = list.wanted.iter().map(|listed| &listed.policy).collect();
    let others: Vec<_> = list.attached.policies.iter().filter(|p| !is_stale(p) && !wanted.contains(p)).collect();
    let is_leaving = |policy: &str| list.unwanted.iter().any(|listed| listed.policy == policy) && !list.stays(policy);
    let staying: Vec<_> =
        others.iter().filter(|policy| !is_leaving(policy)).map(|policy| name_in_arn(policy)).collect();
    if wanted.len() + staying.len() <= quota {
        return wanted.len() + others.len() > quota;
    }
    let filled =
        if staying.is_empty() { String::new() } else { format!("; others have attached {}", staying.join(", ")) };
    let total = wanted.len() + staying.len();
    let message = format!("the {} would have {total} policies, and the quota is {quota}{filled}", list.principal);
    draft.refuse(
        Kind::Quota,
        &new.address,
        message,
        "Merge policies, detach some, or raise the quota in Service Quotas.",
    );
    false
}

impl PolicyList<'_> {
    fn stays(&self, policy: &str) -> bool {
        self.attached.is_claimed_by_others(policy, self.claimant)
            || (!self.as_owner && self.attached.claim(policy).is_some_and(|claim| claim.there_first))
    }

    fn suffix(&self, preposition: &str) -> String {
        if self.as_owner { String::new() } else { format!(" {preposition} {}", self.principal) }
    }

    fn attach_op(&self, listed: &Listed, there_first: Option<bool>) -> Op {
        let (principal, policy) = (self.principal.clone(), listed.policy.clone());
        Op::Attach(Attach { principal, policy, claimant: self.claimant.into(), there_first })
    }

    fn detach_op(&self, listed: &Listed, as_owner: bool) -> Op {
        let (principal, policy) = (self.principal.clone(), listed.policy.clone());
        Op::Detach(Detach { principal, policy, claimant: self.claimant.into(), as_owner })
    }
}
