//! Moves a function to another role. Every write names the revision that it read, so others' updates survive.

use super::diagnosis::{diagnose_check, diagnose_execution_role};
use crate::{
    classify::{Class, found},
    model::{
        AwsError, AwsResult, Entry, FunctionView, Kind, LATEST, MAX_STUMBLES, Op, SHORT_GRACE, StepId, Update,
        WaitReason, version_number,
    },
    toolkit::{Attempt, Halt, Pause, StepResult},
};

const SEE_THE_LOG: &str =
    "The function's log shows more. Most often the new role lacks a permission that the old one has.";

pub async fn switch_role(attempt: &mut Attempt<'_>, function: &str, from: &str, to: &str) -> StepResult {
    let lambda = attempt.env.lambda();
    let latest = latest_when_idle(attempt, function).await?;
    match &latest.update {
        Update::Failed { code, reason } if attempt.entry.memo.revision.is_some() => {
            // If the revision is still the one that we sent, this failure may be from before our update. But a failed
            // update need not change the revision, so the wait is limited.
            if attempt.entry.memo.revision.as_ref() == Some(&latest.revision) {
                let pause = Pause::new(WaitReason::FailedUpdateShown);
                attempt.wait_then_continue(pause, SHORT_GRACE)?;
            }
            // Forgetting the revision makes the next attempt send the update again.
            attempt.entry.memo.revision = None;
            let error = AwsError::new("lambda:UpdateFunctionConfiguration", 200, code, reason);
            let halt = diagnose_execution_role(attempt, to, error).await?;
            return Err(count_failed_update(attempt, halt));
        }
        Update::Failed { .. } | Update::Successful | Update::InProgress => {}
    }
    // After a failed update, Lambda may show the new role although it is not in effect.
    let must_send_again = matches!(latest.update, Update::Failed { .. }) && attempt.has_tried();
    if latest.role == to && !must_send_again {
        return Ok(());
    }
    if latest.role != from && latest.role != to {
        return attempt
            .yield_to_other_change(format!("somebody else moved the function {function} to {}", latest.role));
    }
    if let Err(error) = attempt.write(lambda.set_role(function, to, &latest.revision)).await {
        return Err(diagnose_execution_role(attempt, to, error).await?);
    }
    attempt.entry.memo.revision = Some(latest.revision);
    attempt.restart_grace(&WaitReason::FailedUpdateShown);
    updating()
}

/// The wait for each new update restarts the engine's own count of tries. So the memo keeps one.
fn count_failed_update(attempt: &mut Attempt<'_>, halt: Halt) -> Halt {
    let now = attempt.env.now();
    let (_, count) = attempt.entry.memo.failed_updates.get_or_insert((now, 0));
    *count += 1;
    if let Halt::Aws(error) = &halt
        && *count >= MAX_STUMBLES
    {
        return Halt::Fail(error.clone().into());
    }
    halt
}

/// It ends when the version is active, which with SnapStart takes minutes.
pub async fn publish(attempt: &mut Attempt<'_>, function: &str, role: &str, fingerprint: &str) -> StepResult {
    if attempt.entry.memo.made.is_none() {
        publish_latest(attempt, function, role, fingerprint).await?;
    }
    let Some(version) = &attempt.entry.memo.made else { return Ok(()) };
    match attempt.env.lambda().get_function(function, version).await?.update {
        Update::Successful => Ok(()),
        Update::InProgress => Pause::new(WaitReason::VersionStarting).halt(),
        Update::Failed { code, reason } => {
            let fault = Kind::Invalid.fault(format!("version {version} of {function} failed to start: {reason}"));
            Err(fault.hint(SEE_THE_LOG).caused_by(&AwsError::new("lambda:PublishVersion", 200, &code, reason)).into())
        }
    }
}

async fn publish_latest(attempt: &mut Attempt<'_>, function: &str, role: &str, fingerprint: &str) -> StepResult {
    let lambda = attempt.env.lambda();
    let latest = latest_when_idle(attempt, function).await?;
    if latest.role != role
        || (latest.fingerprint != fingerprint && !is_what_aliases_serve(attempt, function, &latest).await?)
    {
        let what = format!("somebody else changed $LATEST of {function}, and publishing would ship that change");
        return attempt.yield_to_other_change(what);
    }
    if attempt.entry.memo.highest_version.is_none() {
        let versions = lambda.versions(function).await?;
        attempt.entry.memo.highest_version =
            Some(versions.iter().map(|view| version_number(&view.version)).max().unwrap_or(0));
        attempt.save_memo().await?;
    }
    attempt.entry.memo.made =
        Some(attempt.write(lambda.publish(function, &latest.code_sha256, &latest.revision)).await?);
    Ok(())
}

/// A plan from before an upgrade may hold a fingerprint of another form. It was that of the aliases' versions too.
async fn is_what_aliases_serve(attempt: &Attempt<'_>, name: &str, latest: &FunctionView) -> AwsResult<bool> {
    for (_, op) in attempt.plan.ops() {
        if let Op::MoveAlias { function, from, .. } = op
            && function == name
        {
            return Ok(attempt.env.lambda().get_function(name, from).await?.fingerprint == latest.fingerprint);
        }
    }
    Ok(false)
}

