use settle_spec::PolicyDocument;

use crate::toolkit::{Attempt, Halt, Pause, StepResult, entities};
use crate::{
    Class,
    classify::{classify, found},
    limits::LONG_GRACE,
    op::Owned,
    ports::{AwsError, NewEntity, PolicyVersion, version_number},
    target::Target,
};

const MAX_VERSIONS: usize = 5;

pub async fn create(
    at: &mut Attempt<'_>,
    entity: &NewEntity,
    arn: &str,
    description: &str,
    document: &PolicyDocument,
) -> StepResult {
    let iam = at.env.iam();
    at.entry.memo.made = match at.write(iam.create_policy(entity, description, document)).await {
        Ok(()) => Some("v1".into()),
        Err(error) if classify(&error) == Class::AlreadyExists => {
            let existing = found(iam.get_policy(arn).await)?;
            entities::recognise(at, entity, existing.as_ref().map(|policy| &policy.tags), &error)?;
            existing.map(|policy| policy.default_version)
        }
        Err(error) => return Err(error.into()),
    };
    Ok(())
}

pub async fn put_document(at: &mut Attempt<'_>, policy: &str, document: &PolicyDocument, prior: &str) -> StepResult {
    let iam = at.env.iam();
    let versions = iam.policy_versions(policy).await?;
    let highest = match at.entry.memo.highest_version {
        Some(highest) => highest,
        None => {
            let listed = versions.iter().map(|version| version_number(&version.id));
            let highest = listed.fold(version_number(prior), u64::max);
            at.entry.memo.highest_version = Some(highest);
            at.remember().await?;
            highest
        }
    };
    // CreatePolicyVersion has no token, so look for an earlier attempt before using up another version.
    if let Some(newer) = versions.iter().find(|version| version.is_default && version_number(&version.id) > highest)
        && iam.get_policy_version(policy, &newer.id).await?.same_meaning(document)
    {
        at.entry.wrote = true;
        at.entry.memo.made = Some(newer.id.clone());
        return Ok(());
    }
    if versions.len() >= MAX_VERSIONS {
        delete_versions(at, policy, spare(&versions).into_iter().find(|id| id != prior)).await?;
    }
    match at.write(iam.create_policy_version(policy, document)).await {
        Ok(version) => at.entry.memo.made = Some(version),
        Err(error) if classify(&error) == Class::Quota && error.message.contains("versions") => {
            return stale_versions(error);
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

pub async fn restore_version(at: &mut Attempt<'_>, policy: &str, version: &str) -> StepResult {
    let iam = at.env.iam();
    let Some(forward) = at.undoing.as_ref().map(|entry| entry.memo.clone()) else {
        // A later run is finishing the rollback, and cannot tell which versions were ours.
        return Ok(at.write(iam.set_default_policy_version(policy, version)).await?);
    };
    // The memo is stored before the first write, so without it there was none.
    let Some(highest) = forward.highest_version else { return Ok(()) };
    if !at.entry.wrote {
        at.write(iam.set_default_policy_version(policy, version)).await?;
    }
    let mut ours: Vec<_> = iam.policy_versions(policy).await?.into_iter().map(|version| version.id).collect();
    ours.retain(|id| version_number(id) > highest && Some(id) != forward.made.as_ref());
    delete_versions(at, policy, ours.into_iter().chain(forward.made)).await
}

/// Leaves room for the next version, so that the next run deletes nothing before its commit.
pub async fn prune_versions(at: &mut Attempt<'_>, policy: &str) -> StepResult {
    let versions = at.env.iam().policy_versions(policy).await?;
    let excess = versions.len().saturating_sub(MAX_VERSIONS - 1);
    delete_versions(at, policy, spare(&versions).into_iter().take(excess)).await
}

pub async fn delete(at: &mut Attempt<'_>, policy: &Owned, detached_from: &[Target]) -> StepResult {
    let (iam, arn, target) = (at.env.iam(), &policy.arn, Target::policy(&policy.arn));
    let existing = found(iam.get_policy(arn).await)?;
    if !entities::is_ours(at, policy, &target, existing.as_ref().map(|view| (&view.tags, None)))? {
        return Ok(());
    }
    let error = match at.remove(&target, iam.delete_policy(arn)).await {
        Err(Halt::Aws(error)) if classify(&error) == Class::StillInUse => error,
        other => return other,
    };
    let holders = iam.policy_holders(arn).await?;
    let foreign: Vec<_> = (holders.iter())
        .filter(|holder| !detached_from.contains(&Target::principal(holder)))
        .map(|holder| format!("its attachment to {holder}"))
        .collect();
    let versions = if foreign.is_empty() { spare(&iam.policy_versions(arn).await?) } else { Vec::new() };
    if versions.is_empty() {
        return Err(entities::blocked(arn, &foreign, &error));
    }
    delete_versions(at, arn, versions).await?;
    match at.remove(&target, iam.delete_policy(arn)).await {
        Err(Halt::Aws(error)) if classify(&error) == Class::StillInUse => Err(entities::blocked(arn, &[], &error)),
        other => other,
    }
}

/// The versions that are not the default, oldest first.
fn spare(versions: &[PolicyVersion]) -> Vec<String> {
    let mut ids: Vec<_> = versions.iter().filter(|version| !version.is_default).map(|v| v.id.clone()).collect();
    ids.sort_by_key(|id| version_number(id));
    ids
}

async fn delete_versions(at: &mut Attempt<'_>, policy: &str, ids: impl IntoIterator<Item = String>) -> StepResult {
    for id in ids.into_iter().collect::<Vec<_>>() {
        match found(at.write(at.env.iam().delete_policy_version(policy, &id)).await) {
            Err(error) if error.code == "DeleteConflict" => return stale_versions(error),
            other => other?,
        };
    }
    Ok(())
}

fn stale_versions(error: AwsError) -> StepResult {
    let pause = Pause::propagation("IAM's list of the policy's versions is out of date").on(&error);
    pause.then_fail(LONG_GRACE, error.into()).halt()
}
