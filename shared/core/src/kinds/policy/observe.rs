use settle_spec::name_in_arn;

use crate::{
    classify::found,
    model::{CoreResult, EntityType, Error, Holding, Observed, Question, Target},
    toolkit::{
        Reader, Scene,
        identity::{fixed_name, owner_questions},
        reread, reread_until_shown,
    },
};

/// A generated name that is not held yet needs no read, since it has never been used.
pub fn questions(scene: &Scene<'_>, known: &Observed) -> Vec<Question> {
    let held = scene.to_read(Holding::policy).map(|held| &held.entity.arn);
    let mut questions: Vec<_> = held.chain(&known.policy_arns).cloned().map(Question::PolicyWithDocument).collect();
    // IAM cannot look a policy up by its name alone, so a new fixed name needs the list of all policies.
    if fixed_names(scene).any(|name| scene.held(Holding::policy).all(|held| held.entity.name() != name)) {
        questions.push(Question::PolicyNames);
    }
    let entities = scene.spec.policies.values().map(|policy| &policy.entity);
    questions.extend(owner_questions(scene, known, EntityType::Policy, entities));
    questions
}

fn fixed_names<'a>(scene: &Scene<'a>) -> impl Iterator<Item = &'a str> {
    scene.spec.policies.values().filter_map(|policy| fixed_name(&policy.entity))
}

pub async fn read_names(reader: &mut Reader<'_>) -> CoreResult<()> {
    let mut arns = reader.env.iam_reader().customer_policies().await?;
    arns.retain(|arn| fixed_names(reader.scene).any(|name| name.eq_ignore_ascii_case(name_in_arn(arn))));
    reader.answer.policy_arns = arns;
    Ok(())
}

pub async fn read(reader: &mut Reader<'_>, arn: &str) -> CoreResult<()> {
    if let Some(view) = found(reader.env.iam_reader().get_policy(arn).await)?
        && !reader.was_just_deleted(&Target::policy(arn), Some(&view.tags)).await?
    {
        reader.answer.policies.insert(arn.into(), view);
    }
    Ok(())
}

pub async fn read_with_document(reader: &mut Reader<'_>, arn: &str) -> CoreResult<()> {
    let (iam, recent) = (reader.env.iam_reader(), reader.recent(&Target::policy(arn), Holding::policy));
    let view = reread_until_shown(
        || iam.get_policy(arn),
        &recent,
        |view, held| view.default_version == held.version && held.entity.is_tagged_in(&view.tags),
    );
    let Some(view) = view.await? else { return Ok(()) };
    if reader.was_just_deleted(&Target::policy(arn), Some(&view.tags)).await? {
        return Ok(());
    }
    let document = reread(|| iam.get_policy_version(arn, &view.default_version), |document| document.is_some()).await?;
    let Some(document) = document.or_else(|| recent.first().map(|held| held.document.clone())) else {
        return Err(Error::PolicyChanging { policy: arn.into() });
    };
    reader.answer.documents.insert(arn.into(), document);
    reader.answer.policies.insert(arn.into(), view);
    Ok(())
}
