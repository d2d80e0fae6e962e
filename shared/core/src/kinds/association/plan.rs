use serde_json::json;
use settle_spec::{Address, Association, GuardList, Lifecycle, Section};

use crate::{
    model::{Change, HeldAssociation, HeldResource, Holding, InstanceView, Kind, Op, Step, StepId, Target, of_kind},
    toolkit::{ADOPTED, Draft, Field, ProfileInUse, SPEC_CHANGED},
};

pub fn plan(draft: &mut Draft<'_>, key: &str, association: &Association) {
    let address = Section::Associations.at(key);
    let profile = draft.use_profile(&association.instance_profile, &address);
    for id in &association.instance_ids {
        draft.require_unclaimed(&Target::instance(id), &address);
        if draft.scene.held(Holding::instance).any(|own| own.id.as_ref() == Some(id)) {
            let hint = "Set instanceProfile on its group under `instances`.";
            draft.refuse(Kind::Conflict, &address, format!("{id} is one of this deployment's own instances"), hint);
        }
        match draft.seen.instances.get(id) {
            None => draft.refuse_absent(&address, format!("the instance {id}")),
            Some(view) if view.state.is_ending() => {
                draft.refuse(Kind::Invalid, &address, format!("{id} is terminated"), "Remove it from instanceIds.");
            }
            Some(view) => plan_instance(draft, &address, view, &profile),
        }
    }
}

fn plan_instance(draft: &mut Draft<'_>, address: &Address, view: &InstanceView, profile: &ProfileInUse) {
    let id = &view.id;
    let (old, held) =
        of_kind(draft.scene.holdings, Holding::association).find(|(_, held)| held.instance_id == *id).unzip();
    let token = draft.token(old, id);
    let (wanted, recorded) = (Some(profile.arn.clone()), held.map(|held| Some(held.profile.clone())));
    let field =
        Field { wanted: &wanted, observed: &view.profile, recorded: recorded.as_ref(), recent: draft.is_recent(old) };
    let step = Step::new(address, Change::Update, format!("set the profile of {id}")).writes(&token);
    set_profile(draft, step, id, &field, Some(profile));
    let first_profile = held.map_or(&view.profile, |held| &held.first_profile).clone();
    let held = HeldAssociation { instance_id: id.clone(), profile: profile.arn.clone(), first_profile };
    draft.hold(old, &token, address, Lifecycle::default(), HeldResource::Association(held));
}

/// Gives an instance that has left the spec its first profile back, unless somebody has given it another since.
pub fn put_back<'a>(draft: &mut Draft<'a>, old: &'a Holding, held: &HeldAssociation) {
    let (id, now) = (&held.instance_id, draft.scene.now);
    // A stuck undo is taken to have worked, but may not have.
    let recent = old.is_recent(now) || old.is_in_doubt(now);
    let Some(view) = draft.seen.instances.get(id).filter(|view| !view.state.is_ending()) else { return };
    let is_ours = |arn: &String| {
        *arn == held.profile
            || draft.scene.held(Holding::profile).any(|own| own.entity.arn == *arn)
            || old.possible_ops().any(|op| op.uses().contains(&Target::profile(arn)))
    };
    // If it has no profile at all, an earlier run stopped between disassociating and associating.
    let has_foreign_profile = view.profile.as_ref().is_some_and(|current| !is_ours(current));
    let may_be_stale = recent && view.profile == held.first_profile;
    if has_foreign_profile && !may_be_stale {
        return;
    }
    let wanted = held.first_profile.clone().filter(|first| draft.seen.lasting_profile(first).is_some());
    if let (Some(first), None) = (&held.first_profile, &wanted) {
        draft.warn(&old.address, format!("{first} no longer exists, so {id} is left without a profile"));
    }
    let recorded = Some(held.profile.clone());
    let field = Field { wanted: &wanted, observed: &view.profile, recorded: Some(&recorded), recent };
    let step = Step::new(&old.address, Change::Update, format!("put back the earlier profile of {id}"));
    if let Some(added) = set_profile(draft, step.writes(&old.token), id, &field, None) {
        // A stuck rollback may have done this already, and another rollback must not bring our profile back.
        let op = &draft.plan.steps[added].op;
        if old.possible_writes.iter().any(|write| write.is_recent(now) && Some(&write.op) == op.as_ref()) {
            draft.plan.steps[added].undo = None;
        }
        draft.put_back.insert(&old.token);
        // A guardrail may have been narrowed since the profile was set.
        let account = draft.scene.account;
        let arn = format!("arn:{}:ec2:{}:{}:instance/{id}", account.partition, account.region, account.id);
        draft.require_listed(GuardList::ManagedInstances, &arn, &old.address);
        if let Some(role) = wanted.and_then(|first| draft.seen.profile(&first)?.role.as_ref()) {
            draft.require_listed(GuardList::PassableRoles, role, &old.address);
        }
    }
}

/// Completes `step` and adds it, if the instance needs it. The step waits until `profile`
/// is ready.
pub fn set_profile(
    draft: &mut Draft<'_>,
    step: Step,
    instance: &str,
    field: &Field<'_, Option<String>>,
    profile: Option<&ProfileInUse>,
) -> Option<StepId> {
    let associate =
        |profile: &Option<String>, again| Op::Associate { instance: instance.into(), profile: profile.clone(), again };
    let shown = |profile| json!({"instanceProfile": profile});
    let step = if let Some(edit) = field.edit() {
        // A rollback cannot put back a profile that has been deleted.
        let exists = |arn: &String| {
            draft.seen.lasting_profile(arn).is_some() || draft.may_be_too_new_to_see(&Target::profile(arn))
        };
        let prior = edit.prior.filter(|prior| prior.as_ref().is_none_or(exists));
        if let Some(role) = prior.and_then(|prior| draft.seen.profile(prior.as_ref()?)?.role.as_ref()) {
            draft.require_restorable(role, &step.resource);
        }
        step.op(associate(field.wanted, false))
            .undo(prior.map(|prior| associate(prior, false)))
            .shows(shown(edit.before), shown(field.wanted))
            .because(if edit.reason == ADOPTED { SPEC_CHANGED } else { edit.reason })
    } else if field.wanted.as_ref().is_some_and(|arn| draft.refilled_profiles.contains(arn)) {
        // A stopped instance is disassociated first, so a step that fails can leave it with no profile.
        step.op(associate(field.wanted, true))
            .undo(associate(field.wanted, false))
            .shows(shown(field.wanted), shown(field.wanted))
            .because("an instance learns of its profile's new role by being associated again")
    } else {
        return None;
    };
    let profile_ready = draft.wait_for_profile(profile, &step.resource);
    Some(draft.add(step.after(profile_ready)))
}
