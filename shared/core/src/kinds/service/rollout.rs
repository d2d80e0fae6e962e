//! Updates a service and follows the rollout. ECS accepts any role here, so only the rollout's end proves anything.
//!
//! UpdateService has no condition. So the step reads just before it, and afterwards looks for a release that got in
//! between.

use settle_spec::name_in_arn;

use super::{
    diagnosis::{diagnose_refusal, diagnose_rollout, explain_failure},
    observe::describe,
    revisions::{await_other_rollout, copy},
};
use crate::{
    model::{
        Entry, Kind, Rollout, RolloutState, SHORT_GRACE, SentRollout, ServiceChange, ServiceView, StepId,
        TASK_STOP_TIME, TaskDefinition, WaitReason,
    },
    toolkit::{Attempt, Halt, Pause, StepResult},
};

pub async fn roll_out(
    attempt: &mut Attempt<'_>,
    change: &ServiceChange,
    register: Option<StepId>,
    outlasts_old_tasks: bool,
) -> StepResult {
    let Some(service) = describe(attempt.env, &change.service).await? else {
        return attempt.end_without(format!("the service {}", change.service));
    };
    let memo = &attempt.entry.memo;
    let mut sent = memo.rollout.clone().filter(|_| memo.switched_at.is_some());
    let forward = attempt.undoing.as_ref().and_then(|forward| forward.memo.rollout.as_ref());
    if let Some(ours) = &sent {
        if forward.is_some_and(|forward| forward.was_failing) && service.task_definition == ours.revision {
            return await_old_tasks(attempt, &service, false).await;
        }
        check_not_undone(attempt, &service, ours).await?;
        if service.task_definition == ours.revision {
            if let Some(theirs) = ours.displaced.clone().or_else(|| displaced(&service, ours)) {
                return restore_displaced(attempt, change, &service, theirs).await;
            }
            return confirm(attempt, &service, outlasts_old_tasks).await;
        }
        // The update got no answer, and was lost.
        sent.take_if(|ours| service.task_definition == ours.left);
    }

    let running = attempt.env.ecs().task_definition(&service.task_definition).await?;
    if let Some(conflict) = change.conflict_with(&running.roles) {
        attempt.yield_to_other_change(conflict)?;
    }
    if change.applied_to(&running.roles) == running.roles {
        // A release that has the wanted roles does what ours would have.
        attempt.outwait_stale_switch(WaitReason::RolloutUnseen)?;
        return match attempt.undoing {
            Some(_) => await_old_tasks(attempt, &service, false).await,
            None => confirm(attempt, &service, outlasts_old_tasks).await,
        };
    }
    let revision = match (&attempt.undoing, register) {
        (Some(_), _) => revision_to_go_back_to(attempt, change, &service, running).await?,
        (None, Some(step)) if sent.is_none() => registered_copy(attempt, step, &service).await?,
        (None, _) => return Err(overtaken(&service)),
    };
    send(attempt, change, &service, revision).await
}

async fn registered_copy(attempt: &Attempt<'_>, step: StepId, service: &ServiceView) -> Result<String, Halt> {
    let memo = Entry::load(attempt.env, &attempt.run.id, step, false).await?.value.memo;
    memo.made.filter(|_| memo.revision.as_ref() == Some(&service.task_definition)).ok_or_else(|| overtaken(service))
}

fn overtaken(service: &ServiceView) -> Halt {
    let (name, revision) = (&service.name, name_in_arn(&service.task_definition));
    let fault = Kind::Conflict.fault(format!("somebody else put the service {name} on {revision} during the run"));
    fault.hint("Their release is untouched. Apply again once it has completed.").into()
}

/// The revision that the forward step left, unless its owner has released since. Then it is a copy of that release.
async fn revision_to_go_back_to(
    attempt: &mut Attempt<'_>,
    change: &ServiceChange,
    service: &ServiceView,
    running: TaskDefinition,
) -> Result<String, Halt> {
    let forward = attempt.undoing.as_ref().and_then(|forward| forward.memo.rollout.clone());
    let source = match forward.filter(|forward| forward.revision == running.arn) {
        Some(ours) => {
            let theirs = ours.displaced.clone().or_else(|| displaced(service, &ours));
            attempt.env.ecs().task_definition(&theirs.unwrap_or(ours.left)).await?
        }
        None => await_other_rollout(service).map(|()| running)?,
    };
    with_roles(attempt, change, source).await
}

/// The revision itself if it will do, and otherwise a copy.
async fn with_roles(attempt: &mut Attempt<'_>, change: &ServiceChange, source: TaskDefinition) -> Result<String, Halt> {
    let roles = change.applied_to(&source.roles);
    if roles == source.roles && source.is_active { Ok(source.arn) } else { copy(attempt, &source, &roles).await }
}

