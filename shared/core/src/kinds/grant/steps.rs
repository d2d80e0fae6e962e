//! A host's policy can only be written whole, with no condition. So a step edits it under a lease and reads it back.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use settle_spec::PolicyDocument;

use super::{
    host::PolicyHost,
    principal_ids::{self, grant_sid, id_in_grant},
};
use crate::{
    classify::Class,
    env::Env,
    model::{CoreResult, Error, Kind, READ_LAG, RECENT, SHORT_GRACE, Time, WaitReason, digest, document_of, has_sid},
    store::{self, Record, Stored},
    toolkit::{Attempt, Halt, Pause, StepResult, diagnose_principals},
};

/// The fingerprint of each policy that we replaced recently, and when. A read that shows one of them is stale, and an
/// edit based on it would drop our later writes.
#[derive(Default, Serialize, Deserialize)]
struct ReplacedPolicies(Vec<(String, Time)>);

impl Record for ReplacedPolicies {
    fn expires_at(&self, now: Time) -> Option<Time> {
        Some(now.plus(RECENT))
    }
}

async fn replaced_policies<H: PolicyHost>(env: &Env, host: &str) -> CoreResult<Stored<ReplacedPolicies>> {
    let key = store::key(store::target_partition(&env.scope, &H::target(host)), H::NOUN);
    store::get_or_default(env, key).await
}

/// Whether a read that shows `policy` may be from before one of our writes.
pub async fn may_be_stale<H: PolicyHost>(env: &Env, host: &str, policy: &PolicyDocument) -> CoreResult<bool> {
    let (replaced, seen) = (replaced_policies::<H>(env, host).await?, fingerprint(policy));
    Ok(replaced.0.iter().any(|(old, replaced_at)| *old == seen && env.now() < replaced_at.plus(H::STALE_FOR)))
}

/// Makes `wanted` the only statements whose `Sid` starts with `sid`.
pub async fn set<H: PolicyHost>(attempt: &mut Attempt<'_>, host: &str, sid: &str, wanted: &[Value]) -> StepResult {
    let env = attempt.env;
    let mut replaced = replaced_policies::<H>(env, host).await?;
    replaced.0.retain(|(_, replaced_at)| env.now() < replaced_at.plus(RECENT));
    let stale = || Pause::new(WaitReason::HostPolicyStale { service: H::SERVICE.into(), noun: H::NOUN.into() });
    let unresolved = || Pause::new(WaitReason::PrincipalIdUnresolved);

    let current = read::<H>(attempt, host).await?;
    let seen = fingerprint(&current);
    if let Some((_, replaced_at)) = replaced.0.iter().find(|(old, _)| *old == seen) {
        // Wait out both that write and this step's own grace period. After that, somebody has restored the old policy.
        if env.now() < replaced_at.plus(H::STALE_FOR) {
            return stale().halt();
        }
        attempt.wait_then_continue(stale(), SHORT_GRACE)?;
    }
    let mut statements = principal_ids::resolve(env, &H::target(host), &current).await?;
    // `resolve` leaves out our own statements too if their role is deleted, and they are still to be removed then.
    let has_dead_grant = statements.len() < current.statements().len();
    if has_wanted(attempt, &statements, sid, wanted) && !(wanted.is_empty() && has_dead_grant) {
        return Ok(());
    }
    // The host takes the id of a live role once it can see that role. One that it goes on refusing is dead.
    let are_ids_dead = attempt.wait_then_continue(unresolved(), READ_LAG).is_ok();
    let is_dead = |statement: &Value| are_ids_dead && id_in_grant(statement).is_some();
    statements.retain(|statement| !has_sid(statement, sid) && !is_dead(statement));
    let has_ids = statements.iter().any(|statement| id_in_grant(statement).is_some());
    let mut next = current;
    next.0["Statement"] = [&statements, wanted].concat().into();
    let text = next.0.to_string();
    if text.len() > H::MAX_POLICY_BYTES && !wanted.is_empty() {
        let (noun, service, limit) = (H::NOUN, H::SERVICE, H::MAX_POLICY_BYTES);
        let message =
            format!("the policy of {noun} {host} would be {} bytes, and {service} allows {limit}", text.len());
        let hint = "Grant less in it, or shorten other statements.";
        return Err(Kind::Quota.fault(message).hint(hint).into());
    }

    if let Some(role) = wanted.first().and_then(|statement| statement["Principal"]["AWS"].as_str()) {
        principal_ids::record_grantee(env, &H::target(host), sid, role).await?;
    }
    // Save the old fingerprint first, so that a crash after the write cannot lose it.
    let (written, replaced_before) = (fingerprint(&next), replaced.0.clone());
    replaced.0.retain(|(old, _)| *old != written && *old != seen);
    replaced.0.push((seen, env.now()));
    if !replaced.save(env).await? {
        return Err(Error::Contended.into());
    }
    let policy = (!next.statements().is_empty()).then_some(text.as_str());
    if let Err(error) = attempt.write(H::write(env, host, policy)).await {
        if !attempt.unanswered {
            replaced.0 = replaced_before;
            replaced.save(env).await?;
        }
        if has_ids && error.is(Class::PrincipalUnseen) {
            return attempt.wait_then_continue(unresolved(), READ_LAG).and_then(|()| unresolved().halt());
        }
        return Err(diagnose_principals(attempt, &next, error).await?);
    }
    // Reads of this write get a grace period of their own.
    attempt.restart_grace(&stale().reason);
    if has_wanted(attempt, &read::<H>(attempt, host).await?.statements(), sid, wanted) {
        Ok(())
    } else {
        stale().halt()
    }
}

/// Once the host has accepted this step's write, an id in our own statements can only be that of the wanted role.
fn has_wanted(attempt: &Attempt<'_>, statements: &[Value], sid: &str, wanted: &[Value]) -> bool {
    let mut ours: Vec<_> = statements.iter().filter(|statement| has_sid(statement, sid)).cloned().collect();
    if let Some(first) = wanted.first().filter(|_| attempt.entry.wrote) {
        for statement in ours.iter_mut().filter(|statement| id_in_grant(statement).is_some()) {
            statement["Principal"] = first["Principal"].clone();
        }
    }
    document_of(&ours).same_meaning(&document_of(wanted))
}

/// Ignores the principals of our grants, which read differently once their role is deleted. The `Sid` implies them.
fn fingerprint(policy: &PolicyDocument) -> String {
    let mut statements = policy.statements();
    for grant in statements.iter_mut().filter(|statement| grant_sid(statement).is_some()) {
        grant["Principal"] = "*".into();
    }
    digest(&document_of(&statements).canonical_statements(), 32)
}

async fn read<H: PolicyHost>(attempt: &Attempt<'_>, host: &str) -> Result<PolicyDocument, Halt> {
    let Some(text) = H::read(attempt.env, host).await? else { return Ok(document_of(&[])) };
    match serde_json::from_str(&text) {
        Ok(policy @ Value::Object(_)) => Ok(PolicyDocument(policy)),
        _ => Err(Kind::Internal.fault(format!("the policy of {} {host} is not a JSON object", H::NOUN)).into()),
    }
}
