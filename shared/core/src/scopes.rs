//! Who may use which account and region, and how a function gets there.

use std::sync::{Arc, PoisonError};

use settle_spec::{Seconds, Spec};

use crate::{
    env::Env,
    model::{
        AwsError, AwsResult, CoreResult, Error, Fault, Kind, MEMBER_STACK_VERSION, MemberStack, Membership, Rejection,
        SETTINGS_POLICY, Scope, member_role_name,
    },
};

/// A change of `Members` or of a list of callers takes this long to reach a warm door.
const MEMBERSHIP_LIFETIME: Seconds = 30;

pub async fn membership(env: &Env) -> AwsResult<Arc<Membership>> {
    let Some(role) = &env.reach.membership_role else { return Ok(Arc::default()) };
    let cache = || env.membership.lock().unwrap_or_else(PoisonError::into_inner);
    let cached = cache().clone().filter(|(_, read_at)| env.now() < read_at.plus(MEMBERSHIP_LIFETIME));
    if let Some((membership, _)) = cached {
        return Ok(membership);
    }
    let membership = Arc::new(Membership::read(&env.iam_reader().get_inline_policy(role, SETTINGS_POLICY).await?));
    *cache() = Some((membership.clone(), env.now()));
    Ok(membership)
}

/// Why the caller may neither see nor change what lives in the scope, if that is so.
pub async fn objection(env: &Env, scope: &Scope) -> AwsResult<Option<Fault>> {
    let Some(caller) = &env.caller else { return Ok(None) };
    let account = scope.member.as_ref().unwrap_or(&env.installation.account.id);
    if let Some(asked) = caller.account.as_ref().filter(|asked| *asked != account) {
        let fault =
            Kind::Denied.fault(format!("the request is for the account {asked}, and this deployment is in another"));
        return Ok(Some(
            fault.hint("A deployment's name is unique in the installation. Check the account, or choose another name."),
        ));
    }
    let Some(member) = &scope.member else { return Ok(None) };
    let identity = &caller.identity;
    Ok(membership(env).await?.permit(caller.door, identity, member).err().map(|parameter| {
        let fault =
            Kind::Denied.fault(format!("{identity} may not use the account {member}: {parameter} does not list it"));
        fault.hint(format!("An administrator can add {member}={identity} to the template parameter {parameter}."))
    }))
}

pub async fn authorize(env: &Env, scope: &Scope) -> Result<(), Rejection> {
    objection(env, scope).await?.map_or(Ok(()), |fault| Err(fault.into()))
}

pub async fn require_member(env: &Env, scope: &Scope) -> Result<(), Rejection> {
    let home = &env.installation.account;
    if let Some(member) = &scope.member
        && !membership(env).await?.has_member(member)
    {
        let message =
            format!("the account {member} is neither this installation's, {}, nor one of its members", home.id);
        let hint = "Check that this is the installation that you meant. An account joins by deploying infra/member.yaml, \
                    and by being added to the template parameter Members.";
        return Err(Kind::Denied.fault(message).at("account").hint(hint).into());
    }
    Ok(())
}

pub fn require_region(env: &Env, scope: &Scope) -> Result<(), Fault> {
    let Some(region) = scope.region.as_ref().filter(|region| !env.reach.regions.contains(region)) else {
        return Ok(());
    };
    let own = &env.installation.account.region;
    let fault =
        Kind::Denied.fault(format!("the region {region} is neither this installation's, {own}, nor in its Regions"));
    Err(fault.at("region").hint("An administrator can add it to the template parameter Regions."))
}

/// The function with its ports leading to the scope. `session` is what a member's CloudTrail shows for its calls.
pub async fn enter(env: &Env, scope: &Scope, session: &str) -> AwsResult<Env> {
    let mut entered = env.keyed_to(scope);
    if *scope != env.connected_to {
        entered.connected_to = scope.clone();
        let unable = || AwsError::not_sent("sts:AssumeRole", "this function cannot leave its account and region");
        let account = entered.account().clone();
        env.connector.as_ref().ok_or_else(unable)?.connect(&mut entered, &account, session).await?;
    }
    Ok(entered)
}

/// Adds a member's guardrails and regions to a function that has entered it.
pub async fn with_member_stack(mut env: Env) -> AwsResult<Env> {
    if env.scope.member.is_some() {
        let role = member_role_name(&env.installation.name, SETTINGS_POLICY);
        let document = env.iam_reader().get_inline_policy(&role, SETTINGS_POLICY).await?;
        env.member_stack = Some(Arc::new(MemberStack::read(&document)));
    }
    Ok(env)
}

/// Enters the scope to make a plan there. That needs a member stack which is new enough, and allows the region.
pub async fn enter_to_plan(env: &Env, scope: &Scope, session: &str) -> CoreResult<Env> {
    let env = with_member_stack(enter(env, scope, session).await?).await?;
    let Some(stack) = &env.member_stack else { return Ok(env) };
    let (account, region) = (&env.account().id, &env.account().region);
    if stack.version < MEMBER_STACK_VERSION {
        let message = format!(
            "the member stack in {account} has version {}, and this installation needs version {MEMBER_STACK_VERSION}",
            stack.version
        );
        let hint = format!("Update the stack {}, or its StackSet, with this release's infra/member.yaml.", stack.id);
        return Err(Error::Refused(Kind::Conflict.fault(message).hint(hint)));
    }
    if !stack.regions.is_empty() && !stack.regions.contains(region) {
        let fault = Kind::Denied.fault(format!("the member {account} does not allow the region {region}")).at("region");
        return Err(Error::Refused(
            fault.hint(format!("Its administrator can add it to the parameter Regions of {}.", stack.id)),
        ));
    }
    Ok(env)
}

/// Holds the spec against the guardrails of the scope.
pub fn check_guardrails(env: &Env, spec: &Spec) -> Result<(), Fault> {
    let problems = env.guardrails().check(spec, env.account());
    if problems.is_empty() { Ok(()) } else { Err(in_scope(env, Kind::Denied.of_problems(problems))) }
}

/// A refusal names a template parameter. In a member account, this adds whose it is.
pub fn in_scope(env: &Env, fault: Fault) -> Fault {
    match env.member_stack.as_ref().filter(|_| fault.kind == Kind::Denied) {
        Some(stack) => fault.and_hint(&format!("In this account the guardrails are the parameters of {}.", stack.id)),
        None => fault,
    }
}
