use serde_json::{Value, json};
use settle_spec::{InstanceProfile, Section, name_in_arn};

use crate::{
    model::{Change, HeldProfile, HeldResource, Holding, Kind, MoveMembers, Op, Step, StepId, Target},
    toolkit::{DRIFTED, Deletion, Draft, EC2, Field, Identity, Origin, Removal},
};

pub fn plan(draft: &mut Draft<'_>, key: &str, profile: &InstanceProfile) {
    let identity = draft.identities[&Section::InstanceProfiles.at(key)].clone();
    let role = draft.use_role(&profile.role, Some(EC2), &identity.address);
    let view = draft.seen.profile(&identity.entity.arn).filter(|_| !identity.must_create());
    let after = match view {
        Some(view) => identity.retag(draft, &view.tags),
        None => {
            let op = Op::CreateProfile { entity: identity.new_entity() };
            let undo = Op::DeleteProfile { profile: identity.owned(), role: role.clone() };
            Some(identity.create(draft, op, undo, json!({}), Vec::new()))
        }
    };
    put_role(draft, &identity, &role, view.and_then(|view| view.role.clone()), after);
    let held = HeldProfile { entity: identity.entity.clone(), role };
    identity.hold(draft, profile.entity.lifecycle, HeldResource::Profile(held));
}

fn put_role(
    draft: &mut Draft<'_>,
    identity: &Identity<'_>,
    role: &str,
    observed: Option<String>,
    after: Option<StepId>,
) {
    let (profile, wanted) = (&identity.entity.arn, Some(role.to_owned()));
    let recorded = identity.recorded(Holding::profile).map(|held| Some(held.role.clone()));
    let field = Field { wanted: &wanted, observed: &observed, recorded: recorded.as_ref(), recent: identity.is_recent };
    let Some(edit) = field.edit() else { return };
    let add = |role: &str| Op::AddRoleToProfile { profile: profile.clone(), role: role.into() };
    let remove = |role: &str| Op::RemoveRoleFromProfile { profile: profile.clone(), role: role.into() };
    let role_created = draft.made_by.get(&Target::role(role)).copied();
    let mut after: Vec<_> = after.into_iter().chain(role_created).collect();
    if let Some(old) = edit.before {
        if edit.reason != DRIFTED && !draft.scene.options.allow_gap {
            let name = identity.entity.name();
            let message = format!("the role in {name} changes, and its instances would have none for a moment");
            let hint = "Use namePrefix, so that a new profile is made, or set options.allowGap.";
            draft.refuse(Kind::Invalid, &identity.address, message, hint);
        }
        if edit.prior.is_some() {
            draft.require_restorable(old, &identity.address);
        }
        // The old role comes out only when the new one is ready, to keep the gap short.
        after.extend(draft.changes_of(&Target::role(role)));
        after.extend(associate_again_on_rollback(draft, identity));
        let step = (identity.step(Change::Detach, format!("take role {} out", name_in_arn(old))))
            .op(remove(old))
            .undo(edit.prior.map(|_| add(old)))
            .after(after)
            .shows(json!({"role": old}), Value::Null)
            .because(edit.reason);
        after = vec![draft.add(step)];
    }
    let step = (identity.step(Change::Attach, format!("add role {}", name_in_arn(role))))
        .op(add(role))
        .undo(edit.prior.map(|_| remove(role)))
        .after(after)
        .shows(Value::Null, json!({"role": role}))
        .because(if identity.must_create() { "a profile passes its role to instances" } else { edit.reason });
    let added = draft.add_change(&Target::role(role), step);
    draft.made_by.insert(identity.target(), added);
    draft.plan.fresh.insert(identity.target());
    if matches!(identity.origin, Origin::Held | Origin::Vanished) {
        draft.refilled_profiles.insert(profile.clone());
    }
}

/// Adds steps that have only an undo. A rollback reaches them after the old role is back in the profile.
fn associate_again_on_rollback(draft: &mut Draft<'_>, identity: &Identity<'_>) -> Vec<StepId> {
    let (profile, mut steps) = (&identity.entity.arn, Vec::new());
    for view in draft.seen.instances.values() {
        if view.profile.as_ref() == Some(profile) && !view.state.is_ending() {
            let step = Step::new(&identity.address, Change::Check, format!("note that {} uses it", view.id))
                .undo(Op::Associate { instance: view.id.clone(), profile: Some(profile.clone()), again: true })
                .because("a rollback associates it again");
            steps.push(draft.add(step));
        }
    }
    for held in draft.scene.held(Holding::group).filter(|held| held.profile == *profile) {
        let only_from = Some([profile.clone()].into());
        let again = MoveMembers { again: true, only_from, ..MoveMembers::all_to(&held.name, Some(profile.clone())) };
        let step = Step::new(&identity.address, Change::Check, format!("note that the group {} uses it", held.name))
            .undo(Op::MoveMembers(again))
            .because("a rollback associates its instances again");
        steps.push(draft.add(step));
    }
    steps
}

pub fn delete(removal: &mut Removal<'_, '_>, deletion: Deletion<'_>, held: &HeldProfile, after: &[StepId]) {
    let (profile, role) = (&held.entity.arn, &held.role);
    let check = (deletion.step(Change::Check, format!("confirm that no instance uses {}", held.entity.name())))
        .op(Op::ConfirmProfileUnused { profile: profile.clone() })
        .after(after.to_vec());
    let checked = removal.add(check);
    let mut emptied = Vec::new();
    for role in deletion.holding.roles_put_in() {
        let take_out = (deletion.step(Change::Detach, format!("take role {} out", name_in_arn(role))))
            .op(Op::RemoveRoleFromProfile { profile: profile.clone(), role: role.clone() })
            .after([checked])
            .writes(&deletion.holding.token)
            .shows(json!({"role": role}), Value::Null);
        let taken_out = removal.add(take_out);
        removal.note_freed(role, taken_out);
        emptied.push(taken_out);
    }
    removal.add(deletion.delete_entity(|profile| Op::DeleteProfile { profile, role: role.clone() }).after(emptied));
}
