//! Does anything still use a role or a profile? The planner asks, and so does a step just before it is stripped.

use settle_spec::name_in_arn;

use super::{backfill, list, role};
use crate::{
    classify::found,
    env::Env,
    model::{CoreResult, Holding, RoleContents, Scope, Target},
    scopes,
    toolkit::{Attempt, Draft, Obstacle, RemovalCheck, RoleToRemove, StepResult},
};

/// Whether the holding is a role or a profile that some consumer will go on using after this plan.
pub fn is_still_used(draft: &mut Draft<'_>, holding: &Holding) -> bool {
    let mut is_used = false;
    // Every consumer is asked, so that each adds its warning.
    for consumer in list::consumers() {
        is_used |= consumer.keeps_using(draft, holding);
    }
    is_used
}

/// Whether the holding is a role or a profile that a released consumer may still use.
pub fn has_released_user(draft: &mut Draft<'_>, holding: &Holding) -> bool {
    list::consumers().any(|consumer| consumer.was_released_on(draft, holding))
}

/// IAM is one for all of an account's regions, so each may hold a user. There is an `Env` for each that is listed.
async fn enter_every_region(attempt: &Attempt<'_>) -> CoreResult<Vec<Env>> {
    let own = scopes::with_member_stack(attempt.env.clone()).await?;
    let mut regions = vec![own.clone()];
    for region in own.regions().into_iter().filter(|region| **region != own.account().region) {
        let scope = Scope::new(Some(&own.account().id), Some(region), &own.installation.account);
        regions.push(scopes::enter(&own, &scope, &attempt.run.id).await?);
    }
    Ok(regions)
}

/// Adds the region's name to what was found outside the deployment's own.
fn located(attempt: &Attempt<'_>, region: &Env, users: Vec<Obstacle>) -> Vec<Obstacle> {
    if region.scope == attempt.env.scope {
        return users;
    }
    users.into_iter().map(|user| user.in_region(&region.account().region)).collect()
}

async fn users_of_profiles(attempt: &Attempt<'_>, regions: &[Env], profiles: &[String]) -> CoreResult<Vec<Obstacle>> {
    let mut users = Vec::new();
    for region in regions.iter().filter(|_| !profiles.is_empty()) {
        for consumer in list::consumers() {
            users.extend(located(attempt, region, consumer.users_of_profiles(region, profiles).await?));
        }
    }
    Ok(users)
}

pub async fn confirm_profile_unused(attempt: &mut Attempt<'_>, profile: &str) -> StepResult {
    backfill::index_older_deployments(attempt).await?;
    let check = RemovalCheck::start(attempt, &[Target::profile(profile)]).await?;
    let regions = enter_every_region(attempt).await?;
    check.finish(attempt, profile, users_of_profiles(attempt, &regions, &[profile.to_owned()]).await?).await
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

    let regions = enter_every_region(attempt).await?;
    let mut obstacles = match contents {
        // Our profiles have been checked and emptied, and any other is among the foreign contents.
        Some(ours) => role::steps::foreign_contents(attempt, name_in_arn(arn), ours).await?,
        None => {
            let profiles = found(attempt.env.iam_reader().profiles_of_role(name_in_arn(arn)).await)?;
            users_of_profiles(attempt, &regions, &profiles.unwrap_or_default()).await?
        }
    };
    for region in &regions {
        let functions = if region.scope == attempt.env.scope { functions } else { &[] };
        let uses: Vec<_> = check.uses.iter().filter(|it| it.scope == region.scope).cloned().collect();
        let role = RoleToRemove { arn, functions, uses_by_others: &uses };
        for consumer in list::consumers() {
            let users = consumer.users_of(attempt, region, &role).await?;
            obstacles.extend(located(attempt, region, users));
        }
    }
    check.finish(attempt, arn, obstacles).await
}
