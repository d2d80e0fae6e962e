use settle_spec::Principal;

use super::claims;
use crate::{
    classify::found,
    model::{Attached, CoreResult, Holding, Question, Target},
    toolkit::{Reader, Scene, policy_questions, reread},
};

pub fn questions(scene: &Scene<'_>) -> Vec<Question> {
    let attachments = &scene.spec.attachments;
    let mut questions = policy_questions(scene, attachments.values().flat_map(|attachment| &attachment.policies));
    if !attachments.is_empty() {
        questions.push(Question::Quotas);
    }
    let held = scene.to_read(Holding::attachment).map(|held| &held.principal);
    for principal in held.chain(attachments.values().map(|attachment| &attachment.target)) {
        questions.extend([Question::Principal(principal.clone()), Question::Attached(principal.clone())]);
    }
    questions
}

pub async fn read_quotas(reader: &mut Reader<'_>) -> CoreResult<()> {
    reader.answer.quotas = reader.env.iam_reader().quotas().await?;
    Ok(())
}

pub async fn read_principal(reader: &mut Reader<'_>, principal: &Principal) -> CoreResult<()> {
    if let Some(view) = found(reader.env.iam_reader().get_principal(principal).await)? {
        reader.answer.principals.insert(Target::principal(principal), view);
    }
    Ok(())
}

pub async fn read_attached(reader: &mut Reader<'_>, principal: &Principal) -> CoreResult<()> {
    let (env, now) = (reader.env, reader.scene.now);
    let claims = claims::all_on(env, principal).await?;
    let agrees_with_claims = |policies: Option<&Vec<String>>| {
        claims.iter().all(|claim| {
            let is_shown = policies.is_some_and(|policies| policies.contains(&claim.policy));
            if is_shown { !claim.is_known_detached(now) } else { claim.claimants.is_empty() }
        })
    };
    let policies = reread(|| env.iam_reader().attached_policies(principal), agrees_with_claims).await?;
    let attached = Attached { policies: policies.unwrap_or_default(), claims };
    reader.answer.attached.insert(Target::principal(principal), attached);
    Ok(())
}
