use serde_json::{Value, json};
use settle_spec::{Section, name_in_arn};

use crate::toolkit::{
    Draft,
    field::{DRIFTED, Field},
    identity::{Identity, Origin},
};
use crate::{
    Kind,
    api::Change,
    inventory::{HeldProfile, Holding, Thing},
    op::Op,
    plan::{Step, StepId},
    ports::Taggable,
    target::Target,
};

pub fn plan(draft: &mut Draft<'_>) {
    for (key, profile) in &draft.scene.spec.instance_profiles {
        let identity = draft.identities[&Section::InstanceProfiles.at(key)].clone();
        let role = draft.role(&profile.role, Some("ec2"), &identity.address);
        let (after, observed) = match draft.seen.profile(&identity.entity.arn).filter(|_| !identity.must_create()) {
            Some(view) => {
                let retagged = identity.retag(draft, Taggable::Profile(identity.entity.name().into()), &view.tags);
                (retagged, view.role.clone())
            }
            None => {
                let op = Op::CreateProfile { entity: identity.new_entity() };
                let undo = Op::DeleteProfile { profile: identity.owned(), role: role.clone() };
                (Some(identity.create(draft, "instance profile", op, undo, json!({}), Vec::new())), None)
            }
        };
        put_role(draft, &identity, &role, observed, after);
        let held = HeldProfile { entity: identity.entity.clone(), role };
        draft.hold(identity.held, &identity.token, &identity.address, profile.entity.lifecycle, Thing::Profile(held));
    }
}

fn put_role(
    draft: &mut Draft<'_>,
    identity: &Identity<'_>,
    role: &str,
    observed: Option<String>,
    after: Option<StepId>,
) {
    let (profile, wanted) = (&identity.entity.arn, Some(role.to_owned()));
    let recorded = identity.held.and_then(Holding::profile).map(|held| Some(held.role.clone()));
    let field = Field {
        wanted: &wanted,
        observed: &observed,
        recorded: recorded.as_ref(),
        recent: draft.is_recent(identity.held),
    };
    let Some(edit) = field.edit() else { return };
    let add = |role: &str| Op::AddRoleToProfile { profile: profile.clone(), role: role.into() };
    let remove = |role: &str| Op::RemoveRoleFromProfile { profile: profile.clone(), role: role.into() };
    let role_made = draft.made_by.get(&Target::role(role)).copied();
    let mut after: Vec<_> = after.into_iter().chain(role_made).collect();
    if let Some(old) = edit.before {
        if edit.reason != DRIFTED && !draft.scene.options.allow_gap {
            let message = format!(
                "the role in {} changes, and its instances would have none for a moment",
                identity.entity.name()
            );
            let hint = "Use namePrefix, so that a new profile is made, or set options.allowGap.";
            draft.refuse(Kind::Invalid, &identity.address, message, hint);
        }
        let undo = edit.prior.map(|_| add(old)).inspect(|_| draft.permit_putting_back(old, &identity.address));
        // The gap is kept short by opening it only when the new role is ready.
        after.extend(draft.changes_of(&Target::role(role)));
        after.extend(tell_instances_on_rollback(draft, identity));
        let step =
            identity.step(Change::Detach, format!("take role {} out", name_in_arn(old))).op(remove(old)).undo(undo);
        after = vec![draft.add(step.after(after).shows(json!({"role": old}), Value::Null).because(edit.reason))];
    }
    let reason = if identity.must_create() { "a profile passes its role to instances" } else { edit.reason };
    let step = identity.step(Change::Attach, format!("add role {}", name_in_arn(role))).op(add(role));
    let step = step.undo(edit.prior.map(|_| remove(role))).after(after).shows(Value::Null, json!({"role": role}));
    let added = draft.add_change(&Target::role(role), step.because(reason));
    draft.made_by.insert(identity.target(), added);
    draft.plan.fresh.insert(identity.target());
    if matches!(identity.origin, Origin::Held | Origin::Vanished) {
        draft.refilled.insert(profile.clone());
    }
}

/// Steps that do nothing going forward. A rollback reaches them after the old role is back in the profile.
fn tell_instances_on_rollback(draft: &mut Draft<'_>, identity: &Identity<'_>) -> Vec<StepId> {
    let profile = &identity.entity.arn;
    let users =
        draft.seen.instances.values().filter(|view| view.profile.as_ref() == Some(profile) && !view.state.is_ending());
    let note = |id: &String| {
        Step::new(&identity.address, Change::Check, format!("note that {id} uses it"))
            .undo(Op::Associate { instance: id.clone(), profile: Some(profile.clone()), again: true })
            .because("a rollback associates it again")
    };
    users.map(|view| draft.add(note(&view.id))).collect()
}
