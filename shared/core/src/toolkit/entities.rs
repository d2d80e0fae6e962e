//! What roles, policies and profiles share: a tag says whose they are.

use settle_spec::Tags;

use super::{Attempt, Halt, Pause, StepResult};
use crate::{
    Fault, Kind,
    inventory::{DEPLOYMENT_TAG, TOKEN_TAG},
    limits::{LONG_GRACE, SHORT_GRACE},
    op::{Owned, TagEdit},
    ports::{AwsError, NewEntity, Taggable},
    target::Target,
};

/// After "already exists": is it our own earlier attempt? `existing` holds the tags that a read shows.
pub fn recognise(at: &mut Attempt<'_>, entity: &NewEntity, existing: Option<&Tags>, error: &AwsError) -> StepResult {
    let taken = Kind::Conflict
        .fault(format!("the name {} is taken by a resource that this deployment does not own", entity.name))
        .hint("Choose another name, or take it over with `adopt: true`.");
    let pause = Pause::propagation("IAM says that the name is taken, and does not show yet by what").on(error);
    match existing {
        Some(tags) if tags.get(TOKEN_TAG) == entity.tags.get(TOKEN_TAG) => {
            at.entry.wrote = true;
            Ok(())
        }
        // A namesake that this deployment has just deleted may linger in reads.
        Some(tags) if tags.get(DEPLOYMENT_TAG) == entity.tags.get(DEPLOYMENT_TAG) => {
            pause.then_fail(LONG_GRACE, taken).halt()
        }
        Some(_) => Err(taken.caused_by(error).into()),
        None if at.has_tried() => pause.halt(),
        None => pause.then_fail(LONG_GRACE, taken).halt(),
    }
}

/// Before a delete: is what bears the name still the one that we made? `existing` is what a read shows.
pub fn is_ours(
    at: &mut Attempt<'_>,
    owned: &Owned,
    target: &Target,
    existing: Option<(&Tags, Option<&String>)>,
) -> Result<bool, Halt> {
    match existing {
        Some((tags, id)) if tags.get(TOKEN_TAG) == Some(&owned.token) || (id.is_some() && id == owned.id.as_ref()) => {
            Ok(true)
        }
        Some(_) if at.expects(target) && !at.has_tried() => {
            at.entry.memo.unseen = true;
            let what = "IAM shows another resource under the name, perhaps an earlier one";
            at.wait_then_go_on(Pause::propagation(what), LONG_GRACE).map(|()| false)
        }
        Some(_) => Ok(false),
        None => Ok(at.expects(target)),
    }
}

/// After `DeleteConflict`. `foreign` lists what is in the way and is not ours; with none, the error is stale.
pub fn blocked(arn: &str, foreign: &[String], error: &AwsError) -> Halt {
    let pause = Pause::propagation("IAM still sees it in use").on(error);
    if foreign.is_empty() { pause } else { pause.then_fail(SHORT_GRACE, in_use(arn, foreign)) }.into()
}

pub fn in_use(arn: &str, foreign: &[String]) -> Fault {
    Kind::Conflict
        .fault(format!("{arn} was not deleted, because of {}", foreign.join(", ")))
        .hint("settle does not remove what others attached or still use. Remove that, then run this again.")
}

pub async fn retag(at: &mut Attempt<'_>, entity: &Taggable, edit: &TagEdit) -> StepResult {
    let iam = at.env.iam();
    // Removal comes first, since a role's tag keys ignore case.
    if !edit.remove.is_empty() {
        at.write(iam.untag(entity, &edit.remove)).await?;
    }
    if !edit.set.is_empty() {
        at.write(iam.tag(entity, &edit.set)).await?;
    }
    Ok(())
}