/// Deletes the version that this run published, since the rollback may delete its role.
pub async fn unpublish(attempt: &mut Attempt<'_>, function: &str, role: &str) -> StepResult {
    let lambda = attempt.env.lambda();
    let forward = attempt.undoing.as_ref().map(|entry| entry.memo.clone()).unwrap_or_default();
    let Some(highest) = forward.highest_version else { return Ok(()) };
    let aliases = lambda.aliases(function).await?;
    for version in lambda.versions(function).await? {
        let id = &version.version;
        let is_ours =
            version_number(id) > highest && version.role == role && forward.made.iter().all(|made| made == id);
        if is_ours && !aliases.iter().any(|alias| alias.version == *id || alias.weighted_versions.contains(id)) {
            found(attempt.write(lambda.delete_version(function, id)).await)?;
        }
    }
    Ok(())
}

pub async fn check(attempt: &mut Attempt<'_>, function: &str, publish: Option<StepId>, payload: &str) -> StepResult {
    let version = match publish {
        Some(step) => published_version(attempt, step).await?,
        None => LATEST.into(),
    };
    let failed = |why: &str| {
        Kind::Invalid
            .fault(format!("the check of {function}:{version} failed on the new role: {why}"))
            .hint(SEE_THE_LOG)
    };
    match attempt.env.lambda().invoke(function, &version, payload).await {
        Ok(None) => Ok(()),
        Ok(Some(reply)) => Err(failed(&reply).into()),
        Err(error) if error.is(Class::RoleUnassumable) || error.is(Class::RoleUnderprivileged) => {
            Err(diagnose_check(attempt, function, &error, failed(&error.message)))
        }
        Err(error) if error.is(Class::Invalid) => Err(failed(&error.message).caused_by(&error).into()),
        Err(error) if error.status.is_none() && attempt.entry.faults_in_a_row + 1 >= MAX_STUMBLES => {
            let hint = "A check has 20 s to answer, cold start included. Give it a payload that takes less.";
            Err(failed(&format!("{MAX_STUMBLES} tries got no answer")).caused_by(&error).hint(hint).into())
        }
        Err(error) => Err(error.into()),
    }
}

/// With provisioned concurrency, Lambda keeps the traffic on the old version by a weight until the new one is ready.
/// So the alias has moved only when that weight is gone.
pub async fn move_alias(
    attempt: &mut Attempt<'_>,
    function: &str,
    alias: &str,
    old: &str,
    publish: StepId,
) -> StepResult {
    let lambda = attempt.env.lambda();
    let new = published_version(attempt, publish).await?;
    let (from, to) = if attempt.undoing.is_some() { (new.as_str(), old) } else { (old, new.as_str()) };
    loop {
        match lambda.aliases(function).await?.into_iter().find(|view| view.name == alias) {
            Some(view) if view.version == to && view.weighted_versions.is_empty() => return Ok(()),
            Some(view) if view.version == to && view.weighted_versions == [from] => {
                return wait_for_allocation(attempt, function, alias).await;
            }
            Some(view) if attempt.entry.memo.revision.as_ref() == Some(&view.revision) => return updating(),
            Some(view) if view.version == from && !attempt.entry.wrote => {
                // An undo may find the weight that the move itself brought about.
                let is_our_weight = attempt.undoing.is_some() && view.weighted_versions == [to];
                if !view.weighted_versions.is_empty() && !is_our_weight {
                    break;
                }
                attempt.write(lambda.move_alias(function, alias, to, &view.revision)).await?;
                attempt.entry.memo.revision = Some(view.revision);
            }
            Some(_) | None => break,
        }
    }
    attempt.yield_to_other_change(format!("somebody else changed the alias {alias} of {function}"))
}

async fn wait_for_allocation(attempt: &Attempt<'_>, function: &str, alias: &str) -> StepResult {
    let pause = Pause::new(WaitReason::AliasShifting);
    let Some(reason) = found(attempt.env.lambda().allocation_failure(function, alias).await)?.flatten() else {
        return pause.halt();
    };
    let fault =
        Kind::Invalid.fault(format!("the provisioned concurrency of {function}:{alias} failed to start: {reason}"));
    // For a moment, Lambda may still show the failure of an earlier allocation.
    pause.then_fail(SHORT_GRACE, fault.hint(SEE_THE_LOG)).halt()
}

async fn latest_when_idle(attempt: &Attempt<'_>, function: &str) -> Result<FunctionView, Halt> {
    let latest = attempt.env.lambda().get_function(function, LATEST).await?;
    if latest.update == Update::InProgress { updating() } else { Ok(latest) }
}

fn updating<T>() -> Result<T, Halt> {
    Pause::new(WaitReason::FunctionUpdating).halt()
}

async fn published_version(attempt: &Attempt<'_>, step: StepId) -> Result<String, Halt> {
    let version = Entry::load(attempt.env, &attempt.run.id, step, false).await?.value.memo.made;
    Ok(version.ok_or_else(|| Kind::Internal.fault("the journal lacks the version that was published"))?)
}
