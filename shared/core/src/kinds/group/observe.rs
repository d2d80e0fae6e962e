use std::collections::BTreeMap;

use super::{
    usage::{self, is_listed},
    versions,
};
use crate::{
    env::Env,
    model::{
        AwsResult, CoreResult, GroupFacts, GroupView, HeldGroup, Holding, InstanceFilter, InstanceState, Observed,
        Question, SHORT_GRACE, Target, TemplateChoice, TemplateFacts, VersionChoice, of_kind,
    },
    toolkit::{Reader, Scene, outside_arns, reread},
};

pub fn questions(scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
    let (listed, held) = (|| scene.spec.auto_scaling_groups.values(), || scene.to_read(Holding::group));
    let names = listed().map(|group| &group.group_name).chain(held().map(|held| &held.name));
    let mut questions: Vec<_> = names.filter(|name| is_listed(scene, name)).cloned().map(Question::Group).collect();
    if !questions.is_empty() {
        questions.push(Question::AllGroups);
    }

    // A group's first profile, and any that it has now, may have to be put back.
    let of_templates = known.groups.values().flat_map(|facts| &facts.templates).map(|it| &it.in_use.profile);
    let of_members = known.groups.values().flat_map(|facts| facts.members.values());
    let earlier = of_templates.chain(of_members).chain(held().map(|held| &held.first_profile));
    let profiles =
        outside_arns(listed().map(|group| &group.instance_profile)).chain(earlier.filter_map(Option::as_deref));
    questions.extend(profiles.map(Question::profile));

    let may_remove_a_profile = of_kind(scene.holdings, Holding::profile).any(|(holding, _)| scene.may_remove(holding));
    if may_remove_a_profile && !scene.guardrails.managed_groups.is_empty() {
        questions.push(Question::ProfileMentions);
    }
    questions
}

pub async fn read(reader: &mut Reader<'_>, name: &str) -> CoreResult<()> {
    let (env, scene) = (reader.env, reader.scene);
    let (holding, held) = of_kind(scene.holdings, Holding::group).find(|(_, held)| held.name == name).unzip();
    let is_just_written = holding.and_then(|it| it.written_at).is_some_and(|at| scene.now < at.plus(SHORT_GRACE));
    let is_believable = |facts: Option<&Option<GroupFacts>>| match (facts, held) {
        (Some(Some(facts)), Some(held)) if is_just_written => shows(facts, &held.profile),
        _ => true,
    };
    let facts = reread(|| read_facts(env, name, held), is_believable).await.map(Option::flatten);
    if let Some(facts) = reader.unless_denied(Target::auto_scaling_group(name), facts)? {
        reader.answer.groups.insert(name.into(), facts);
    }
    Ok(())
}

fn shows(facts: &GroupFacts, profile: &str) -> bool {
    let mut profiles = facts.templates.iter().map(|it| &it.in_use.profile).chain(facts.members.values());
    profiles.all(|it| versions::is_same_profile(it.as_deref(), Some(profile)))
}

async fn read_facts(env: &Env, name: &str, held: Option<&HeldGroup>) -> AwsResult<Option<GroupFacts>> {
    let reader = env.auto_scaling_reader();
    let Some(view) = reader.group(name).await? else { return Ok(None) };
    let mut templates = Vec::new();
    for choice in &view.templates {
        templates.extend(read_template(env, choice, held).await?);
    }
    let (members, is_refreshing) = (read_members(env, &view).await?, reader.is_refreshing(name).await?);
    Ok(Some(GroupFacts { view, is_refreshing, templates, members }))
}

async fn read_template(
    env: &Env,
    choice: &TemplateChoice,
    held: Option<&HeldGroup>,
) -> AwsResult<Option<TemplateFacts>> {
    let read = |version| versions::read(env.auto_scaling_reader(), &choice.id, version);
    let Some(in_use) = read(choice.version).await? else { return Ok(None) };
    let latest = if choice.version == VersionChoice::Latest { None } else { read(VersionChoice::Latest).await? };
    let first = held.filter(|held| held.first_profile.is_none()).and_then(|held| held.first_versions.get(&choice.id));
    let without_profile = match first {
        Some(number) => read(VersionChoice::Number(*number)).await?.filter(|version| version.profile.is_none()),
        None => None,
    };
    Ok(Some(TemplateFacts { latest: latest.unwrap_or_else(|| in_use.clone()), in_use, without_profile }))
}

/// An instance that is still starting may not show its profile yet.
async fn read_members(env: &Env, group: &GroupView) -> AwsResult<BTreeMap<String, Option<String>>> {
    if group.members.is_empty() {
        return Ok(BTreeMap::new());
    }
    let mut views = env.ec2_reader().instances(InstanceFilter::Ids(&group.members)).await?;
    views.retain(|view| !view.state.is_ending() && (view.state != InstanceState::Pending || view.profile.is_some()));
    Ok(views.into_iter().map(|view| (view.id, view.profile)).collect())
}

pub async fn read_all(reader: &mut Reader<'_>) -> CoreResult<()> {
    reader.answer.all_groups = reader.env.auto_scaling_reader().all_groups().await?;
    Ok(())
}

pub async fn read_mentions(reader: &mut Reader<'_>) -> CoreResult<()> {
    let own: Vec<_> = reader.scene.held(Holding::profile).map(|held| held.entity.arn.clone()).collect();
    reader.answer.profile_mentions = usage::mentions(reader.env, &own).await?;
    Ok(())
}
