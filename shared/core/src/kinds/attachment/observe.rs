use settle_spec::Principal;

use crate::{
    classify::found,
    model::{Attached, CoreResult, Holding, Question, Target},
    toolkit::{Reader, Scene, attachment_claims, policy_questions, reread},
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
    if let Some(view) = found(reader.env.iam_reader().get_principal(principal).await)?
        && !reader.was_just_deleted(&Target::principal(principal), None).await?
    {
        reader.answer.principals.insert(Target::principal(principal), view);
    }
    Ok(())
}

pub async fn read_attached(reader: &mut Reader<'_>, principal: &Principal) -> CoreResult<()> {
    let (env, now) = (reader.env, reader.scene.now);
    let mut claims = attachment_claims::all_on(env, principal).await?;
    let agrees_with_claims = |policies: Option<&Vec<String>>| {
        claims.iter().all(|claim| {
            let is_shown = policies.into_iter().flatten().any(|policy| policy.eq_ignore_ascii_case(&claim.policy));
            if is_shown { !claim.is_known_detached(now) } else { claim.claimants.is_empty() }
        })
    };
    let policies =
        reread(|| env.iam_reader().attached_policies(principal), agrees_with_claims).await?.unwrap_or_default();
    // The first release recorded a policy as the spec spelled it.
    for claim in &mut claims {
        if let Some(policy) = policies.iter().find(|policy| policy.eq_ignore_ascii_case(&claim.policy)) {
            claim.policy.clone_from(policy);
        }
    }
    let attached = Attached { policies, claims };
    reader.answer.attached.insert(Target::principal(principal), attached);
    Ok(())
}
