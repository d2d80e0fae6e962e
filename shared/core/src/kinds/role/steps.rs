use settle_spec::{PolicyDocument, Seconds, name_in_arn};

use crate::kinds::usage;
use crate::toolkit::{Attempt, StepResult, diagnosis, entities};
use crate::{
    Class,
    classify::{classify, found},
    op::{Owned, RoleContents},
    ports::{NewEntity, RoleSettings},
    target::Target,
};

pub async fn create(at: &mut Attempt<'_>, entity: &NewEntity, settings: &RoleSettings) -> StepResult {
    let iam = at.env.iam();
    at.entry.memo.made = match at.write(iam.create_role(entity, settings)).await {
        Ok(id) => Some(id),
        Err(error) if classify(&error) == Class::AlreadyExists => {
            let existing = found(iam.get_role(&entity.name).await)?;
            entities::recognise(at, entity, existing.as_ref().map(|role| &role.tags), &error)?;
            existing.map(|role| role.id)
        }
        Err(error) => return Err(diagnosis::principals(at, &settings.trust, error).await?),
    };
    Ok(())
}

pub async fn set_trust(at: &mut Attempt<'_>, role: &str, trust: &PolicyDocument) -> StepResult {
    match at.write(at.env.iam().update_trust(name_in_arn(role), trust)).await {
        Ok(()) => Ok(()),
        Err(error) => Err(diagnosis::principals(at, trust, error).await?),
    }
}

pub async fn set_details(at: &mut Attempt<'_>, role: &str, description: &str, max_session: Seconds) -> StepResult {
    Ok(at.write(at.env.iam().update_role(name_in_arn(role), description, max_session)).await?)
}

pub async fn set_boundary(at: &mut Attempt<'_>, role: &str, boundary: &str) -> StepResult {
    Ok(at.write(at.env.iam().put_boundary(name_in_arn(role), boundary)).await?)
}

pub async fn put_inline(at: &mut Attempt<'_>, role: &str, name: &str, document: &PolicyDocument) -> StepResult {
    Ok(at.write(at.env.iam().put_inline_policy(name_in_arn(role), name, document)).await?)
}

pub async fn delete_inline(at: &mut Attempt<'_>, role: &str, name: &str) -> StepResult {
    at.remove(&Target::role(role), at.env.iam().delete_inline_policy(name_in_arn(role), name)).await
}

pub async fn delete(at: &mut Attempt<'_>, role: &Owned, ours: &RoleContents) -> StepResult {
    let (iam, name, target) = (at.env.iam(), name_in_arn(&role.arn), Target::role(&role.arn));
    let existing = found(iam.get_role(name).await)?;
    if !entities::is_ours(at, role, &target, existing.as_ref().map(|view| (&view.tags, Some(&view.id))))? {
        return Ok(());
    }
    match at.remove(&target, iam.delete_role(name)).await {
        Err(crate::toolkit::Halt::Aws(error)) if classify(&error) == Class::StillInUse => {
            Err(entities::blocked(&role.arn, &usage::foreign_contents(at, name, ours).await?, &error))
        }
        other => other,
    }
}
