//! Does anything still use a role or a profile? The planner asks, and so does a step just before it is stripped.

use settle_spec::name_in_arn;

use super::{backfill, instance, list, role};
use crate::{
    model::{Holding, RoleContents, Target},
    toolkit::{Attempt, Draft, RemovalCheck, RoleToRemove, StepResult},
};

/// Whether the holding is a role that some consumer will go on using after this plan.
pub fn is_still_used(draft: &mut Draft<'_>, holding: &Holding) -> bool {
    let Some(role) = holding.role() else { return false };
    let mut is_used = false;
    // Every consumer is asked, so that each adds its warning.
    for consumer in list::consumers() {
        is_used |= consumer.keeps_using(draft, holding, role);
    }
    is_used
}

/// Whether the holding is a role that a released consumer may still run as.
pub fn has_released_user(draft: &mut Draft<'_>, holding: &Holding) -> bool {
    holding.role().is_some_and(|role| list::consumers().any(|consumer| consumer.was_released_on(draft, holding, role)))
}

pub async fn confirm_profile_unused(attempt: &mut Attempt<'_>, profile: &str) -> StepResult {
    backfill::index_older_deployments(attempt).await?;
    let check = RemovalCheck::start(attempt, &[Target::profile(profile)]).await?;
    check.finish(attempt, profile, instance::steps::instances_on(attempt, &[profile.to_owned()]).await?).await
}

/// `contents` is `None` in a rollback.
pub async fn confirm_role_unused(
    attempt: &mut Attempt<'_>,
    arn: &str,
    functions: &[String],
    contents: Option<&RoleContents>,
) -> StepResult {
    backfill::index_older_deployments(attempt).await?;
    let mut targets = vec![Target::role(arn)];
    if contents.is_none() {
        // A rollback strips the role while it is still in the new profiles, so their users count as its own.
        let profiles = attempt.plan.holdings.iter().filter_map(Holding::profile).filter(|held| held.role == arn);
        let profiles = profiles.map(|held| Target::profile(&held.entity.arn));
        targets.extend(profiles.filter(|profile| attempt.plan.creates(profile)));
    }
    let check = RemovalCheck::start(attempt, &targets).await?;

    let mut obstacles = match contents {
        Some(ours) => role::steps::foreign_contents(attempt, name_in_arn(arn), ours).await?,
        None => Vec::new(),
    };
    let role = RoleToRemove { arn, functions, contents, uses_by_others: &check.uses };
    for consumer in list::consumers() {
        obstacles.extend(consumer.users_of(attempt, &role).await?);
    }
    check.finish(attempt, arn, obstacles).await
}
