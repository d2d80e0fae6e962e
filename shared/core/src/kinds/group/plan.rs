use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use settle_spec::{Address, AutoScalingGroup, GuardList, Lifecycle, Section, group_arn, name_in_arn};

use super::{
    refusals,
    versions::{self, is_same_profile},
};
use crate::{
    model::{
        Change, GroupFacts, HeldGroup, HeldResource, Holding, Kind, MoveMembers, Op, Step, StepId, Switch,
        SwitchTemplate, Target, TemplateFacts, of_kind,
    },
    toolkit::{DRIFTED, Draft, ProfileInUse, SPEC_CHANGED},
};

/// The move of one group to another profile.
struct Move<'a> {
    address: &'a Address,
    token: &'a str,
    facts: &'a GroupFacts,
    /// The templates that change, and what they are to name.
    templates: Vec<&'a TemplateFacts>,
    written: Option<String>,
    members: MoveMembers,
    /// What must be ready first. A profile that is put back has been so for long.
    profile: Option<&'a ProfileInUse>,
    reason: &'static str,
}

pub fn plan(draft: &mut Draft<'_>, key: &str, group: &AutoScalingGroup) {
    let (address, name) = (&Section::AutoScalingGroups.at(key), &group.group_name);
    draft.require_unclaimed(&Target::auto_scaling_group(name), address);
    let profile = &draft.use_profile(&group.instance_profile, address);
    if is_closed(draft, name, address) {
        return;
    }
    let Some(facts) = draft.seen.groups.get(name) else {
        return draft.refuse_absent(address, format!("the Auto Scaling group {name}"));
    };
    if !refusals::require_understood(draft, address, facts) {
        return;
    }
    let (old, recorded) = of_kind(draft.scene.holdings, Holding::group).find(|(_, held)| held.name == *name).unzip();
    if old.is_none() {
        refusals::require_one_profile(draft, address, facts);
    }
    let mut associated = draft.scene.spec.associations.values().flat_map(|association| &association.instance_ids);
    if let Some(id) = associated.find(|id| facts.view.members.contains(id)) {
        let message = format!("its instance {id} is under `associations` too");
        draft.refuse(Kind::Conflict, address, message, "Remove it there. The group's entry covers all its instances.");
    }

    let token = &draft.token(old, &Target::auto_scaling_group(name));
    let written = Some(profile.arn.clone());
    let templates = facts
        .templates
        .iter()
        .filter(|it| !is_same_profile(it.in_use.profile.as_deref(), written.as_deref()))
        .collect();
    let again = draft.refilled_profiles.contains(&profile.arn);
    let members = MoveMembers { again, ..MoveMembers::all_to(name, written.clone()) };
    let reason = if recorded.is_some_and(|held| held.profile == profile.arn) { DRIFTED } else { SPEC_CHANGED };
    Move { address, token, facts, templates, written, members, profile: Some(profile), reason }.plan(draft);

    let first_version = |it: &TemplateFacts| {
        let known = recorded.and_then(|held| held.first_versions.get(&it.in_use.template_id));
        (it.in_use.template_id.clone(), known.copied().unwrap_or(it.in_use.number))
    };
    let held = HeldGroup {
        name: name.clone(),
        profile: profile.arn.clone(),
        first_profile: recorded.map_or(&facts.templates[0].in_use.profile, |held| &held.first_profile).clone(),
        first_versions: facts.templates.iter().map(first_version).collect(),
        attempted_profiles: BTreeSet::new(),
    };
    draft.hold(old, token, address, Lifecycle::default(), HeldResource::Group(held));
}

/// Takes a group that has left the spec off our profiles. If somebody has given it another since, it keeps that one.
pub fn put_back<'a>(draft: &mut Draft<'a>, old: &'a Holding, held: &HeldGroup) {
    let (address, name) = (&old.address, &held.name);
    is_closed(draft, name, address);
    let Some(facts) = draft.seen.groups.get(name).filter(|facts| !facts.templates.is_empty()) else { return };
    let is_ours = |profile: &str| {
        let target = Target::profile(profile);
        old.may_use(&target) || draft.scene.held(Holding::profile).any(|own| Target::profile(&own.entity.arn) == target)
    };
    let (mut templates, theirs): (Vec<_>, Vec<_>) =
        facts.templates.iter().partition(|it| it.in_use.profile.as_deref().is_some_and(is_ours));
    let ours = facts.members.values().flatten().map(String::as_str).filter(|profile| is_ours(profile));
    let only_from = Some(ours.chain([held.profile.as_str()]).map(Into::into).collect());

    let written = if templates.is_empty() { theirs[0].in_use.profile.clone() } else { held.first_profile.clone() };
    templates.retain(|it| !is_same_profile(it.in_use.profile.as_deref(), written.as_deref()));
    let view = written.as_deref().and_then(|profile| draft.seen.lasting_profile(profile));
    if let (Some(missing), None) = (&written, view) {
        return draft.warn(address, format!("{missing} no longer exists, so {name} stays on its present profile"));
    }
    let members = MoveMembers { only_from, ..MoveMembers::all_to(name, view.map(|view| view.arn.clone())) };
    let reason = "it left the spec, so its first profile is put back";
    if (Move { address, token: &old.token, facts, templates, written, members, profile: None, reason }).plan(draft) {
        draft.put_back.insert(&old.token);
        refusals::require_understood(draft, address, facts);
        if let Some(role) = view.and_then(|view| view.role.as_ref()) {
            draft.require_listed(GuardList::PassableRoles, role, address);
        }
    }
}

