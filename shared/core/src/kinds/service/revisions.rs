//! Registers a copy of a revision with other roles.
//!
//! ECS takes no client token, and a tag of ours would be a second difference. So after a lost reply, the copy is
//! known by its contents and by being newer than the family's latest revision was.

use settle_spec::name_in_arn;

use super::{diagnosis::diagnose_refusal, observe::describe};
use crate::{
    classify::found,
    model::{
        AwsResult, Memo, RolloutState, SHORT_GRACE, ServiceChange, ServiceView, TaskDefinition, TaskRoles, WaitReason,
    },
    ports::EcsReader,
    toolkit::{Attempt, Halt, Pause, StepResult},
};

pub async fn register(attempt: &mut Attempt<'_>, change: &ServiceChange) -> StepResult {
    let Some(service) = describe(attempt.env, &change.service).await? else {
        return attempt.end_without(format!("the service {}", change.service));
    };
    // An unanswered call is looked for under the revision that it copied, even if the service has moved on.
    let earlier_source = attempt.entry.memo.revision.clone().filter(|_| attempt.has_tried());
    if earlier_source.is_none() {
        await_other_rollout(&service)?;
    }
    let source = attempt.env.ecs().task_definition(earlier_source.as_ref().unwrap_or(&service.task_definition)).await?;
    if let Some(conflict) = change.conflict_with(&source.roles) {
        return attempt.yield_to_other_change(conflict);
    }
    let roles = change.applied_to(&source.roles);
    if roles != source.roles {
        copy(attempt, &source, &roles).await?;
    }
    Ok(())
}

/// Lets somebody else's rollout finish. One that is failing may never, and so is not waited for.
pub fn await_other_rollout(service: &ServiceView) -> StepResult {
    if service.state() == RolloutState::InProgress && !service.is_failing() {
        Pause::new(WaitReason::OtherRollout).halt()
    } else {
        Ok(())
    }
}

/// Returns the ARN of the copy. A step makes one for each source, however often it is tried.
pub async fn copy(attempt: &mut Attempt<'_>, source: &TaskDefinition, roles: &TaskRoles) -> Result<String, Halt> {
    let ecs = attempt.env.ecs();
    if attempt.entry.memo.revision.as_ref() != Some(&source.arn) {
        let highest = latest_number(ecs, &source.arn).await?;
        let memo = &mut attempt.entry.memo;
        (memo.revision, memo.highest_version, memo.made) = (Some(source.arn.clone()), Some(highest), None);
        attempt.save_memo().await?;
    } else if attempt.entry.memo.made.is_none() && attempt.has_tried() {
        attempt.entry.memo.made = find_copy(ecs, &attempt.entry.memo, source, roles).await?;
    }
    if let Some(made) = &attempt.entry.memo.made {
        return Ok(made.clone());
    }
    match attempt.write(ecs.register_task_definition(&source.settings, roles)).await {
        Ok(arn) => Ok(attempt.entry.memo.made.insert(arn).clone()),
        Err(error) => Err(diagnose_refusal(attempt, roles.values(), error)),
    }
}

/// Whoever deploys the family's latest revision would get ours, whose role the rollback may delete.
pub async fn deregister(attempt: &mut Attempt<'_>, change: &ServiceChange) -> StepResult {
    let ecs = attempt.env.ecs();
    let forward = attempt.undoing.as_ref().map(|entry| entry.memo.clone()).unwrap_or_default();
    let made = match (&forward.made, &forward.revision) {
        (None, Some(source)) => {
            let source = ecs.task_definition(source).await?;
            find_copy(ecs, &forward, &source, &change.applied_to(&source.roles)).await?
        }
        (made, _) => made.clone(),
    };
    let Some(made) = made else { return Ok(()) };
    if describe(attempt.env, &change.service).await?.is_some_and(|service| service.task_definition == made) {
        // The rollout had no undo, or this read is from before it.
        return attempt.wait_then_continue(Pause::new(WaitReason::RolloutUnseen), SHORT_GRACE);
    }
    if ecs.task_definition(&made).await?.is_active {
        attempt.write(ecs.deregister_task_definition(&made)).await?;
    }
    Ok(())
}

async fn find_copy(
    ecs: &dyn EcsReader,
    memo: &Memo,
    source: &TaskDefinition,
    roles: &TaskRoles,
) -> AwsResult<Option<String>> {
    let (family, _) = family_and_number(&source.arn);
    for number in memo.highest_version.unwrap_or_default() + 1..=latest_number(ecs, &source.arn).await? {
        let revision = found(ecs.task_definition(&format!("{family}:{number}")).await)?;
        if let Some(copy) = revision.filter(|it| it.is_active && it.roles == *roles && it.settings == source.settings) {
            return Ok(Some(copy.arn));
        }
    }
    Ok(None)
}

/// Of the family that the revision is in.
async fn latest_number(ecs: &dyn EcsReader, revision: &str) -> AwsResult<u64> {
    let (family, own) = family_and_number(revision);
    let latest = found(ecs.task_definition(family).await)?;
    Ok(latest.map_or(own, |latest| family_and_number(&latest.arn).1.max(own)))
}

fn family_and_number(arn: &str) -> (&str, u64) {
    let (family, number) = name_in_arn(arn).split_once(':').unwrap_or((arn, ""));
    (family, number.parse().unwrap_or_default())
}
