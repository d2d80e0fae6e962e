//! Profiles on instances that exist: other people's, under `associations`, and our own.

use serde_json::json;
use settle_spec::{Lifecycle, Section};

use crate::toolkit::{
    Draft,
    field::{ADOPTED, Field, SPEC_CHANGED},
};
use crate::{
    Kind,
    api::Change,
    inventory::{HeldAssociation, Holding, Thing},
    op::Op,
    plan::Step,
    target::Target,
};

pub fn plan(draft: &mut Draft<'_>) {
    let (scene, seen) = (draft.scene, draft.seen);
    for (key, association) in &scene.spec.associations {
        let address = Section::Associations.at(key);
        let profile = draft.profile(&association.instance_profile, &address);
        for id in &association.instance_ids {
            draft.require_unclaimed(&Target::instance(id), &address);
            if scene.holdings.iter().filter_map(Holding::instance).any(|own| own.id.as_ref() == Some(id)) {
                let hint = "Set instanceProfile on its group under `instances`.";
                draft.refuse(Kind::Conflict, &address, format!("{id} is one of this deployment's own instances"), hint);
            }
            let view = match seen.instances.get(id) {
                Some(view) if !view.state.is_ending() => view,
                Some(_) => {
                    draft.refuse(Kind::Invalid, &address, format!("{id} is terminated"), "Remove it from instanceIds.");
                    continue;
                }
                None => {
                    draft.refuse_absent(&address, format!("the instance {id}"));
                    continue;
                }
            };
            let old = scene.holdings.iter().find(|h| h.association().is_some_and(|held| held.instance_id == *id));
            let token = old.map_or_else(|| draft.new_token(id), |old| old.token.clone());
            let recorded = old.and_then(Holding::association);
            let first_profile = recorded.map_or(&view.profile, |held| &held.first_profile).clone();
            let (wanted, recorded) = (Some(profile.0.clone()), recorded.map(|held| Some(held.profile.clone())));
            let field = Field {
                wanted: &wanted,
                observed: &view.profile,
                recorded: recorded.as_ref(),
                recent: draft.is_recent(old),
            };
            let step = Step::new(&address, Change::Update, format!("set the profile of {id}")).writes(&token);
            set_profile(draft, step, id, &field, Some(&profile));
            let held = HeldAssociation { instance_id: id.clone(), profile: profile.0.clone(), first_profile };
            draft.hold(old, &token, &address, Lifecycle::default(), Thing::Association(held));
        }
    }
    for (old, held) in scene.holdings.iter().filter_map(|holding| Some((holding, holding.association()?))) {
        if !draft.holds(&old.token) {
            put_back(draft, old, held);
        }
    }
}

fn put_back<'a>(draft: &mut Draft<'a>, old: &'a Holding, held: &HeldAssociation) {
    let (id, recent) = (&held.instance_id, old.is_recent(draft.scene.now));
    let Some(view) = draft.seen.instances.get(id).filter(|view| !view.state.is_ending()) else { return };
    let is_ours = |arn: &String| {
        *arn == held.profile
            || draft.scene.holdings.iter().filter_map(Holding::profile).any(|own| own.entity.arn == *arn)
    };
    // With no profile at all, an earlier run stopped between disassociating and associating.
    if view.profile.as_ref().is_some_and(|current| !is_ours(current)) && !(recent && view.profile == held.first_profile)
    {
        return;
    }
    let wanted = held.first_profile.clone().filter(|first| draft.seen.profile(first).is_some());
    if let (Some(first), None) = (&held.first_profile, &wanted) {
        draft.warn(&old.address, format!("{first} no longer exists, so {id} is left without a profile"));
    }
    let recorded = Some(held.profile.clone());
    let field = Field { wanted: &wanted, observed: &view.profile, recorded: Some(&recorded), recent };
    let step =
        Step::new(&old.address, Change::Update, format!("put back the earlier profile of {id}")).writes(&old.token);
    if set_profile(draft, step, id, &field, None) {
        draft.returned.insert(&old.token);
    }
}

/// Completes and adds `step`, if the instance needs it. `profile` holds the ARNs of the profile and its role.
pub fn set_profile(
    draft: &mut Draft<'_>,
    step: Step,
    instance: &str,
    field: &Field<'_, Option<String>>,
    profile: Option<&(String, Option<String>)>,
) -> bool {
    let op =
        |profile: &Option<String>, again| Op::Associate { instance: instance.into(), profile: profile.clone(), again };
    let shown = |profile| json!({"instanceProfile": profile});
    let step = match field.edit() {
        Some(edit) => {
            // A profile that has been deleted cannot be put back.
            let prior = edit.prior.filter(|prior| prior.as_ref().is_none_or(|arn| draft.seen.profile(arn).is_some()));
            let prior_role = prior.and_then(|prior| draft.seen.profile(prior.as_ref()?)?.role.as_ref());
            prior_role.inspect(|role| draft.permit_putting_back(role, &step.resource));
            (step.op(op(field.wanted, false)).undo(prior.map(|prior| op(prior, false))))
                .shows(shown(edit.before), shown(field.wanted))
                .because(if edit.reason == ADOPTED { SPEC_CHANGED } else { edit.reason })
        }
        None if field.wanted.as_ref().is_some_and(|arn| draft.refilled.contains(arn)) => step
            .op(op(field.wanted, true))
            .shows(shown(field.wanted), shown(field.wanted))
            .because("an instance learns of its profile's new role by being associated again"),
        None => return false,
    };
    let ready = profile.map(|profile| draft.profile_ready(profile, &step.resource));
    draft.add(step.after(ready.unwrap_or_default()));
    true
}
