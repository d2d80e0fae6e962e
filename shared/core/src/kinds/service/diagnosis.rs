//! Tells "not yet" from "never" when a rollout's tasks do not start. An `Err` means that a lookup failed.

use settle_spec::{ECS_TASKS, name_in_arn, shortened};

use crate::{
    classify::{Class, classify, found},
    model::{
        AwsError, AwsResult, Fault, Kind, RECENT, RoleField, Rollout, SHORT_GRACE, ServiceView, Target, TaskRoles,
        Time, WaitReason,
    },
    toolkit::{Attempt, Halt, Pause, role_allows, wait_if_new},
};

/// Names the start of a task in the table of errors. It is no call of ours.
const START: &str = "ecs:StartTask";
const SEE_THE_TASKS: &str = "The service's stopped tasks and their logs show more.";
const MAX_TROUBLE_CHARS: usize = 1000;

/// For an error from registering a revision or updating a service.
pub fn diagnose_refusal<'r>(
    attempt: &Attempt<'_>,
    mut roles: impl Iterator<Item = &'r String>,
    error: AwsError,
) -> Halt {
    if !error.is(Class::RoleUnassumable) {
        return error.into();
    }
    let written_at = roles.any(|role| attempt.is_fresh(&Target::role(role))).then(|| attempt.env.now());
    let pause = Pause::new(WaitReason::TaskRoleUnseen { trouble: error.message.clone() }).on(&error);
    wait_if_new(attempt, pause, written_at, &error).into()
}

/// For a rollout that has not completed. ECS itself retries for ever, unless the service has a circuit breaker.
pub async fn diagnose_rollout(attempt: &Attempt<'_>, service: &ServiceView, rollout: &Rollout) -> AwsResult<Halt> {
    let failure = match rollout.failed_tasks {
        0 => None,
        _ => last_failure(attempt, service, &rollout.task_definition, rollout.created_at).await?,
    };
    let trouble = failure.or_else(|| last_complaint(service, rollout.created_at));
    let (running, of) = (rollout.running_count, service.desired_count);
    let waiting = WaitReason::RolloutUnderWay { running, of, trouble: trouble.as_ref().map(describe) };
    let Some(trouble) = trouble else { return Ok(Pause::new(waiting).into()) };
    let failed = |hint: &str| {
        let message = format!("the tasks of {} do not start: {}", service.name, describe(&trouble));
        Kind::Invalid.fault(message).caused_by(&trouble).hint(hint)
    };

    // A task that runs has shown that the roles work.
    let class = classify(&trouble);
    if running == 0 && matches!(class, Class::RoleUnassumable | Class::RoleUnderprivileged) {
        let roles = attempt.env.ecs().task_definition(&rollout.task_definition).await?.roles;
        match look_in_iam(attempt, &roles, &trouble).await? {
            Cause::Wrong(hint) => {
                return Ok(Pause::new(WaitReason::TaskRoleWrong).then_fail(SHORT_GRACE, failed(&hint)).into());
            }
            Cause::New => {
                return Ok(Pause::new(WaitReason::TaskRoleUnseen { trouble: describe(&trouble) }).on(&trouble).into());
            }
            Cause::Unexplained => {}
        }
    }
    if running == 0 && class == Class::NotFound {
        return Ok(
            failed("No role can mend this. Restore the image or the secret, or release another revision.").into()
        );
    }
    // The same count at which a circuit breaker gives up by default.
    let has_failed_often = rollout.failed_tasks >= of.div_ceil(2).clamp(3, 200);
    if has_failed_often && !service.has_circuit_breaker && running < of {
        return Ok(failed(hint_for(&trouble)).into());
    }
    Ok(Pause::new(waiting).on(&trouble).into())
}

/// The fault for a rollout that ECS gave up, and whether anything shows that it ever began.
pub async fn explain_failure(
    attempt: &Attempt<'_>,
    service: &ServiceView,
    revision: &str,
    since: Time,
    failed: Option<&Rollout>,
) -> AwsResult<(Fault, bool)> {
    let trouble = last_failure(attempt, service, revision, since).await?;
    let has_begun = trouble.is_some();
    let trouble = trouble.or_else(|| last_complaint(service, since));
    let outcome = match failed {
        Some(rollout) if !rollout.state_reason.is_empty() => {
            format!("failed ({})", rollout.state_reason.trim_end_matches('.'))
        }
        Some(_) => "failed".into(),
        None => "was undone, by the circuit breaker, an alarm or somebody else".into(),
    };
    let message = format!("the rollout of {} to {} {outcome}", name_in_arn(revision), service.name);
    let fault = match trouble {
        Some(trouble) => Kind::Invalid
            .fault(format!("{message}: {}", describe(&trouble)))
            .caused_by(&trouble)
            .hint(hint_for(&trouble)),
        None => Kind::Invalid.fault(message).hint("The service's events in ECS show why."),
    };
    Ok((fault, has_begun))
}

