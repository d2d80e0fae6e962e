use settle_spec::{PolicyDocument, Principal};

use super::trust;
use crate::{
    classify::found,
    model::{CoreResult, EntityType, Holding, Observed, Question, Target},
    toolkit::{
        Goal, Reader, Scene,
        identity::{fixed_name, owner_questions},
        policy_questions, reread_until_shown,
    },
};

/// A generated name that is not held yet needs no read, since it has never been used.
pub fn questions(scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
    let roles = &scene.spec.roles;
    let mut questions = policy_questions(scene, roles.values().flat_map(|role| &role.policies));
    if !roles.is_empty() {
        questions.push(Question::Quotas);
    }
    let fixed_names = || roles.values().filter_map(|role| fixed_name(&role.entity));
    questions.extend(fixed_names().map(Question::role));
    let held = scene.to_read(Holding::role).map(|held| held.entity.name());
    for name in held.chain(fixed_names().filter(|name| known.role(name).is_some())) {
        let attached = Question::Attached(Principal::role(name));
        questions.extend([Question::role(name), Question::InlinePolicies(name.into()), attached]);
    }
    for (role, names) in &known.inline_policy_names {
        questions.extend(names.iter().map(|name| Question::InlinePolicy { role: role.clone(), name: name.clone() }));
    }
    questions.extend(owner_questions(scene, known, EntityType::Role, roles.values().map(|role| &role.entity)));
    questions.extend(trust::questions(scene));
    if scene.goal == Goal::RetireDue {
        questions.extend(scene.to_read(Holding::role).map(|held| Question::RoleLastUsed(held.entity.name().into())));
    }
    questions
}

pub async fn read(reader: &mut Reader<'_>, name: &str) -> CoreResult<()> {
    let target = Target::role(name);
    let recent = reader.recent(&target, Holding::role);
    let view = reread_until_shown(
        || reader.env.iam_reader().get_role(name),
        &recent,
        |view, held| view.settings.same_as(&held.settings) && held.entity.is_tagged_in(&view.tags),
    );
    if let Some(view) = view.await?
        && !reader.was_just_deleted(&target, Some(&view.tags)).await?
    {
        reader.answer.roles.insert(target, view);
    }
    Ok(())
}

pub async fn read_inline_policy_names(reader: &mut Reader<'_>, role: &str) -> CoreResult<()> {
    let (iam, target) = (reader.env.iam_reader(), Target::role(role));
    let recent = reader.recent(&target, Holding::role).first().map(|held| &held.inline_policies);
    let names = reread_until_shown(
        || iam.inline_policy_names(role),
        recent.as_slice(),
        |names, held| names.len() == held.len() && names.iter().all(|name| held.contains_key(name)),
    );
    reader.answer.inline_policy_names.insert(role.into(), names.await?.unwrap_or_default());
    Ok(())
}

pub async fn read_inline_policy(reader: &mut Reader<'_>, role: &str, name: &str) -> CoreResult<()> {
    let (iam, target) = (reader.env.iam_reader(), Target::role(role));
    let written = reader.recent(&target, Holding::role).first().and_then(|held| held.inline_policies.get(name));
    let read = || iam.get_inline_policy(role, name);
    if let Some(document) = reread_until_shown(read, written.as_slice(), PolicyDocument::same_meaning).await? {
        reader.answer.inline_policies.entry(target).or_default().insert(name.into(), document);
    }
    Ok(())
}

pub async fn read_last_use(reader: &mut Reader<'_>, name: &str) -> CoreResult<()> {
    let last_used = found(reader.env.iam_reader().role_last_used(name).await)?.flatten();
    reader.answer.roles_last_used.extend(last_used.map(|at| (Target::role(name), at)));
    Ok(())
}
