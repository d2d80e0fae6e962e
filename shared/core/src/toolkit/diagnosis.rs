//! Some errors read the same for "not yet" and for "never". These functions look in IAM to tell which it is.
//!
//! If the cause looks right and is new, the step waits. If it is plainly wrong, the step fails at once. If it looks
//! right but is old, or is absent, the step fails after a grace period. What this run wrote is not looked up, since a
//! read of it may be stale. An `Err` from these functions means that the lookup itself failed.

use settle_spec::{Arn, PolicyDocument, Principal, name_in_arn};

use super::attempt::{Attempt, Halt, Pause};
use crate::{
    classify::{Class, found},
    model::{
        AwsError, AwsResult, Holding, Kind, LONG_GRACE, RECENT, SHORT_GRACE, Target, Time, WaitReason,
        is_deleted_principal,
    },
};

/// For an error from a call that names an instance profile.
pub async fn diagnose_profile(attempt: &Attempt<'_>, arn: Option<&str>, error: AwsError) -> AwsResult<Halt> {
    let Some(arn) = arn else { return Ok(error.into()) };
    let pause = if error.is(Class::ProfileUnseen) {
        Pause::new(WaitReason::ProfileUnseen).on(&error)
    } else if error.is(Class::ProfileEmpty) {
        Pause::new(WaitReason::ProfileRoleUnseen).on(&error)
    } else {
        return Ok(error.into());
    };
    if attempt.is_fresh(&Target::profile(arn)) {
        return Ok(pause.into());
    }
    let wrong = |why| Kind::Invalid.fault(format!("the instance profile {arn} {why}"));
    let pause = match found(attempt.env.iam_reader().get_profile(name_in_arn(arn)).await)? {
        None => pause.then_fail(SHORT_GRACE, wrong("does not exist").hint("Check its ARN, or create it.")),
        Some(view) if view.role.is_none() => {
            pause.then_fail(SHORT_GRACE, wrong("holds no role").hint("Add a role to it."))
        }
        Some(view) => wait_if_new(attempt, pause, Some(view.created_at), &error),
    };
    Ok(pause.into())
}

/// For an error from a call that stores a document with principals in it.
pub async fn diagnose_principals(attempt: &Attempt<'_>, document: &PolicyDocument, error: AwsError) -> AwsResult<Halt> {
    if !error.is(Class::PrincipalUnseen) {
        return Ok(error.into());
    }
    let pause = Pause::new(WaitReason::PrincipalUnseen).on(&error);
    let mut newest = None;
    for principal in document.aws_principals() {
        if is_deleted_principal(&principal) {
            let fault = Kind::Invalid.fault(format!("the document names {principal}, a principal that was deleted"));
            // It gets a grace period, because the document may have come from a stale read.
            return Ok(pause.then_fail(SHORT_GRACE, fault.hint("Remove that principal from the document.")).into());
        }
        let is_local_role = |arn: Arn<'_>| arn.account == attempt.env.account().id && arn.resource.starts_with("role/");
        if !Arn::parse(&principal).is_some_and(is_local_role) {
            continue;
        }
        if attempt.is_fresh(&Target::role(&principal)) {
            newest = Some(attempt.env.now());
            continue;
        }
        let role = found(attempt.env.iam_reader().get_role(name_in_arn(&principal)).await)?;
        let Some(role) = role.filter(|role| role.arn == principal) else {
            let fault = Kind::Invalid.fault(format!("the principal {principal} does not exist"));
            return Ok(pause.then_fail(SHORT_GRACE, fault.hint("Check its ARN, path included.")).into());
        };
        newest = newest.max(Some(role.created_at));
    }
    Ok(wait_if_new(attempt, pause, newest, &error).into())
}

/// For a cause that looks right. If it was written recently, propagation explains the error, and the step waits until
/// the deadline. Otherwise the step fails after a grace period.
pub fn wait_if_new(attempt: &Attempt<'_>, pause: Pause, written_at: Option<Time>, error: &AwsError) -> Pause {
    let waiting_since = attempt.entry.wait.as_ref().map_or_else(|| attempt.env.now(), |wait| wait.since);
    if written_at.is_some_and(|written_at| waiting_since < written_at.plus(RECENT)) {
        return pause;
    }
    let fault = Kind::Invalid
        .fault(format!("{} keeps failing, and no recent change in IAM explains it: {}", error.action, error.message))
        .hint("Look for a mistyped principal, a service control policy, a permissions boundary or a KMS key policy.");
    pause.then_fail(LONG_GRACE, fault)
}

/// Whether any of the role's policies names the action.
///
/// Takes our own documents from the plan, since a read of them may be stale, and all others from IAM.
pub async fn role_allows(attempt: &Attempt<'_>, role: &str, action: &str) -> AwsResult<bool> {
    let (iam, holdings) = (attempt.env.iam_reader(), &attempt.plan.holdings);
    let (mut inline, mut attached) = (Vec::new(), Vec::new());
    if let Some(held) = holdings.iter().filter_map(Holding::role).find(|held| held.entity.name() == role) {
        inline.extend(held.inline_policies.values().cloned());
        attached.extend(held.policies.iter().cloned());
    } else {
        for name in iam.inline_policy_names(role).await? {
            inline.push(iam.get_inline_policy(role, &name).await?);
        }
        attached.extend(iam.attached_policies(&Principal::role(role)).await?);
        let ours = holdings.iter().filter_map(Holding::attachment).filter(|held| held.principal.name == role);
        attached.extend(ours.map(|held| held.policy.clone()));
    }
    if inline.iter().any(|document| document.allows_action(action)) {
        return Ok(true);
    }
    for arn in attached {
        let document = match holdings.iter().filter_map(Holding::policy).find(|held| held.entity.arn == arn) {
            Some(held) => held.document.clone(),
            None => iam.get_policy_version(&arn, &iam.get_policy(&arn).await?.default_version).await?,
        };
        if document.allows_action(action) {
            return Ok(true);
        }
    }
    Ok(false)
}
