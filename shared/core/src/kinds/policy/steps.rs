use settle_spec::PolicyDocument;

use crate::{
    classify::{Class, found},
    model::{AwsError, CoreResult, NewEntity, Owned, PolicyVersion, READ_LAG, Target, WaitReason, version_number},
    toolkit::{Attempt, Halt, Obstacle, Pause, RemovalCheck, StepResult, attachment_claims, entity_steps},
};

const MAX_VERSIONS: usize = 5;

pub async fn create(
    attempt: &mut Attempt<'_>,
    entity: &NewEntity,
    arn: &str,
    description: &str,
    document: &PolicyDocument,
) -> StepResult {
    let iam = attempt.env.iam();
    attempt.entry.memo.made = match attempt.write(iam.create_policy(entity, description, document)).await {
        Ok(()) => Some("v1".into()),
        Err(error) if error.is(Class::AlreadyExists) => {
            let existing = found(iam.get_policy(arn).await)?;
            entity_steps::accept_if_ours(attempt, entity, existing.as_ref().map(|policy| &policy.tags), &error)?;
            existing.map(|policy| policy.default_version)
        }
        Err(error) => return Err(error.into()),
    };
    Ok(())
}

pub async fn put_document(
    attempt: &mut Attempt<'_>,
    policy: &str,
    document: &PolicyDocument,
    prior: &str,
) -> StepResult {
    let iam = attempt.env.iam();
    let versions = iam.policy_versions(policy).await?;
    let highest = match attempt.entry.memo.highest_version {
        Some(highest) => highest,
        None => {
            let listed = versions.iter().map(|version| version_number(&version.id));
            let highest = listed.fold(version_number(prior), u64::max);
            attempt.entry.memo.highest_version = Some(highest);
            attempt.save_memo().await?;
            highest
        }
    };
    // CreatePolicyVersion takes no client token, so look for the version that an earlier attempt may have made.
    if attempt.has_tried()
        && let Some(newer) = versions.iter().find(|version| version.is_default && version_number(&version.id) > highest)
        && iam.get_policy_version(policy, &newer.id).await?.same_meaning(document)
        // A stale list may show a version that a rollback has deleted. Only a write can tell.
        && found(attempt.write(iam.set_default_policy_version(policy, &newer.id)).await)?.is_some()
    {
        attempt.entry.memo.made = Some(newer.id.clone());
        return Ok(());
    }
    if versions.len() >= MAX_VERSIONS {
        let oldest = non_default(&versions).into_iter().find(|id| id != prior);
        delete_versions(attempt, policy, Vec::from_iter(oldest)).await?;
    }
    match attempt.write(iam.create_policy_version(policy, document)).await {
        Ok(version) => attempt.entry.memo.made = Some(version),
        Err(error) if error.is(Class::Quota) && error.message.contains("versions") => {
            return wait_for_version_list(error);
        }
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

pub async fn restore_version(attempt: &mut Attempt<'_>, policy: &str, version: &str) -> StepResult {
    let iam = attempt.env.iam();
    let Some(forward) = attempt.undoing.as_ref().map(|entry| entry.memo.clone()) else {
        // A later run is finishing the rollback, and cannot tell which versions were ours.
        return Ok(attempt.write(iam.set_default_policy_version(policy, version)).await?);
    };
    // The step saves its memo before its first write. So if there is no memo, it wrote nothing.
    let Some(highest) = forward.highest_version else { return Ok(()) };
    if !attempt.entry.wrote {
        attempt.write(iam.set_default_policy_version(policy, version)).await?;
    }
    let mut ours: Vec<_> = iam.policy_versions(policy).await?.into_iter().map(|version| version.id).collect();
    ours.retain(|id| version_number(id) > highest && Some(id) != forward.made.as_ref());
    ours.extend(forward.made);
    delete_versions(attempt, policy, ours).await
}

/// Leaves room for the next version, so that the next run deletes nothing before its commit.
pub async fn prune_versions(attempt: &mut Attempt<'_>, policy: &str) -> StepResult {
    let versions = attempt.env.iam().policy_versions(policy).await?;
    let excess = versions.len().saturating_sub(MAX_VERSIONS - 1);
    delete_versions(attempt, policy, non_default(&versions).into_iter().take(excess).collect()).await
}

pub async fn delete(attempt: &mut Attempt<'_>, policy: &Owned, detached_from: &[Target]) -> StepResult {
    let (iam, arn, target) = (attempt.env.iam(), &policy.arn, Target::policy(&policy.arn));
    let existing = found(iam.get_policy(arn).await)?;
    if entity_steps::is_ours(attempt, policy, &target, existing.as_ref().map(|view| (&view.tags, None)))? {
        // IAM itself protects a policy that is attached. This covers one that a run is about to attach.
        let check = RemovalCheck::start(attempt, std::slice::from_ref(&target)).await?;
        check.finish(attempt, arn, Vec::new()).await?;
        delete_with_versions(attempt, arn, detached_from).await?;
    }
    entity_steps::record_deletion(attempt, policy).await
}

async fn delete_with_versions(attempt: &mut Attempt<'_>, arn: &str, detached_from: &[Target]) -> StepResult {
    let (iam, target) = (attempt.env.iam(), Target::policy(arn));
    let error = match attempt.remove(&target, iam.delete_policy(arn)).await {
        Err(Halt::Aws(error)) if error.is(Class::StillInUse) => error,
        other => return other,
    };
    // IAM refuses to delete a policy that is attached, or that has more than one version.
    let foreign = foreign_attachments(attempt, arn, detached_from).await?;
    let versions = if foreign.is_empty() { non_default(&iam.policy_versions(arn).await?) } else { Vec::new() };
    if versions.is_empty() {
        return Err(entity_steps::still_in_use(arn, &foreign, &error));
    }
    delete_versions(attempt, arn, versions).await?;
    match attempt.remove(&target, iam.delete_policy(arn)).await {
        Err(Halt::Aws(error)) if error.is(Class::StillInUse) => Err(entity_steps::still_in_use(arn, &[], &error)),
        other => other,
    }
}

async fn foreign_attachments(attempt: &Attempt<'_>, arn: &str, detached_from: &[Target]) -> CoreResult<Vec<Obstacle>> {
    let mut foreign = Vec::new();
    for holder in attempt.env.iam().policy_holders(arn).await? {
        if !detached_from.contains(&Target::principal(&holder)) {
            let claim = attachment_claims::load(attempt.env, &holder, arn).await?;
            let obstacle = match claim.deployments().find(|other| *other != attempt.run.deployment) {
                // A stuck run has dropped it from that deployment's spec, and could not detach it.
                Some(other) => Obstacle::new(
                    format!("its attachment to {holder} by the deployment {other}"),
                    format!("Apply {other} without this policy, or run `settle destroy {other}`."),
                ),
                None => Obstacle::new(format!("its attachment to {holder}"), format!("Detach it from the {holder}.")),
            };
            foreign.push(obstacle.may_be_stale_until(claim.detached_at.map(|at| at.plus(READ_LAG))));
        }
    }
    Ok(foreign)
}

/// The versions that are not the default, oldest first.
fn non_default(versions: &[PolicyVersion]) -> Vec<String> {
    let mut ids: Vec<_> =
        versions.iter().filter(|version| !version.is_default).map(|version| version.id.clone()).collect();
    ids.sort_by_key(|id| version_number(id));
    ids
}

async fn delete_versions(attempt: &mut Attempt<'_>, policy: &str, ids: Vec<String>) -> StepResult {
    for id in ids {
        match found(attempt.write(attempt.env.iam().delete_policy_version(policy, &id)).await) {
            Err(error) if error.code == "DeleteConflict" => return wait_for_version_list(error),
            other => other?,
        };
    }
    Ok(())
}

fn wait_for_version_list(error: AwsError) -> StepResult {
    let pause = Pause::new(WaitReason::VersionListStale).on(&error);
    pause.then_fail(READ_LAG, error.into()).halt()
}
