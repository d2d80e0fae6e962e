//! Plans the managed policies of one principal: one of our roles, or the target of `attachments`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use settle_spec::{Address, Principal, PrincipalKind, name_in_arn};

use crate::{
    model::{Attach, Attached, Change, Detach, Kind, Op, Stage, Step, StepId, Target, Time},
    toolkit::{DRIFTED, Draft, Prerequisites, SPEC_CHANGED},
};

pub struct PolicyList<'a> {
    pub principal: Principal,
    pub attached: &'a Attached,
    pub claimant: &'a str,
    /// The principal is one of the deployment's own roles.
    pub as_owner: bool,
    pub wanted: Vec<Listed>,
    pub unwanted: Vec<Listed>,
}

pub struct Listed {
    pub policy: String,
    pub address: Address,
    /// The token of the holding that records it.
    pub token: String,
    /// Whether that holding was written so recently that reads may be stale.
    pub recent: bool,
}

/// Queues steps that take permissions away. They run after the commit and need no undo, unless the plan bakes.
pub fn revoke(draft: &mut Draft<'_>, target: &Target, steps: Vec<Step>) {
    for mut step in steps {
        let is_baked = draft.scene.bake().is_some() && step.change == Change::Detach;
        if is_baked && step.stage != Stage::Make {
            let message =
                "nothing can be taken from it before the bake, since it gets its boundary only after the commit";
            let hint =
                "Adopt it with the policies that it has, and take them away in the next apply; or skip the bake.";
            draft.refuse(Kind::Invalid, &step.resource, message, hint);
        }
        step.undo.take_if(|_| !is_baked);
        draft.revocations.push((target.clone(), step.stage(Stage::Revoke)));
    }
}

/// Adds steps that take permissions away before the commit, because the new ones would not fit within `limit`.
pub fn revoke_to_make_room(draft: &mut Draft<'_>, target: &Target, steps: Vec<Step>, limit: &str) -> Vec<StepId> {
    if let Some(first) = steps.first().filter(|_| !draft.scene.options.allow_gap) {
        let message = format!("the new policies do not fit beside the old ones within {limit}");
        let hint = "Set options.allowGap to remove the old ones first, or raise the quota.";
        draft.refuse(Kind::Quota, &first.resource, message, hint);
    }
    steps.into_iter().map(|step| draft.add_change(target, step)).collect()
}

