use settle_spec::name_in_arn;

use crate::{
    classify::{Class, found},
    model::{Kind, LONG_GRACE, NewEntity, Owned, Target, WaitReason},
    store::RolePart,
    toolkit::{Attempt, Halt, Obstacle, Pause, RemovalCheck, StepResult, entity_steps},
};

pub async fn create(attempt: &mut Attempt<'_>, entity: &NewEntity) -> StepResult {
    let iam = attempt.env.iam();
    match attempt.write(iam.create_profile(entity)).await {
        Err(error) if error.is(Class::AlreadyExists) => {
            let existing = found(iam.get_profile(&entity.name).await)?;
            entity_steps::accept_if_ours(attempt, entity, existing.as_ref().map(|profile| &profile.tags), &error)
        }
        other => Ok(other?),
    }
}

pub async fn add_role(attempt: &mut Attempt<'_>, profile: &str, role: &str) -> StepResult {
    let iam = attempt.env.iam();
    let error = match attempt.write(iam.add_role_to_profile(name_in_arn(profile), name_in_arn(role))).await {
        Err(error) if error.is(Class::ProfileFull) => error,
        other => return Ok(other?),
    };
    let pause = Pause::new(WaitReason::ProfileFull).on(&error);
    let Some(held) = found(iam.get_profile(name_in_arn(profile)).await)?.and_then(|view| view.role) else {
        return pause.halt();
    };
    let pause = pause.lasting_until(RolePart::Profile(profile).may_be_stale_until(attempt.env, &held).await?);
    if held == role {
        return attempt.wait_then_continue(pause, 0);
    }
    let fault = Kind::Conflict.fault(format!("{profile} holds the role {held}, and a profile holds one role"));
    pause.then_fail(LONG_GRACE, fault.hint("Take that role out of the profile.")).halt()
}

pub async fn remove_role(attempt: &mut Attempt<'_>, profile: &str, role: &str) -> StepResult {
    let target = Target::profile(profile);
    if attempt.undoing.is_some() && attempt.plan.creates(&target) {
        // Another deployment may have begun to use the new profile.
        let check = RemovalCheck::start(attempt, std::slice::from_ref(&target)).await?;
        check.finish(attempt, profile, Vec::new()).await?;
    }
    if !attempt.entry.memo.unseen {
        RolePart::Profile(profile).record_removal(attempt.env, role).await?;
    }
    attempt.remove(&target, attempt.env.iam().remove_role_from_profile(name_in_arn(profile), name_in_arn(role))).await
}

pub async fn delete(attempt: &mut Attempt<'_>, profile: &Owned, our_role: &str) -> StepResult {
    let (iam, name, target) = (attempt.env.iam(), name_in_arn(&profile.arn), Target::profile(&profile.arn));
    let existing = found(iam.get_profile(name).await)?;
    if entity_steps::is_ours(attempt, profile, &target, existing.as_ref().map(|view| (&view.tags, None)))? {
        match attempt.remove(&target, iam.delete_profile(name)).await {
            Err(Halt::Aws(error)) if error.is(Class::StillInUse) => {
                let mut foreign = Vec::new();
                if let Some(role) = existing.and_then(|view| view.role).filter(|role| role != our_role) {
                    let until = RolePart::Profile(name).may_be_stale_until(attempt.env, &role).await?;
                    let obstacle = Obstacle::new(format!("the role {role} in it"), "Take that role out.".into());
                    foreign.push(obstacle.may_be_stale_until(until));
                }
                return Err(entity_steps::still_in_use(&profile.arn, &foreign, &error));
            }
            other => other?,
        }
    }
    entity_steps::record_deletion(attempt, profile).await
}