fn is_closed(draft: &mut Draft<'_>, name: &str, address: &Address) -> bool {
    let arn = group_arn(name, draft.scene.account);
    draft.refuse_if_closed(GuardList::ManagedGroups, &arn, &Target::auto_scaling_group(name), address)
}

impl Move<'_> {
    /// Adds the steps to switch the templates and to move the members. Returns whether there was anything to do.
    fn plan(&self, draft: &mut Draft<'_>) -> bool {
        let (address, name) = (self.address, &self.facts.view.name);
        let is_moved = |(id, profile): &(&String, &Option<String>)| {
            self.members.wanted_for(id, profile.as_ref()) != profile.as_ref()
        };
        let moved: BTreeMap<_, _> = self.facts.members.iter().filter(is_moved).collect();
        if self.templates.is_empty() && moved.is_empty() && !self.members.again {
            return false;
        }
        refusals::require_movable(draft, address, self.facts);
        let move_back = self.move_back(draft, &moved).map(Op::MoveMembers);

        let mut after = draft.wait_for_profile(self.profile, address);
        if !self.templates.is_empty() {
            // A rollback reaches this step after the templates are back, and so no launch escapes it.
            let note = Step::new(address, Change::Check, format!("note the profiles of the instances of {name}"))
                .undo(move_back.clone())
                .writes(self.token)
                .after(after)
                .because("a rollback puts them back, also on instances that are launched meanwhile");
            let noted = draft.add(note);
            after = self.templates.iter().map(|template| self.switch(draft, template, noted)).collect();
        }
        let profile =
            self.members.profile.as_deref().map_or("no profile".into(), |arn| format!("profile {}", name_in_arn(arn)));
        // Members come and go, so they must not be part of the digest that an approval names.
        let before: BTreeSet<_> = moved.into_values().filter(|_| self.templates.is_empty()).collect();
        let step = (self.step(format!("give the running instances of {name} {profile}")))
            .op(Op::MoveMembers(self.members.clone()))
            .undo(move_back)
            .after(after);
        let step = if before.is_empty() {
            step
        } else {
            step.shows(json!({"instanceProfile": before}), json!({"instanceProfile": [self.members.profile]}))
        };
        draft.add(step.because(self.reason));
        true
    }

    fn switch(&self, draft: &mut Draft<'_>, template: &TemplateFacts, after: StepId) -> StepId {
        let TemplateFacts { in_use, latest, .. } = template;
        let (address, group) = (self.address, &self.facts.view.name);
        refusals::require_no_neighbour(draft, address, self.facts, template);
        if latest.number > in_use.number && !versions::is_ours(latest) {
            let message = format!(
                "{group} launches from version {} of {}. Its copy becomes the latest version, in place of {}",
                in_use.number, in_use.template_name, latest.number
            );
            draft.warn(address, message);
        }
        let profile = Switch { from: in_use.profile.clone(), to: self.written.clone() };
        let op = |profile, version_without_profile| {
            Op::SwitchTemplate(SwitchTemplate {
                group: group.clone(),
                template: in_use.template_id.clone(),
                profile,
                version_without_profile,
            })
        };
        let source = match profile.to {
            Some(_) => None,
            None => refusals::require_version_without_profile(draft, address, self.facts, template),
        };
        let undo =
            self.restorable(draft, in_use.profile.as_deref()).map(|_| op(profile.reversed(), Some(in_use.number)));
        let step = (self
            .step(format!("launch the instances of {group} from a new version of {}", in_use.template_name)))
        .shows(json!({"instanceProfile": profile.from}), json!({"instanceProfile": profile.to}))
        .op(op(profile, source))
        .undo(undo)
        .after([after])
        .because(self.reason);
        draft.add(step)
    }

    /// Each member gets what it had, and one that was launched meanwhile what the template had.
    fn move_back(&self, draft: &mut Draft<'_>, moved: &BTreeMap<&String, &Option<String>>) -> Option<MoveMembers> {
        let profile = match self.templates.first() {
            Some(template) => self.restorable(draft, template.in_use.profile.as_deref())?,
            None => self.members.profile.clone(),
        };
        let mut exceptions = BTreeMap::new();
        for (id, had) in self.facts.members.iter().filter(|(_, had)| **had != profile) {
            let restored =
                if moved.contains_key(id) { self.restorable(draft, had.as_deref()) } else { Some(had.clone()) };
            exceptions.extend(restored.map(|restored| (id.clone(), restored)));
        }
        let only_from = Some(self.members.profile.iter().cloned().collect());
        Some(MoveMembers { only_from, exceptions, ..MoveMembers::all_to(&self.facts.view.name, profile) })
    }

    /// The profile's ARN, or no profile, if a rollback can put that back.
    fn restorable(&self, draft: &mut Draft<'_>, profile: Option<&str>) -> Option<Option<String>> {
        let Some(profile) = profile else { return Some(None) };
        let target = Target::profile(profile);
        let own = draft.scene.held(Holding::profile).find(|own| Target::profile(&own.entity.arn) == target);
        if let Some(view) = draft.seen.lasting_profile(profile) {
            if let Some(role) = &view.role {
                draft.require_restorable(role, self.address);
            }
            Some(Some(view.arn.clone()))
        } else if draft.may_be_too_new_to_see(&target) {
            Some(Some(own.map_or(profile, |own| &own.entity.arn).into()))
        } else {
            draft.warn(
                self.address,
                format!("its profile {profile} no longer exists, so a rollback cannot put it back"),
            );
            None
        }
    }

    fn step(&self, summary: String) -> Step {
        Step::new(self.address, Change::Update, summary).writes(self.token)
    }
}