impl PolicyList<'_> {
    /// Attaches before the commit and detaches after it, unless the quota leaves no room for both.
    pub fn reconcile(&self, draft: &mut Draft<'_>, prerequisites: &Prerequisites) {
        let target = Target::principal(&self.principal);
        let mut detaches: Vec<_> =
            self.unwanted.iter().map(|listed| prerequisites.apply_to(self.detach(listed))).collect();
        // A rollback must not give back what an earlier run has detached, and only a stale read still shows.
        for (step, listed) in detaches.iter_mut().zip(&self.unwanted) {
            step.undo.take_if(|_| self.is_known_detached(&listed.policy, draft.scene.now));
        }
        let mut made_room = Vec::new();
        if self.check_quota(draft) == Room::AfterDetaching {
            made_room = revoke_to_make_room(draft, &target, detaches, "the quota of attached policies");
        } else {
            // A rollback must not attach what somebody else had detached. A recent read may only be stale.
            for (step, listed) in detaches.iter_mut().zip(&self.unwanted) {
                step.undo.take_if(|_| !self.attached.has(&listed.policy) && !listed.recent);
            }
            revoke(draft, &target, detaches);
        }
        for listed in &self.wanted {
            if let Some(step) = self.attach(listed) {
                let created = draft.made_by.get(&Target::policy(&listed.policy)).copied();
                draft.add_change(&target, prerequisites.apply_to(step.after(made_room.clone()).after(created)));
            }
        }
        // An edit to a policy changes what the principal may do. An unwanted one counts too, until it is detached.
        for listed in self.wanted.iter().chain(&self.unwanted) {
            for edit in draft.changes_of(&Target::policy(&listed.policy)) {
                draft.note_change(&target, &listed.address, edit);
            }
        }
    }

    fn attach(&self, listed: &Listed) -> Option<Step> {
        let (is_attached, is_claimed) = (self.attached.has(&listed.policy), self.is_claimed(listed));
        let shown = json!({"policy": listed.policy});
        let step = match (is_attached, is_claimed) {
            (true, true) => return None,
            (true, false) => (self.step(listed, Change::Attach, "count on", "on"))
                .shows(shown.clone(), shown)
                .because("it is attached already"),
            (false, _) => (self.step(listed, Change::Attach, "attach", "to"))
                .shows(Value::Null, shown)
                .because(if is_claimed { "it was detached outside settle" } else { "the spec lists it" }),
        };
        // The repair of a recent attachment has no undo, because the read that missed it may have been stale.
        let may_be_stale = is_claimed && listed.recent;
        let undo = (!may_be_stale).then(|| self.detach_op(listed, is_claimed && self.as_owner));
        Some(step.op(self.attach_op(listed, self.as_owner.then_some(is_attached))).undo(undo).writes(&listed.token))
    }

    fn detach(&self, listed: &Listed) -> Step {
        let shown = json!({"policy": listed.policy});
        let step = if self.stays_attached(&listed.policy) {
            (self.step(listed, Change::Forget, "leave", "on"))
                .shows(shown.clone(), shown)
                .because("it was there first, or another deployment needs it")
        } else {
            (self.step(listed, Change::Detach, "detach", "from"))
                .shows(shown, Value::Null)
                .because(if self.is_claimed(listed) || !self.as_owner { SPEC_CHANGED } else { DRIFTED })
        };
        let step = step.op(self.detach_op(listed, self.as_owner)).undo(self.attach_op(listed, None));
        if self.as_owner { step.writes(&listed.token) } else { step.removes(&listed.token) }
    }

    /// Says whether the wanted policies fit, and refuses the plan if they never will.
    fn check_quota(&self, draft: &mut Draft<'_>) -> Room {
        let Some(new) = self.wanted.iter().find(|listed| !self.attached.has(&listed.policy)) else {
            return Room::Enough;
        };
        let quota = match self.principal.kind {
            PrincipalKind::Role => draft.seen.quotas.policies_per_role,
            PrincipalKind::User => draft.seen.quotas.policies_per_user,
            PrincipalKind::Group => draft.seen.quotas.policies_per_group,
        };
        let is_stale = |policy| self.is_known_detached(policy, draft.scene.now);
        let is_leaving =
            |policy| self.unwanted.iter().any(|listed| listed.policy == policy) && !self.stays_attached(policy);
        let wanted: BTreeSet<_> = self.wanted.iter().map(|listed| listed.policy.as_str()).collect();
        let mut others: Vec<_> = self.attached.policies.iter().map(String::as_str).collect();
        others.retain(|policy| !is_stale(policy) && !wanted.contains(policy));
        if wanted.len() + others.len() <= quota {
            return Room::Enough;
        }
        let staying: Vec<_> = others.into_iter().filter(|policy| !is_leaving(policy)).map(name_in_arn).collect();
        let total = wanted.len() + staying.len();
        if total <= quota {
            return Room::AfterDetaching;
        }
        let mut message = format!("the {} would have {total} policies, and the quota is {quota}", self.principal);
        if !staying.is_empty() {
            message += &format!("; others have attached {}", staying.join(", "));
        }
        let hint = "Merge policies, detach some, or raise the quota in Service Quotas.";
        draft.refuse(Kind::Quota, &new.address, message, hint);
        Room::Never
    }

    fn is_known_detached(&self, policy: &str, now: Time) -> bool {
        self.attached.claim(policy).is_some_and(|claim| claim.is_known_detached(now))
    }

    fn is_claimed(&self, listed: &Listed) -> bool {
        self.attached.claimed_by(self.claimant).any(|policy| *policy == listed.policy)
    }

    /// Whether the policy stays on the principal when we no longer need it.
    pub fn stays_attached(&self, policy: &str) -> bool {
        self.attached.is_claimed_by_others(policy, self.claimant)
            || (!self.as_owner && self.attached.claim(policy).is_some_and(|claim| claim.there_first))
    }

    /// Its summary names the principal only if that is not the step's own resource.
    fn step(&self, listed: &Listed, change: Change, verb: &str, preposition: &str) -> Step {
        let mut summary = format!("{verb} policy {}", name_in_arn(&listed.policy));
        if !self.as_owner {
            summary += &format!(" {preposition} {}", self.principal);
        }
        Step::new(&listed.address, change, summary)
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

#[derive(PartialEq)]
enum Room {
    Enough,
    AfterDetaching,
    Never,
}
