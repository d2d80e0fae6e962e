//! Plans a role's deletion: wait for its users to go, confirm that none is left, strip it, and delete it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use settle_spec::{Principal, name_in_arn};

use crate::{
    model::{Change, Detach, HeldRole, Holding, Op, RoleContents, Step, Target, owner_claimant},
    toolkit::{Deletion, Draft, Removal},
};

pub fn delete(removal: &mut Removal<'_, '_>, deletion: Deletion<'_>, held: &HeldRole) {
    let (arn, target) = (&held.entity.arn, deletion.holding.target());
    let contents = our_contents(removal.draft, held);
    let functions = held.functions.iter().cloned().collect();
    let detaches_from_it = |op: &Op| matches!(op, Op::Detach(detach) if Target::principal(&detach.principal) == target);
    let detaches: Vec<_> = removal.draft.plan.ops().filter(|(_, op)| detaches_from_it(op)).map(|(id, _)| id).collect();
    let check = (deletion.step(Change::Check, format!("confirm that nothing uses {}", held.entity.name())))
        .op(Op::ConfirmRoleUnused { role: arn.clone(), functions, contents: Some(contents.clone()) })
        .after(detaches)
        .after(removal.steps_that_free(arn))
        .after(removal.drain(&target, &deletion.holding.address));
    let checked = removal.add(check);

    let mut strips = removal.grants_of_deleted_roles.get(arn).cloned().unwrap_or_default();
    strips.extend(strip_policies(removal.draft, deletion, held, &contents));
    let mut delete = deletion.delete_entity(|role| Op::DeleteRole { role, contents }).after([checked]);
    for step in strips {
        delete.waits_for.push(removal.add(step.after([checked])));
    }
    removal.add(delete);
}

fn our_contents(draft: &Draft<'_>, held: &HeldRole) -> RoleContents {
    let claimant = owner_claimant(draft.scene.deployment);
    let mut policies: BTreeSet<_> = held.policies.iter().map(|policy| draft.as_iam_spells(policy)).collect();
    if let Some(attached) = draft.seen.attached.get(&Target::role(&held.entity.arn)) {
        policies.extend(attached.claimed_by(&claimant).cloned());
    }
    let inline: BTreeSet<_> = held.inline_policies.keys().chain(&held.former_inline_policies).cloned().collect();
    // A profile that a stuck run left it in counts only if this plan takes it out. Instances may be running on that.
    let is_taken_out = |arn: &String| {
        let take_out = Op::RemoveRoleFromProfile { profile: arn.clone(), role: held.entity.arn.clone() };
        draft.plan.ops().any(|(_, op)| *op == take_out)
    };
    let profiles = draft.scene.held(Holding::profile);
    let profiles = profiles.filter(|profile| profile.role == held.entity.arn || is_taken_out(&profile.entity.arn));
    RoleContents {
        policies: policies.into_iter().collect(),
        inline_policies: inline.into_iter().collect(),
        profiles: profiles.map(|profile| profile.entity.arn.clone()).collect(),
    }
}

fn strip_policies(draft: &Draft<'_>, deletion: Deletion<'_>, held: &HeldRole, contents: &RoleContents) -> Vec<Step> {
    let step = |summary| deletion.step(Change::Detach, summary).writes(&deletion.holding.token);
    let mut steps = Vec::new();
    for policy in &contents.policies {
        let (principal, claimant) = (Principal::role(held.entity.name()), owner_claimant(draft.scene.deployment));
        let op = Op::Detach(Detach { principal, policy: policy.clone(), claimant, as_owner: true });
        let step = step(format!("detach policy {}", name_in_arn(policy)));
        steps.push(step.op(op).shows(json!({"policy": policy}), Value::Null));
    }
    let seen = draft.seen.inline_policies.get(&deletion.holding.target());
    for name in &contents.inline_policies {
        let is_seen = seen.is_some_and(|seen| seen.keys().any(|seen| seen.eq_ignore_ascii_case(name)));
        if is_seen || deletion.holding.is_recent(draft.scene.now) {
            let op = Op::DeleteInlinePolicy { role: held.entity.arn.clone(), name: name.clone() };
            steps.push(step(format!("delete inline policy {name}")).op(op).shows(json!({"name": name}), Value::Null));
        }
    }
    steps
}
