use settle_spec::{PolicyDocument, Principal, Seconds, name_in_arn};

use crate::{
    classify::{Class, found},
    env::Env,
    kinds::attachment::claims,
    model::{CoreResult, HeldRole, NewEntity, Owned, RoleContents, RoleSettings, Target, owner_claimant},
    toolkit::{Attempt, Halt, StepResult, diagnose_principals, entity_steps},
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
    attempt.remove(&Target::role(role), attempt.env.iam().delete_inline_policy(name_in_arn(role), name)).await
}

pub async fn delete(attempt: &mut Attempt<'_>, role: &Owned, ours: &RoleContents) -> StepResult {
    let (iam, name, target) = (attempt.env.iam(), name_in_arn(&role.arn), Target::role(&role.arn));
    let existing = found(iam.get_role(name).await)?;
    if !entity_steps::is_ours(attempt, role, &target, existing.as_ref().map(|view| (&view.tags, Some(&view.id))))? {
        return Ok(());
    }
    match attempt.remove(&target, iam.delete_role(name)).await {
        Err(Halt::Aws(error)) if error.is(Class::StillInUse) => {
            Err(entity_steps::still_in_use(&role.arn, &foreign_contents(attempt, name, ours).await?, &error))
        }
        other => other,
    }
}

/// Describes what is in or on the role that we did not put there.
pub async fn foreign_contents(attempt: &Attempt<'_>, role: &str, ours: &RoleContents) -> CoreResult<Vec<String>> {
    let (env, iam, principal) = (attempt.env, attempt.env.iam_reader(), Principal::role(role));
    let our_claimants = [attempt.run.deployment.clone(), owner_claimant(&attempt.run.deployment)];
    let mut foreign = Vec::new();
    for policy in found(iam.attached_policies(&principal).await)?.unwrap_or_default() {
        let claim = claims::load(env, &principal, &policy).await?;
        let is_ours = ours.policies.contains(&policy) || claim.was_just_detached(env.now());
        if !is_ours || claim.claimants.iter().any(|claimant| !our_claimants.contains(claimant)) {
            foreign.push(format!("the attached policy {policy}"));
        }
    }
    let mut inline = found(iam.inline_policy_names(role).await)?.unwrap_or_default();
    inline.retain(|name| !ours.inline_policies.contains(name));
    foreign.extend(inline.iter().map(|name| format!("the inline policy {name}")));
    let mut profiles = found(iam.profiles_of_role(role).await)?.unwrap_or_default();
    profiles.retain(|arn| !ours.profiles.contains(arn));
    foreign.extend(profiles.iter().map(|arn| format!("the instance profile {arn}")));
    Ok(foreign)
}

pub async fn abandon_policies(env: &Env, deployment: &str, role: &HeldRole) -> CoreResult<()> {
    for policy in &role.policies {
        claims::abandon(env, &Principal::role(role.entity.name()), policy, &owner_claimant(deployment)).await?;
    }
    Ok(())
}
