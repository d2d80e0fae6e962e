//! What the steps on roles, policies and profiles have in common. A tag says whose each one is.

use settle_spec::Tags;

use super::{
    attempt::{Attempt, Halt, Pause, StepResult},
    obstacle::{Obstacle, blocked_by},
};
use crate::{
    model::{
        AwsError, DEPLOYMENT_TAG, Kind, LONG_GRACE, NewEntity, Owned, READ_LAG, RECENT, TOKEN_TAG, TagEdit, Taggable,
        Target, WaitReason,
    },
    store::RemovalMark,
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
        Some(tags) if tags.get(DEPLOYMENT_TAG) == entity.tags.get(DEPLOYMENT_TAG) || attempt.has_tried() => {
            pause.then_fail(READ_LAG, taken).halt()
        }
        Some(_) => Err(taken.caused_by(error).into()),
        None if attempt.has_tried() => pause.halt(),
        None => pause.then_fail(READ_LAG, taken).halt(),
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
        Some((tags, _)) if attempt.expects(target) => {
            // One with this deployment's tag can only be an earlier one of ours, so the read is stale.
            let is_earlier = tags.get(DEPLOYMENT_TAG) == Some(&attempt.run.deployment);
            attempt.entry.memo.unseen = true;
            let pause = Pause::new(WaitReason::OtherUnderName).lasting_until(attempt.may_be_stale_until(target));
            attempt.wait_then_continue(pause, if is_earlier { RECENT } else { LONG_GRACE })?;
            Ok(false)
        }
        None if attempt.expects(target) => Ok(true),
        // An unanswered create may have worked, and only a read that is not stale can tell.
        _ if attempt.undoing.is_some() => {
            let pause = Pause::new(WaitReason::RemovalUnseen).lasting_until(attempt.may_be_stale_until(target));
            attempt.wait_then_continue(pause, 0).map(|()| false)
        }
        _ => Ok(false),
    }
}

/// Handles `DeleteConflict`. `foreign` lists what others have put in the way. If there is nothing, IAM has not yet
/// seen our own removals.
pub fn still_in_use(arn: &str, foreign: &[Obstacle], error: &AwsError) -> Halt {
    blocked_by(arn, foreign, Pause::new(WaitReason::EntityInUse).on(error))
}

/// Call this when the entity is gone, so that no plan takes a stale read of it for the entity itself.
pub async fn record_deletion(attempt: &Attempt<'_>, owned: &Owned) -> StepResult {
    if let Some(holding) = attempt.plan.holdings.iter().find(|holding| holding.token == owned.token) {
        RemovalMark::set(attempt.env, attempt.run, holding, Some(attempt.env.now())).await?;
    }
    Ok(())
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
