//! The last look before anything is stripped or deleted: does anybody still use it?

use std::collections::BTreeSet;

use settle_spec::{Principal, name_in_arn};

use crate::toolkit::{Attempt, Pause, StepResult, entities};
use crate::{
    classify::found,
    limits::SHORT_GRACE,
    op::RoleContents,
    ports::{AwsResult, InstanceFilter, InstanceState, LATEST},
    store::{AttachmentClaim, Watch},
    target::Target,
};

pub async fn confirm_profile_unused(at: &mut Attempt<'_>, profile: &str) -> StepResult {
    verdict(profile, &instances_on(at, &[profile.to_owned()]).await?)
}

pub async fn confirm_role_unused(
    at: &mut Attempt<'_>,
    role: &str,
    functions: &[String],
    contents: Option<&RoleContents>,
) -> StepResult {
    let name = name_in_arn(role);
    let mut users = match contents {
        Some(ours) => foreign_contents(at, name, ours).await?,
        None => instances_on(at, &found(at.env.iam_reader().profiles_of_role(name).await)?.unwrap_or_default()).await?,
    };
    let watches = Watch::all_on(at.env, &Target::role(role)).await?;
    let functions: BTreeSet<_> = functions.iter().chain(watches.iter().flat_map(|watch| &watch.functions)).collect();
    for function in functions {
        users.extend(function_uses(at, function, role).await?);
    }
    verdict(role, &users)
}

/// What is in or on the role that we did not put there.
pub async fn foreign_contents(at: &Attempt<'_>, role: &str, ours: &RoleContents) -> AwsResult<Vec<String>> {
    let (iam, principal) = (at.env.iam_reader(), Principal::role(role));
    let mut foreign = Vec::new();
    for policy in found(iam.attached_policies(&principal).await)?.unwrap_or_default() {
        let claim = AttachmentClaim::load(at.env, &principal, &policy).await?;
        let others = claim.claimants.iter().any(|claimant| claimant.split(':').next() != Some(&at.run.deployment));
        if others || !(ours.policies.contains(&policy) || claim.was_just_detached(at.env.now())) {
            foreign.push(format!("the attached policy {policy}"));
        }
    }
    let inline = found(iam.inline_policy_names(role).await)?.unwrap_or_default();
    foreign
        .extend(inline.iter().filter(|n| !ours.inline_policies.contains(n)).map(|n| format!("the inline policy {n}")));
    let profiles = found(iam.profiles_of_role(role).await)?.unwrap_or_default();
    foreign.extend(profiles.iter().filter(|p| !ours.profiles.contains(p)).map(|p| format!("the instance profile {p}")));
    Ok(foreign)
}

async fn instances_on(at: &Attempt<'_>, profiles: &[String]) -> AwsResult<Vec<String>> {
    if profiles.is_empty() {
        return Ok(Vec::new());
    }
    let instances = at.env.ec2_reader().instances(InstanceFilter::Profiles(profiles)).await?;
    let alive = instances.into_iter().filter(|instance| instance.state != InstanceState::Terminated);
    Ok(alive.map(|instance| format!("the instance {}", instance.id)).collect())
}

async fn function_uses(at: &Attempt<'_>, function: &str, role: &str) -> AwsResult<Vec<String>> {
    let lambda = at.env.lambda_reader();
    let versions = found(lambda.versions(function).await)?.unwrap_or_default();
    let runs_on_it = |id: &str| versions.iter().any(|version| version.version == id && version.role == role);
    let mut uses = Vec::new();
    if runs_on_it(LATEST) {
        uses.push(format!("the function {function}"));
    }
    for alias in found(lambda.aliases(function).await)?.unwrap_or_default() {
        if alias.weighted_versions.iter().chain([&alias.version]).any(|version| runs_on_it(version)) {
            uses.push(format!("the alias {} of the function {function}", alias.name));
        }
    }
    Ok(uses)
}

fn verdict(arn: &str, users: &[String]) -> StepResult {
    if users.is_empty() {
        return Ok(());
    }
    Pause::propagation("AWS still shows it in use").then_fail(SHORT_GRACE, entities::in_use(arn, users)).halt()
}
