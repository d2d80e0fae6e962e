use settle_spec::name_in_arn;

use crate::{
    classify::{Class, found},
    model::{Kind, LONG_GRACE, NewEntity, Owned, Target, WaitReason},
    toolkit::{Attempt, Halt, Pause, StepResult, entity_steps},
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
    match found(iam.get_profile(name_in_arn(profile)).await)?.and_then(|view| view.role) {
        Some(held) if held == role => Ok(()),
        Some(other) => {
            let fault = Kind::Conflict.fault(format!("{profile} holds the role {other}, and a profile holds one role"));
            pause.then_fail(LONG_GRACE, fault.hint("Take that role out of the profile.")).halt()
        }
        None => pause.halt(),
    }
}

pub async fn remove_role(attempt: &mut Attempt<'_>, profile: &str, role: &str) -> StepResult {
    let call = attempt.env.iam().remove_role_from_profile(name_in_arn(profile), name_in_arn(role));
    attempt.remove(&Target::profile(profile), call).await
}

pub async fn delete(attempt: &mut Attempt<'_>, profile: &Owned, our_role: &str) -> StepResult {
    let (iam, name, target) = (attempt.env.iam(), name_in_arn(&profile.arn), Target::profile(&profile.arn));
    let existing = found(iam.get_profile(name).await)?;
    if !entity_steps::is_ours(attempt, profile, &target, existing.as_ref().map(|view| (&view.tags, None)))? {
        return Ok(());
    }
    match attempt.remove(&target, iam.delete_profile(name)).await {
        Err(Halt::Aws(error)) if error.is(Class::StillInUse) => {
            let foreign_role = existing.and_then(|view| view.role).filter(|role| role != our_role);
            let foreign = foreign_role.map(|role| format!("the role {role} in it"));
            Err(entity_steps::still_in_use(&profile.arn, foreign.as_slice(), &error))
        }
        other => other,
    }
}
