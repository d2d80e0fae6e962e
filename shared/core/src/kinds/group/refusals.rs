//! The groups that cannot be moved safely, each with its way out.

use settle_spec::Address;

use super::versions::{self, is_same_profile};
use crate::{
    model::{GroupFacts, Kind, MAX_GROUP_MEMBERS, TemplateFacts},
    toolkit::Draft,
};

const BY_ITS_OWNER: &str = "Take it out of `autoScalingGroups` and give it the new profile with its own tools. \
    `retire: 6h` under `options` keeps the old profile meanwhile.";

/// What keeps us from knowing which profile the group launches with. Returns whether there is nothing.
pub fn require_understood(draft: &mut Draft<'_>, address: &Address, facts: &GroupFacts) -> bool {
    let choices = &facts.view.templates;
    let (why, hint) = if choices.is_empty() {
        ("it uses a launch configuration, which cannot be changed", "Move the group to a launch template first.")
    } else if facts.templates.len() < choices.len() {
        ("its launch template, or that version of it, does not exist", "Point the group at a version that exists.")
    } else if choices.iter().any(|one| choices.iter().any(|other| one.id == other.id && one != other)) {
        ("it launches from two versions of one template", BY_ITS_OWNER)
    } else {
        return true;
    };
    refuse(draft, Kind::Invalid, address, facts, why, hint);
    false
}

/// For a group that is taken over: only one first profile is recorded, to be put back.
pub fn require_one_profile(draft: &mut Draft<'_>, address: &Address, facts: &GroupFacts) {
    let first = facts.templates[0].in_use.profile.as_deref();
    if !facts.templates.iter().all(|it| is_same_profile(it.in_use.profile.as_deref(), first)) {
        let hint = "Give all its templates one profile first.";
        refuse(draft, Kind::Invalid, address, facts, "its launch templates have different profiles", hint);
    }
}

/// For a group that the plan changes.
pub fn require_movable(draft: &mut Draft<'_>, address: &Address, facts: &GroupFacts) {
    let (kind, why, hint) = if let Some(operator) = &facts.view.operator {
        (Kind::Invalid, format!("{operator} manages it"), BY_ITS_OWNER)
    } else if facts.view.has_warm_pool {
        (
            Kind::Invalid,
            "it has a warm pool, whose stopped instances would return with the old profile".into(),
            BY_ITS_OWNER,
        )
    } else if facts.view.members.len() > MAX_GROUP_MEMBERS {
        (
            Kind::Invalid,
            format!("it has {} instances, and the limit is {MAX_GROUP_MEMBERS}", facts.view.members.len()),
            BY_ITS_OWNER,
        )
    } else if facts.is_refreshing {
        (Kind::Conflict, "an instance refresh is under way".into(), "Apply again once it has ended.")
    } else {
        return;
    };
    refuse(draft, kind, address, facts, &why, hint);
}

/// For a template that gets a new version.
pub fn require_no_neighbour(draft: &mut Draft<'_>, address: &Address, facts: &GroupFacts, template: &TemplateFacts) {
    let mut choices = facts.view.templates.iter().filter(|choice| choice.id == template.in_use.template_id);
    if let Some(neighbour) =
        choices.find_map(|choice| versions::neighbour(&draft.seen.all_groups, &facts.view.name, choice))
    {
        let (why, hint) = versions::explain_neighbour(neighbour, &template.in_use.template_name);
        refuse(draft, Kind::Conflict, address, facts, &why, &hint);
    }
}

/// The version that a template which is to lose its profile is copied from.
pub fn require_version_without_profile(
    draft: &mut Draft<'_>,
    address: &Address,
    facts: &GroupFacts,
    template: &TemplateFacts,
) -> Option<u64> {
    let source = template.without_profile.as_ref().filter(|it| it.fingerprint == template.in_use.fingerprint);
    if source.is_none() {
        let why = "it had no profile at first, and EC2 cannot copy its owner's later release without one";
        refuse(
            draft,
            Kind::Conflict,
            address,
            facts,
            why,
            "Release a version of its template without the profile first.",
        );
    }
    source.map(|source| source.number)
}

fn refuse(draft: &mut Draft<'_>, kind: Kind, address: &Address, facts: &GroupFacts, why: &str, hint: &str) {
    draft.refuse(kind, address, format!("the group {} cannot be moved: {why}", facts.view.name), hint);
}
