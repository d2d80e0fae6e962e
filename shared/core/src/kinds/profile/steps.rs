use settle_spec::name_in_arn;

use crate::toolkit::{Attempt, Halt, Pause, StepResult, entities};
use crate::{
    Class, Kind,
    classify::{classify, found},
    limits::LONG_GRACE,
    op::Owned,
    ports::NewEntity,
    target::Target,
};

pub async fn create(at: &mut Attempt<'_>, entity: &NewEntity) -> StepResult {
    let iam = at.env.iam();
    match at.write(iam.create_profile(entity)).await {
        Err(error) if classify(&error) == Class::AlreadyExists => {
            let existing = found(iam.get_profile(&entity.name).await)?;
            entities::recognise(at, entity, existing.as_ref().map(|profile| &profile.tags), &error)
        }
        other => Ok(other?),
    }
}

pub async fn add_role(at: &mut Attempt<'_>, profile: &str, role: &str) -> StepResult {
    let iam = at.env.iam();
    let error = match at.write(iam.add_role_to_profile(name_in_arn(profile), name_in_arn(role))).await {
        Err(error) if classify(&error) == Class::ProfileFull => error,
        other => return Ok(other?),
    };
    let pause = Pause::propagation("IAM says that the profile is full, and does not show yet with what").on(&error);
    match found(iam.get_profile(name_in_arn(profile)).await)?.and_then(|view| view.role) {
        Some(held) if held == role => Ok(()),
        Some(other) => {
            let fault = Kind::Conflict.fault(format!("{profile} holds the role {other}, and a profile holds one role"));
            pause.then_fail(LONG_GRACE, fault.hint("Take that role out of the profile.")).halt()
        }
        None => pause.halt(),
    }
}

pub async fn remove_role(at: &mut Attempt<'_>, profile: &str, role: &str) -> StepResult {
    let call = at.env.iam().remove_role_from_profile(name_in_arn(profile), name_in_arn(role));
    at.remove(&Target::profile(profile), call).await
}

pub async fn delete(at: &mut Attempt<'_>, profile: &Owned, our_role: &str) -> StepResult {
    let (iam, name, target) = (at.env.iam(), name_in_arn(&profile.arn), Target::profile(&profile.arn));
    let existing = found(iam.get_profile(name).await)?;
    if !entities::is_ours(at, profile, &target, existing.as_ref().map(|view| (&view.tags, None)))? {
        return Ok(());
    }
    match at.remove(&target, iam.delete_profile(name)).await {
        Err(Halt::Aws(error)) if classify(&error) == Class::StillInUse => {
            let foreign = existing.and_then(|view| view.role).filter(|role| role != our_role);
            Err(entities::blocked(
                &profile.arn,
                foreign.map(|role| format!("the role {role} in it")).as_slice(),
                &error,
            ))
        }
        other => other,
    }
}
