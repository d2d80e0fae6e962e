//! Which groups and launch templates name a profile. They break at their next launch if it is deleted.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use settle_spec::{GuardList, group_arn};

use super::versions;
use crate::{
    env::Env,
    model::{
        AwsResult, Holding, Op, ProfileMention, ReleasedUser, Target, TemplateChoice, TemplateVersion, VersionChoice,
    },
    toolkit::{Draft, Obstacle, Scene, past_one_throttle},
};

const CONCURRENT_READS: usize = 8;

pub fn keeps_using(draft: &mut Draft<'_>, holding: &Holding) -> bool {
    let Some(name) = holding.profile().map(|profile| profile.entity.name()) else { return false };
    let mut is_used = false;
    for mention in staying_on(draft, holding) {
        is_used |= !mention.is_outdated;
        let message = match mention.is_outdated {
            true => format!("once {name} is deleted, {} can no longer launch", describe(mention)),
            false => format!("the profile {name} cannot be deleted while {} names it", describe(mention)),
        };
        draft.warn(&holding.address, message);
    }
    is_used
}

/// A released group that cannot be read counts as being on the profile.
pub fn was_released_on(draft: &mut Draft<'_>, holding: &Holding) -> bool {
    let may_use_it = |name: &&String| {
        let is_held_again = draft.scene.held(Holding::group).any(|held| held.name == **name);
        let names_it = || staying_on(draft, holding).iter().any(|mention| mention.group.as_ref() == Some(name));
        !is_held_again && (!is_listed(draft.scene, name) || names_it())
    };
    let mut released = holding.released_users.iter().filter_map(|user| match user {
        ReleasedUser::Group(name) => Some(name),
        ReleasedUser::Service(_) => None,
    });
    let Some(group) = released.find(may_use_it) else { return false };
    let profile = holding.describe();
    draft.warn(&holding.address, format!("{profile} is left in place, because the released group {group} may use it"));
    true
}

/// The mentions of the profile that this plan does not end.
fn staying_on<'a>(draft: &Draft<'a>, profile: &Holding) -> Vec<&'a ProfileMention> {
    let stays = |mention: &&ProfileMention| {
        let is_switched = draft.plan.ops().any(|(_, op)| {
            matches!(op, Op::SwitchTemplate(switch) if switch.template == mention.version.template_id
                && mention.group.as_ref().map_or(!mention.is_outdated, |group| *group == switch.group))
        });
        // The read of a group that we manage is the more careful one.
        let managed = mention.group.as_ref().and_then(|group| draft.seen.groups.get(group));
        let is_stale = managed.is_some_and(|facts| facts.templates.iter().all(|it| it.in_use != mention.version));
        names(&mention.version, &[profile.target()]) && !is_switched && !is_stale
    };
    draft.seen.profile_mentions.iter().filter(stays).collect()
}

pub async fn users_of(env: &Env, profiles: &[String]) -> AwsResult<Vec<Obstacle>> {
    if env.guardrails().managed_groups.is_empty() {
        return Ok(Vec::new());
    }
    let obstacle = |mention: &ProfileMention| {
        let way_out = match &mention.group {
            Some(group) => format!("Give the group {group} another profile."),
            None => format!(
                "Release a version of {} with another profile, or delete the template.",
                mention.version.template_name
            ),
        };
        Obstacle::new(describe(mention), way_out)
    };
    Ok(mentions(env, profiles).await?.iter().filter(|mention| !mention.is_outdated).map(obstacle).collect())
}

/// The versions that name one of the profiles, among those that a group launches from or that are a template's latest
/// or default one. A version of ours that no group uses is left out, since nobody else has chosen it.
pub async fn mentions(env: &Env, profiles: &[String]) -> AwsResult<Vec<ProfileMention>> {
    let reader = env.auto_scaling_reader();
    let groups = reader.all_groups().await?;
    let mut versions = BTreeMap::new();
    for alias in [VersionChoice::Latest, VersionChoice::Default] {
        for version in reader.template_versions(None, alias).await? {
            let choice = |version_choice| TemplateChoice { id: version.template_id.clone(), version: version_choice };
            versions.insert(choice(VersionChoice::Number(version.number)), version.clone());
            versions.insert(choice(alias), version.clone());
        }
    }
    let chosen: BTreeSet<_> = groups.iter().flat_map(|group| &group.templates).collect();
    let unread: Vec<_> = chosen.iter().copied().filter(|choice| !versions.contains_key(*choice)).collect();
    for part in unread.chunks(CONCURRENT_READS) {
        let reads: Vec<_> = part.iter().map(|choice| read_choice(env, choice)).collect();
        versions.extend(try_join_all(reads).await?.into_iter().flatten());
    }
    let profiles: Vec<_> = profiles.iter().map(|arn| Target::profile(arn)).collect();
    versions.retain(|_, version| names(version, &profiles));

    let mut mentions = Vec::new();
    for group in &groups {
        for version in group.templates.iter().filter_map(|choice| versions.get(choice)) {
            mentions.push(ProfileMention {
                version: version.clone(),
                group: Some(group.name.clone()),
                is_outdated: false,
            });
        }
    }
    // `$Latest` sorts first, so a version that is both counts as the latest.
    for (choice, version) in versions.iter().filter(|(choice, _)| !matches!(choice.version, VersionChoice::Number(_))) {
        if !versions::is_ours(version) && mentions.iter().all(|mention| mention.version != *version) {
            let is_outdated = choice.version == VersionChoice::Default && chosen.iter().any(|it| it.id == choice.id);
            mentions.push(ProfileMention { version: version.clone(), group: None, is_outdated });
        }
    }
    Ok(mentions)
}

async fn read_choice(env: &Env, choice: &TemplateChoice) -> AwsResult<Option<(TemplateChoice, TemplateVersion)>> {
    let version = past_one_throttle(|| versions::read(env.auto_scaling_reader(), &choice.id, choice.version)).await?;
    Ok(version.map(|version| (choice.clone(), version)))
}

fn names(version: &TemplateVersion, profiles: &[Target]) -> bool {
    version.profile.as_deref().is_some_and(|profile| profiles.contains(&Target::profile(profile)))
}

fn describe(ProfileMention { version, group, .. }: &ProfileMention) -> String {
    let version = format!("version {} of the launch template {}", version.number, version.template_name);
    group.as_ref().map_or(version.clone(), |group| format!("the Auto Scaling group {group} ({version})"))
}

pub fn is_listed(scene: &Scene<'_>, name: &str) -> bool {
    scene.guardrails.lists(GuardList::ManagedGroups, &group_arn(name, scene.account))
}