fn hint_for(trouble: &AwsError) -> &'static str {
    if trouble.is(Class::RoleUnassumable) {
        "Check that the role trusts ecs-tasks.amazonaws.com with no condition that fails. If it does, ECS did not see \
         it yet: raise options.settle."
    } else if trouble.is(Class::RoleUnderprivileged) {
        "Allow the execution role the service's images, secrets and logs. If it has them, ECS did not see that yet: \
         raise options.settle."
    } else if trouble.code == "EssentialContainerExited" {
        "The container's log shows more. Most often the new task role lacks a permission that the old one has."
    } else {
        SEE_THE_TASKS
    }
}

fn describe(trouble: &AwsError) -> String {
    shortened(&trouble.message, MAX_TROUBLE_CHARS)
}

/// Why the newest of the revision's stopped tasks stopped.
async fn last_failure(
    attempt: &Attempt<'_>,
    service: &ServiceView,
    revision: &str,
    since: Time,
) -> AwsResult<Option<AwsError>> {
    let tasks = attempt.env.ecs().tasks(&service.name.cluster, Some(&service.name.name)).await?;
    let stopped = tasks
        .into_iter()
        .filter(|task| task.is_told_to_stop && task.task_definition == revision && task.created_at >= since);
    // A rollback stops the tasks that did start, and says nothing about the cause.
    let telling = stopped.max_by_key(|task| (task.stop_code != "ServiceSchedulerInitiated", task.created_at));
    Ok(telling.map(|task| {
        AwsError::new(START, 200, &task.stop_code, format!("a task stopped with: {}", task.stopped_reason))
    }))
}

/// A task that could not be placed or launched may leave only an event.
fn last_complaint(service: &ServiceView, since: Time) -> Option<AwsError> {
    let is_complaint =
        |text: &str| ["unable to", "failed to launch", "unhealthy"].iter().any(|words| text.contains(words));
    let (_, text) = service.events.iter().find(|(at, text)| *at >= since && is_complaint(text))?;
    Some(AwsError::without_code(START, 200, text))
}

enum Cause {
    /// With what to do.
    Wrong(String),
    New,
    Unexplained,
}

/// What this run wrote is not looked up, since a read of it may be stale.
async fn look_in_iam(attempt: &Attempt<'_>, roles: &TaskRoles, trouble: &AwsError) -> AwsResult<Cause> {
    let is_denial = trouble.is(Class::RoleUnderprivileged);
    let named = roles.values().find(|role| trouble.message.contains(&format!("'{role}'")));
    let suspects: Vec<_> = match named.or(roles.get(&RoleField::ExecutionRole).filter(|_| is_denial)) {
        Some(role) => vec![role],
        None => roles.values().collect(),
    };
    let mut cause = Cause::Unexplained;
    for arn in suspects {
        if let Some(action) = denied_action(&trouble.message).filter(|_| is_denial)
            && !role_allows(attempt, name_in_arn(arn), action).await?
        {
            return Ok(Cause::Wrong(format!("The role {arn} has no policy that allows {action}. Add that to one.")));
        }
        if attempt.is_fresh(&Target::role(arn)) {
            cause = Cause::New;
            continue;
        }
        match found(attempt.env.iam_reader().get_role(name_in_arn(arn)).await)? {
            None => return Ok(Cause::Wrong(format!("The role {arn} does not exist. Create it, or name another."))),
            Some(role) if !role.settings.trust.trusts_service(ECS_TASKS) => {
                return Ok(Cause::Wrong(format!("Add ecs-tasks.amazonaws.com to the trust of {arn}.")));
            }
            Some(role) if attempt.env.now() < role.created_at.plus(RECENT) => cause = Cause::New,
            Some(_) => {}
        }
    }
    Ok(cause)
}

/// Finds `ssm:GetParameters` in "... is not authorized to perform: ssm:GetParameters on resource ...".
fn denied_action(message: &str) -> Option<&str> {
    let (action, _) = message.split_once("to perform: ")?.1.split_once(' ')?;
    Some(action)
}
