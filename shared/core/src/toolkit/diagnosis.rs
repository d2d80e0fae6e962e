//! Errors that read the same for "not yet" and "never": look at the cause in IAM.
//!
//! Right and fresh: wait. Wrong: fail now. Right and old, or absent: a grace, then fail. What we wrote ourselves is
//! not looked up, since the journal outranks a read that may be stale.

use settle_spec::{Arn, PolicyDocument, Principal, name_in_arn};

use super::{Attempt, Halt, Pause};
use crate::{
    Class, Kind, Time,
    classify::{classify, found},
    limits::{LONG_GRACE, RECENT, SHORT_GRACE},
    ports::{AwsError, AwsResult},
    target::Target,
};

/// For an error from a call that names an instance profile.
pub async fn profile(at: &Attempt<'_>, arn: Option<&str>, error: AwsError) -> Result<Halt, Halt> {
    let what = match classify(&error) {
        Class::ProfileUnseen => "EC2 cannot see the profile yet",
        Class::ProfileEmpty => "EC2 cannot see the profile's role yet",
        _ => return Ok(error.into()),
    };
    let Some(arn) = arn else { return Ok(error.into()) };
    let pause = Pause::propagation(what).on(&error);
    if at.is_fresh(&Target::profile(arn)) {
        return Ok(pause.into());
    }
    let wrong = |why| Kind::Invalid.fault(format!("the instance profile {arn} {why}"));
    Ok(match found(at.env.iam_reader().get_profile(name_in_arn(arn)).await)? {
        None => pause.then_fail(SHORT_GRACE, wrong("does not exist").hint("Check its ARN, or create it.")),
        Some(view) if view.role.is_none() => {
            pause.then_fail(SHORT_GRACE, wrong("holds no role").hint("Add a role to it."))
        }
        Some(view) => unless_new(at, pause, view.created_at, &error),
    }
    .into())
}

/// For an error from a call that stores a document with principals in it.
pub async fn principals(at: &Attempt<'_>, document: &PolicyDocument, error: AwsError) -> Result<Halt, Halt> {
    if classify(&error) != Class::PrincipalUnseen {
        return Ok(error.into());
    }
    let pause = Pause::propagation("AWS cannot see a principal of the document yet").on(&error);
    let mut newest = Time::default();
    for principal in document.aws_principals() {
        if principal.starts_with("AROA") || principal.starts_with("AIDA") {
            let fault = Kind::Invalid.fault(format!("the document names {principal}, a principal that was deleted"));
            // A bucket's policy may come from a stale read.
            return Ok(pause.then_fail(SHORT_GRACE, fault.hint("Remove that principal from the document.")).into());
        }
        let account = &at.env.installation.account.id;
        if !Arn::parse(&principal).is_some_and(|arn| arn.account == account && arn.resource.starts_with("role/")) {
            continue;
        }
        if at.is_fresh(&Target::role(&principal)) {
            newest = at.env.now();
            continue;
        }
        match found(at.env.iam_reader().get_role(name_in_arn(&principal)).await)? {
            Some(role) if role.arn == principal => newest = newest.max(role.created_at),
            _ => {
                let fault = Kind::Invalid.fault(format!("the principal {principal} does not exist"));
                return Ok(pause.then_fail(SHORT_GRACE, fault.hint("Check its ARN, path included.")).into());
            }
        }
    }
    Ok(unless_new(at, pause, newest, &error).into())
}

/// For an error from a change of a function's role.
pub async fn execution_role(at: &Attempt<'_>, arn: &str, error: AwsError) -> Result<Halt, Halt> {
    let fresh = at.is_fresh(&Target::role(arn));
    let wrong = |why: &str| Kind::Invalid.fault(format!("the role {arn} {why}"));
    match classify(&error) {
        Class::RoleUnassumable => {
            let pause = Pause::propagation("Lambda cannot assume the role yet").on(&error);
            if fresh {
                return Ok(pause.into());
            }
            Ok(match found(at.env.iam_reader().get_role(name_in_arn(arn)).await)? {
                None => pause.then_fail(SHORT_GRACE, wrong("does not exist").hint("Check its ARN, or create it.")),
                Some(role) if !role.settings.trust.trusts_service("lambda") => {
                    pause.then_fail(0, wrong("does not trust Lambda").hint("Add lambda.amazonaws.com to its trust."))
                }
                Some(role) => unless_new(at, pause, role.created_at, &error),
            }
            .into())
        }
        Class::RoleUnderprivileged => {
            let pause = Pause::propagation("Lambda cannot see the role's permissions yet").on(&error);
            let Some(action) = wanted_action(&error.message) else {
                return Ok(unless_new(at, pause, Time::default(), &error).into());
            };
            if !grants(at, name_in_arn(arn), &action).await? {
                let fault = wrong(&format!("has no policy that allows {action}, which the function needs"));
                return Ok(pause
                    .then_fail(SHORT_GRACE, fault.hint(format!("Allow {action} in one of its policies.")))
                    .into());
            }
            Ok(unless_new(at, pause, if fresh { at.env.now() } else { Time::default() }, &error).into())
        }
        _ => Ok(error.into()),
    }
}

/// The cause looks right, so only its age is left to explain the error.
fn unless_new(at: &Attempt<'_>, pause: Pause, written_at: Time, error: &AwsError) -> Pause {
    let began = at.entry.wait.as_ref().map_or_else(|| at.env.now(), |wait| wait.since);
    if began < written_at.plus(RECENT) {
        return pause;
    }
    let fault = Kind::Invalid
        .fault(format!("{} keeps failing, and no recent change in IAM explains it: {}", error.action, error.message))
        .hint("Look for a mistyped principal, a service control policy, a permissions boundary or a KMS key policy.");
    pause.then_fail(LONG_GRACE, fault)
}

/// From "... does not have permissions to call SendMessage on SQS".
fn wanted_action(message: &str) -> Option<String> {
    let mut words = message.split_once("permissions to call ")?.1.split_whitespace();
    let (call, _on, service) = (words.next()?, words.next()?, words.next()?);
    Some(format!("{}:{call}", service.trim_end_matches('.').to_ascii_lowercase()))
}

/// Reads the documents of our own roles from the plan, and all others from IAM.
async fn grants(at: &Attempt<'_>, role: &str, action: &str) -> AwsResult<bool> {
    let iam = at.env.iam_reader();
    let holdings = &at.plan.holdings;
    let (inline, attached) = match holdings.iter().filter_map(|h| h.role()).find(|held| held.entity.name() == role) {
        Some(held) => (held.inline_policies.values().cloned().collect(), held.policies.iter().cloned().collect()),
        None => {
            let mut inline = Vec::new();
            for name in iam.inline_policy_names(role).await? {
                inline.push(iam.get_inline_policy(role, &name).await?);
            }
            let mut attached = iam.attached_policies(&Principal::role(role)).await?;
            let ours = holdings.iter().filter_map(|h| h.attachment()).filter(|held| held.principal.name == role);
            attached.extend(ours.map(|held| held.policy.clone()));
            (inline, attached)
        }
    };
    if inline.iter().any(|document| document.allows_action(action)) {
        return Ok(true);
    }
    for arn in attached {
        let document = match holdings.iter().filter_map(|h| h.policy()).find(|held| held.entity.arn == arn) {
            Some(held) => held.document.clone(),
            None => iam.get_policy_version(&arn, &iam.get_policy(&arn).await?.default_version).await?,
        };
        if document.allows_action(action) {
            return Ok(true);
        }
    }
    Ok(false)
}