async fn send(
    attempt: &mut Attempt<'_>,
    change: &ServiceChange,
    service: &ServiceView,
    revision: String,
) -> StepResult {
    let newest_seen = service.rollouts.iter().map(|rollout| rollout.created_at).max().unwrap_or_default();
    let (left, was_failing) = (service.task_definition.clone(), service.is_failing());
    let mut sent = SentRollout { revision, left, was_failing, newest_seen, displaced: None };
    let earlier = attempt.entry.memo.rollout.replace(sent.clone());
    attempt.restart_grace(&WaitReason::RolloutUnseen);
    match attempt.switch(attempt.env.ecs().update_service(&change.service, &sent.revision)).await? {
        Ok(reply) => {
            sent.displaced = displaced(&reply, &sent);
            attempt.entry.memo.rollout = Some(sent);
            Pause::new(WaitReason::RolloutUnderWay { running: 0, of: service.desired_count, trouble: None }).halt()
        }
        Err(error) => {
            if !attempt.unanswered {
                attempt.entry.memo.rollout = earlier;
            }
            Err(diagnose_refusal(attempt, change.new_roles(), error))
        }
    }
}

/// The revision of a rollout that began after our read and before our write.
fn displaced(service: &ServiceView, sent: &SentRollout) -> Option<String> {
    let is_theirs = |rollout: &&Rollout| {
        rollout.created_at > sent.newest_seen && ![&sent.revision, &sent.left].contains(&&rollout.task_definition)
    };
    let theirs = service.rollouts.iter().filter(is_theirs).max_by_key(|rollout| rollout.created_at);
    theirs.map(|rollout| rollout.task_definition.clone())
}

/// Going forward this fails the run, and the rollback returns to their release. An undo returns to it by itself.
async fn restore_displaced(
    attempt: &mut Attempt<'_>,
    change: &ServiceChange,
    service: &ServiceView,
    theirs: String,
) -> StepResult {
    if let Some(sent) = &mut attempt.entry.memo.rollout {
        sent.displaced = Some(theirs.clone());
    }
    if attempt.undoing.is_none() {
        let message =
            format!("somebody else released {} to {} just before our update", name_in_arn(&theirs), service.name);
        let hint = "The rollback puts their release back. Apply again once it has completed.";
        return Err(Kind::Conflict.fault(message).hint(hint).into());
    }
    let source = attempt.env.ecs().task_definition(&theirs).await?;
    let revision = with_roles(attempt, change, source).await?;
    send(attempt, change, service, revision).await
}

/// After the circuit breaker or an alarm has rolled back, the service is steady on its old revision. So is a stale read.
async fn check_not_undone(attempt: &Attempt<'_>, service: &ServiceView, sent: &SentRollout) -> StepResult {
    let is_ours =
        |rollout: &&Rollout| rollout.task_definition == sent.revision && rollout.created_at > sent.newest_seen;
    let failed = service.rollouts.iter().filter(is_ours).find(|rollout| rollout.state == Some(RolloutState::Failed));
    if failed.is_none() && service.task_definition != sent.left {
        return Ok(());
    }
    let (fault, has_left_traces) = explain_failure(attempt, service, &sent.revision, sent.newest_seen, failed).await?;
    let is_in_doubt = attempt.entry.in_doubt_until >= attempt.entry.memo.switched_at;
    match failed {
        Some(_) => Err(fault.into()),
        None if is_in_doubt && !has_left_traces => Ok(()),
        None => Pause::new(WaitReason::RolloutUnseen).then_fail(SHORT_GRACE, fault).halt(),
    }
}

/// Ends once the primary rollout has completed, and the tasks from before it have stopped.
async fn confirm(attempt: &mut Attempt<'_>, service: &ServiceView, outlasts_old_tasks: bool) -> StepResult {
    attempt.restart_grace(&WaitReason::RolloutUnseen);
    let Some(rollout) = service.primary() else { return Pause::new(WaitReason::RolloutUnseen).halt() };
    match service.state() {
        RolloutState::Completed if rollout.running_count >= service.desired_count => {
            await_old_tasks(attempt, service, outlasts_old_tasks).await
        }
        RolloutState::Completed | RolloutState::InProgress => Err(diagnose_rollout(attempt, service, rollout).await?),
        RolloutState::Failed => {
            let (fault, _) =
                explain_failure(attempt, service, &rollout.task_definition, rollout.created_at, Some(rollout)).await?;
            Err(fault.into())
        }
    }
}

/// A rollout completes before its old tasks have stopped. One that outlives this wait still keeps its role in place,
/// through the check before a deletion.
async fn await_old_tasks(attempt: &mut Attempt<'_>, service: &ServiceView, however_long: bool) -> StepResult {
    let mut tasks = attempt.env.ecs().tasks(&service.name.cluster, Some(&service.name.name)).await?;
    tasks.retain(|task| !task.is_stopped && task.task_definition != service.task_definition);
    let Some(task) = tasks.first() else { return Ok(()) };
    let pause = Pause::new(WaitReason::OldTasksStopping);
    if however_long || await_other_rollout(service).is_err() {
        return pause.halt();
    }
    attempt.wait_then_continue(pause, TASK_STOP_TIME)?;
    let (id, revision) = (name_in_arn(&task.arn), name_in_arn(&task.task_definition));
    attempt.entry.memo.warning.get_or_insert(format!("the task {id} of {} still runs {revision}", service.name));
    Ok(())
}
