//! Does anything still use a role or a profile? The planner asks, and so does a step just before it is stripped.

use settle_spec::name_in_arn;

use super::{instance, list, role};
use crate::{
    model::{Holding, SHORT_GRACE, WaitReason},
    toolkit::{Attempt, Draft, Pause, RoleToRemove, StepResult, entity_steps::in_use_fault},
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

pub async fn confirm_profile_unused(attempt: &mut Attempt<'_>, profile: &str) -> StepResult {
    require_no_users(profile, &instance::steps::instances_on(attempt, &[profile.to_owned()]).await?)
}

pub async fn confirm_role_unused(attempt: &mut Attempt<'_>, role: &RoleToRemove<'_>) -> StepResult {
    let mut users = match role.contents {
        Some(ours) => role::steps::foreign_contents(attempt, name_in_arn(role.arn), ours).await?,
        None => Vec::new(),
    };
    for consumer in list::consumers() {
        users.extend(consumer.users_of(attempt, role).await?);
    }
    require_no_users(role.arn, &users)
}

/// A read may be stale, so the step fails only if it still shows users after a grace period.
fn require_no_users(arn: &str, users: &[String]) -> StepResult {
    if users.is_empty() {
        return Ok(());
    }
    Pause::new(WaitReason::ShownInUse).then_fail(SHORT_GRACE, in_use_fault(arn, users)).halt()
}
