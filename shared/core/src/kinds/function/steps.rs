//! Moves a function to another role. Every write names the revision that it read, so others' updates survive.

use crate::toolkit::{Attempt, Halt, Patience, Pause, StepResult, diagnosis};
use crate::{
    Class, Kind,
    classify::{classify, found},
    limits::{MAX_STUMBLES, SHORT_GRACE},
    plan::StepId,
    ports::{AwsError, FunctionView, LATEST, Update, version_number},
    store::Entry,
};

pub async fn switch_role(at: &mut Attempt<'_>, function: &str, from: &str, to: &str) -> StepResult {
    let lambda = at.env.lambda();
    let latest = idle_latest(at, function).await?;
    match &latest.update {
        Update::Failed { code, reason } if at.entry.memo.revision.is_some() => {
            // On the revision that we sent it may be an earlier failure, or ours: AWS promises no new one for that.
            if at.entry.memo.revision.as_ref() == Some(&latest.revision) {
                at.wait_then_go_on(
                    Pause::transition("Lambda shows a failed update, perhaps an earlier one"),
                    SHORT_GRACE,
                )?;
            }
            // Forgetting the revision makes the next attempt send the update again.
            at.entry.memo.revision = None;
            let error = AwsError::new("lambda:UpdateFunctionConfiguration", 200, code, reason);
            let halt = diagnosis::execution_role(at, to, error).await?;
            return Err(after_failed_update(at, halt));
        }
        Update::Failed { .. } if at.has_tried() => {}
        _ if latest.role == to => return Ok(()),
        _ => {}
    }
    if latest.role != from && latest.role != to {
        return overruled(at, format!("somebody else moved the function {function} to {}", latest.role));
    }
    if let Err(error) = at.write(lambda.set_role(function, to, &latest.revision)).await {
        return Err(diagnosis::execution_role(at, to, error).await?);
    }
    at.entry.memo.revision = Some(latest.revision);
    updating()
}

/// Each new update interrupts the wait that would count a grace or the tries, so the memo counts them.
fn after_failed_update(at: &mut Attempt<'_>, halt: Halt) -> Halt {
    let now = at.env.now();
    let (since, count) = at.entry.memo.failed_updates.get_or_insert((now, 0));
    *count += 1;
    match halt {
        Halt::Aws(error) if *count >= MAX_STUMBLES => Halt::Fail(error.into()),
        Halt::Pause(pause) => match pause.patience {
            Patience::ThenFail(grace, fault) if now >= since.plus(grace) => Halt::Fail(fault),
            _ => Halt::Pause(pause),
        },
        other => other,
    }
}

pub async fn publish(at: &mut Attempt<'_>, function: &str, role: &str, fingerprint: &str) -> StepResult {
    let lambda = at.env.lambda();
    let latest = idle_latest(at, function).await?;
    if latest.role != role || latest.fingerprint != fingerprint {
        let what = format!("somebody else changed $LATEST of {function}, and publishing would ship that change");
        return overruled(at, what);
    }
    if at.entry.memo.highest_version.is_none() {
        let versions = lambda.versions(function).await?;
        at.entry.memo.highest_version = Some(versions.iter().map(|v| version_number(&v.version)).fold(0, u64::max));
        at.remember().await?;
    }
    at.entry.memo.made = Some(at.write(lambda.publish(function, &latest.code_sha256, &latest.revision)).await?);
    Ok(())
}

/// Deletes the version that this run published, which would be left with a role that is gone.
pub async fn unpublish(at: &mut Attempt<'_>, function: &str, role: &str) -> StepResult {
    let lambda = at.env.lambda();
    let forward = at.undoing.as_ref().map(|entry| entry.memo.clone()).unwrap_or_default();
    let Some(highest) = forward.highest_version else { return Ok(()) };
    let aliases = lambda.aliases(function).await?;
    for version in lambda.versions(function).await? {
        let id = &version.version;
        let is_ours =
            version_number(id) > highest && version.role == role && forward.made.iter().all(|made| made == id);
        if is_ours && !aliases.iter().any(|alias| alias.version == *id || alias.weighted_versions.contains(id)) {
            found(at.write(lambda.delete_version(function, id)).await)?;
        }
    }
    Ok(())
}

pub async fn check(at: &mut Attempt<'_>, function: &str, publish: Option<StepId>, payload: &str) -> StepResult {
    let version = match publish {
        Some(step) => published(at, step).await?,
        None => LATEST.into(),
    };
    let failed = |why: &str| {
        Kind::Invalid
            .fault(format!("the check of {function}:{version} failed on the new role: {why}"))
            .hint("The function's log shows more. Most often the new role lacks a permission that the old one has.")
    };
    match at.env.lambda().invoke(function, &version, payload).await {
        Ok(None) => Ok(()),
        Ok(Some(reply)) => Err(failed(&reply).into()),
        Err(error) if classify(&error) == Class::Invalid => Err(failed(&error.message).caused_by(&error).into()),
        Err(error) if error.status.is_none() && at.entry.stumbles + 1 >= MAX_STUMBLES => {
            let hint = "A check has 20 s to answer, cold start included. Give it a payload that takes less.";
            Err(failed(&format!("{MAX_STUMBLES} tries got no answer")).caused_by(&error).hint(hint).into())
        }
        Err(error) => Err(error.into()),
    }
}

pub async fn move_alias(at: &mut Attempt<'_>, function: &str, alias: &str, old: &str, publish: StepId) -> StepResult {
    let lambda = at.env.lambda();
    let new = published(at, publish).await?;
    let (from, to) = if at.undoing.is_some() { (new.as_str(), old) } else { (old, new.as_str()) };
    match lambda.aliases(function).await?.into_iter().find(|view| view.name == alias) {
        Some(view) if view.version == to => Ok(()),
        Some(view) if view.version == from && view.weighted_versions.is_empty() => {
            Ok(at.write(lambda.move_alias(function, alias, to, &view.revision)).await?)
        }
        _ => overruled(at, format!("somebody else changed the alias {alias} of {function}")),
    }
}

async fn idle_latest(at: &Attempt<'_>, function: &str) -> Result<FunctionView, Halt> {
    let latest = at.env.lambda().get_function(function, LATEST).await?;
    if latest.update == Update::InProgress { updating() } else { Ok(latest) }
}

fn updating<T>() -> Result<T, Halt> {
    Pause::transition("Lambda is updating the function").halt()
}

async fn published(at: &Attempt<'_>, step: StepId) -> Result<String, Halt> {
    let version = Entry::load(at.env, &at.run.id, step, false).await?.value.memo.made;
    Ok(version.ok_or_else(|| Kind::Internal.fault("the journal lacks the version that was published"))?)
}

/// Somebody else's change stands: going forward the run stops, and an undo steps aside.
fn overruled(at: &mut Attempt<'_>, what: String) -> StepResult {
    if at.undoing.is_some() {
        return at.leave(format!("{what}; it was left so"));
    }
    Err(Kind::Conflict.fault(what).hint("Their change is untouched. Apply again once it is released.").into())
}
