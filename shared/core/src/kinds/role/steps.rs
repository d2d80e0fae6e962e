use settle_spec::{PolicyDocument, Principal, Seconds, name_in_arn};

use crate::{
    classify::{Class, found},
    env::Env,
    model::{CoreResult, HeldRole, NewEntity, Owned, RoleContents, RoleSettings, Target, owner_claimant},
    store::RolePart,
    toolkit::{Attempt, Halt, Obstacle, StepResult, attachment_claims, diagnose_principals, entity_steps},
};

pub async fn create(attempt: &mut Attempt<'_>, entity: &NewEntity, settings: &RoleSettings) -> StepResult {
    let iam = attempt.env.iam();
    attempt.entry.memo.made = match attempt.write(iam.create_role(entity, settings)).await {
        Ok(id) => Some(id),
        Err(error) if error.is(Class::AlreadyExists) => {
            let existing = found(iam.get_role(&entity.name).await)?;
            entity_steps::accept_if_ours(attempt, entity, existing.as_ref().map(|role| &role.tags), &error)?;
            existing.map(|role| role.id)
        }
        Err(error) => return Err(diagnose_principals(attempt, &settings.trust, error).await?),
    };
    Ok(())
}

pub async fn set_trust(attempt: &mut Attempt<'_>, role: &str, trust: &PolicyDocument) -> StepResult {
    match attempt.write(attempt.env.iam().update_trust(name_in_arn(role), trust)).await {
        Ok(()) => Ok(()),
        Err(error) => Err(diagnose_principals(attempt, trust, error).await?),
    }
}

pub async fn set_details(attempt: &mut Attempt<'_>, role: &str, description: &str, max_session: Seconds) -> StepResult {
    Ok(attempt.write(attempt.env.iam().update_role(name_in_arn(role), description, max_session)).await?)
}

pub async fn set_boundary(attempt: &mut Attempt<'_>, role: &str, boundary: &str) -> StepResult {
    Ok(attempt.write(attempt.env.iam().put_boundary(name_in_arn(role), boundary)).await?)
}

pub async fn put_inline(attempt: &mut Attempt<'_>, role: &str, name: &str, document: &PolicyDocument) -> StepResult {
    Ok(attempt.write(attempt.env.iam().put_inline_policy(name_in_arn(role), name, document)).await?)
}

pub async fn delete_inline(attempt: &mut Attempt<'_>, role: &str, name: &str) -> StepResult {
    if !attempt.entry.memo.unseen {
        RolePart::InlinePolicy(name).record_removal(attempt.env, role).await?;
    }
    attempt.remove(&Target::role(role), attempt.env.iam().delete_inline_policy(name_in_arn(role), name)).await
}

pub async fn delete(attempt: &mut Attempt<'_>, role: &Owned, ours: &RoleContents) -> StepResult {
    let (iam, name, target) = (attempt.env.iam(), name_in_arn(&role.arn), Target::role(&role.arn));
    let existing = found(iam.get_role(name).await)?;
    if entity_steps::is_ours(attempt, role, &target, existing.as_ref().map(|view| (&view.tags, Some(&view.id))))? {
        match attempt.remove(&target, iam.delete_role(name)).await {
            Err(Halt::Aws(error)) if error.is(Class::StillInUse) => {
                return Err(entity_steps::still_in_use(
                    &role.arn,
                    &foreign_contents(attempt, name, ours).await?,
                    &error,
                ));
            }
            other => other?,
        }
    }
    entity_steps::record_deletion(attempt, role).await
}

/// What is in or on the role that we did not put there.
pub async fn foreign_contents(attempt: &Attempt<'_>, role: &str, ours: &RoleContents) -> CoreResult<Vec<Obstacle>> {
    let (env, iam, principal) = (attempt.env, attempt.env.iam_reader(), Principal::role(role));
    let our_claimants = [attempt.run.deployment.clone(), owner_claimant(&attempt.run.deployment)];
    let is_among = |ours: &[String], name: &str| ours.iter().any(|own| own.eq_ignore_ascii_case(name));
    let mut foreign = Vec::new();
    for policy in found(iam.attached_policies(&principal).await)?.unwrap_or_default() {
        let claim = attachment_claims::load(env, &principal, &policy).await?;
        let is_ours = is_among(&ours.policies, &policy) || claim.was_just_detached(env.now());
        if !is_ours || claim.claimants.iter().any(|claimant| !our_claimants.contains(claimant)) {
            foreign
                .push(Obstacle::new(format!("the attached policy {policy}"), format!("Detach {policy} from {role}.")));
        }
    }
    for name in found(iam.inline_policy_names(role).await)?.unwrap_or_default() {
        if !is_among(&ours.inline_policies, &name) {
            let obstacle =
                Obstacle::new(format!("the inline policy {name}"), format!("Delete the inline policy {name}."));
            foreign
                .push(obstacle.may_be_stale_until(RolePart::InlinePolicy(&name).may_be_stale_until(env, role).await?));
        }
    }
    for arn in found(iam.profiles_of_role(role).await)?.unwrap_or_default() {
        if !ours.profiles.contains(&arn) {
            let obstacle = Obstacle::new(format!("the instance profile {arn}"), format!("Take {role} out of {arn}."));
            foreign.push(obstacle.may_be_stale_until(RolePart::Profile(&arn).may_be_stale_until(env, role).await?));
        }
    }
    Ok(foreign)
}

pub async fn abandon_policies(env: &Env, deployment: &str, role: &HeldRole) -> CoreResult<()> {
    for policy in &role.policies {
        attachment_claims::abandon(env, &Principal::role(role.entity.name()), policy, &owner_claimant(deployment))
            .await?;
    }
    Ok(())
}
