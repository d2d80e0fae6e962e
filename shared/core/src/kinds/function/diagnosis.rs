//! Tells "not yet" from "never" when Lambda refuses a role. An `Err` means that the lookup in IAM failed.

use settle_spec::{Seconds, name_in_arn};

use crate::{
    classify::{Class, found},
    model::{AwsError, AwsResult, Fault, Holding, Kind, SHORT_GRACE, Target, WaitReason},
    toolkit::{Attempt, Halt, Pause, role_allows, wait_if_new},
};

/// How long a check may be refused for a role that was just written. The same errors can be permanent.
const NEW_ROLE_GRACE: Seconds = 120;

pub async fn diagnose_execution_role(attempt: &Attempt<'_>, arn: &str, error: AwsError) -> AwsResult<Halt> {
    Ok(if error.is(Class::RoleUnassumable) {
        diagnose_trust(attempt, arn, &error).await?.into()
    } else if error.is(Class::RoleUnderprivileged) {
        diagnose_permissions(attempt, arn, &error).await?.into()
    } else {
        error.into()
    })
}

/// An invocation can be refused for the role even after Lambda has accepted that role for the function.
pub fn diagnose_check(attempt: &Attempt<'_>, function: &str, error: &AwsError, fault: Fault) -> Halt {
    let mut held = attempt.plan.holdings.iter().filter_map(Holding::function);
    let role = held.find(|held| held.name == function).map_or("", |held| &held.role);
    let (reason, hint) = if error.is(Class::RoleUnassumable) {
        (
            WaitReason::RoleUnassumable,
            format!("Check that {role} trusts lambda.amazonaws.com, and with no condition that fails."),
        )
    } else {
        (
            WaitReason::PermissionsUnseen,
            format!("Allow {role} the function's KMS key, network interfaces and file system."),
        )
    };
    let grace = if attempt.is_fresh(&Target::role(role)) { NEW_ROLE_GRACE } else { SHORT_GRACE };
    Pause::new(reason).on(error).then_fail(grace, fault.hint(hint)).into()
}

async fn diagnose_trust(attempt: &Attempt<'_>, arn: &str, error: &AwsError) -> AwsResult<Pause> {
    let pause = Pause::new(WaitReason::RoleUnassumable).on(error);
    if attempt.is_fresh(&Target::role(arn)) {
        return Ok(pause);
    }
    Ok(match found(attempt.env.iam_reader().get_role(name_in_arn(arn)).await)? {
        None => pause.then_fail(SHORT_GRACE, wrong_role(arn, "does not exist").hint("Check its ARN, or create it.")),
        Some(role) if !role.settings.trust.trusts_service("lambda") => {
            pause.then_fail(0, wrong_role(arn, "does not trust Lambda").hint("Add lambda.amazonaws.com to its trust."))
        }
        Some(role) => wait_if_new(attempt, pause, Some(role.created_at), error),
    })
}

async fn diagnose_permissions(attempt: &Attempt<'_>, arn: &str, error: &AwsError) -> AwsResult<Pause> {
    let pause = Pause::new(WaitReason::PermissionsUnseen).on(error);
    let Some(action) = missing_action(&error.message) else { return Ok(wait_if_new(attempt, pause, None, error)) };
    if !role_allows(attempt, name_in_arn(arn), &action).await? {
        let fault = wrong_role(arn, &format!("has no policy that allows {action}, which the function needs"));
        return Ok(pause.then_fail(SHORT_GRACE, fault.hint(format!("Allow {action} in one of its policies."))));
    }
    let written_at = attempt.is_fresh(&Target::role(arn)).then(|| attempt.env.now());
    Ok(wait_if_new(attempt, pause, written_at, error))
}

fn wrong_role(arn: &str, why: &str) -> Fault {
    Kind::Invalid.fault(format!("the role {arn} {why}"))
}

/// Finds `sqs:SendMessage` in "... does not have permissions to call SendMessage on SQS".
fn missing_action(message: &str) -> Option<String> {
    let mut words = message.split_once("permissions to call ")?.1.split_whitespace();
    let (call, _on, service) = (words.next()?, words.next()?, words.next()?);
    Some(format!("{}:{call}", service.trim_end_matches('.').to_ascii_lowercase()))
}
