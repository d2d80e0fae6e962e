//! What the steps on roles, policies and profiles have in common. A tag says whose each one is.

use settle_spec::Tags;

use super::attempt::{Attempt, Halt, Pause, StepResult};
use crate::model::{
    AwsError, DEPLOYMENT_TAG, Fault, Kind, LONG_GRACE, NewEntity, Owned, SHORT_GRACE, TOKEN_TAG, TagEdit, Taggable,
    Target, WaitReason,
};

/// Handles "already exists", which is a success if our own earlier attempt made it. `existing` holds the tags that a
/// read shows.
pub fn accept_if_ours(
    attempt: &mut Attempt<'_>,
    entity: &NewEntity,
    existing: Option<&Tags>,
    error: &AwsError,
) -> StepResult {
    let taken = Kind::Conflict
        .fault(format!("the name {} is taken by a resource that this deployment does not own", entity.name))
        .hint("Choose another name, or take it over with `adopt: true`.");
    let pause = Pause::new(WaitReason::NameTaken).on(error);
    match existing {
        Some(tags) if tags.get(TOKEN_TAG) == entity.tags.get(TOKEN_TAG) => {
            attempt.entry.wrote = true;
            Ok(())
        }
        // Reads may still show an entity of this name that the deployment has just deleted.
        Some(tags) if tags.get(DEPLOYMENT_TAG) == entity.tags.get(DEPLOYMENT_TAG) => {
            pause.then_fail(LONG_GRACE, taken).halt()
        }
        Some(_) => Err(taken.caused_by(error).into()),
        None if attempt.has_tried() => pause.halt(),
        None => pause.then_fail(LONG_GRACE, taken).halt(),
    }
}

/// Whether the entity of that name is still the one that we made, and so may be deleted. `existing` holds the tags
/// and the id that a read shows.
pub fn is_ours(
    attempt: &mut Attempt<'_>,
    owned: &Owned,
    target: &Target,
    existing: Option<(&Tags, Option<&String>)>,
) -> Result<bool, Halt> {
    match existing {
        Some((tags, id)) if tags.get(TOKEN_TAG) == Some(&owned.token) || (id.is_some() && id == owned.id.as_ref()) => {
            Ok(true)
        }
        Some(_) if attempt.expects(target) && !attempt.has_tried() => {
            attempt.entry.memo.unseen = true;
            attempt.wait_then_continue(Pause::new(WaitReason::OtherUnderName), LONG_GRACE)?;
            Ok(false)
        }
        Some(_) => Ok(false),
        None => Ok(attempt.expects(target)),
    }
}

/// Handles `DeleteConflict`. `foreign` lists what others have put in the way. If there is nothing, IAM has not yet
/// seen our own removals.
pub fn still_in_use(arn: &str, foreign: &[String], error: &AwsError) -> Halt {
    let pause = Pause::new(WaitReason::EntityInUse).on(error);
    if foreign.is_empty() { pause.into() } else { pause.then_fail(SHORT_GRACE, in_use_fault(arn, foreign)).into() }
}

pub fn in_use_fault(arn: &str, foreign: &[String]) -> Fault {
    Kind::Conflict
        .fault(format!("{arn} was not deleted, because of {}", foreign.join(", ")))
        .hint("settle does not remove what others attached or still use. Remove that, then run this again.")
}

pub async fn retag(attempt: &mut Attempt<'_>, entity: &Taggable, edit: &TagEdit) -> StepResult {
    let iam = attempt.env.iam();
    // Removal comes first, since a role's tag keys ignore case.
    if !edit.remove.is_empty() {
        attempt.write(iam.untag(entity, &edit.remove)).await?;
    }
    if !edit.set.is_empty() {
        attempt.write(iam.tag(entity, &edit.set)).await?;
    }
    Ok(())
}
