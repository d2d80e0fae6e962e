//! A host's policy can only be written whole, with no condition. So a step edits it under a lease and reads it back.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use settle_spec::PolicyDocument;

use super::host::PolicyHost;
use crate::{
    model::{Error, Kind, RECENT, SHORT_GRACE, Time, WaitReason, digest, document_of, has_sid, statements_with_sid},
    store::{self, Record},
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

/// Makes `wanted` the only statements whose `Sid` starts with `sid`.
pub async fn set<H: PolicyHost>(attempt: &mut Attempt<'_>, host: &str, sid: &str, wanted: &[Value]) -> StepResult {
    let env = attempt.env;
    let key = store::key(store::target_partition(&env.scope, &H::target(host)), H::NOUN);
    let mut replaced = store::get_or_default::<ReplacedPolicies>(env, key).await?;
    replaced.0.retain(|(_, replaced_at)| env.now() < replaced_at.plus(RECENT));
    let stale = || Pause::new(WaitReason::HostPolicyStale { service: H::SERVICE.into(), noun: H::NOUN.into() });
    let has_wanted = |policy: &PolicyDocument| statements_with_sid(policy, sid).same_meaning(&document_of(wanted));

    let current = read::<H>(attempt, host).await?;
    let seen = fingerprint(&current);
    if let Some((_, replaced_at)) = replaced.0.iter().find(|(old, _)| *old == seen) {
        // Wait out both that write and this step's own grace period. After that, somebody has restored the old policy.
        if env.now() < replaced_at.plus(SHORT_GRACE) {
            return stale().halt();
        }
        attempt.wait_then_continue(stale(), SHORT_GRACE)?;
    }
    if has_wanted(&current) {
        return Ok(());
    }
    let next = with_statements(current, sid, wanted);
    let text = next.0.to_string();
    if text.len() > H::MAX_POLICY_BYTES && !wanted.is_empty() {
        let (noun, service, limit) = (H::NOUN, H::SERVICE, H::MAX_POLICY_BYTES);
        let message =
            format!("the policy of {noun} {host} would be {} bytes, and {service} allows {limit}", text.len());
        let hint = "List fewer actions or prefixes, or shorten other statements.";
        return Err(Kind::Quota.fault(message).hint(hint).into());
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
        return Err(diagnose_principals(attempt, &next, error).await?);
    }
    // Reads of this write get a grace period of their own.
    attempt.restart_grace(&stale().reason);
    if has_wanted(&read::<H>(attempt, host).await?) { Ok(()) } else { stale().halt() }
}

fn with_statements(mut policy: PolicyDocument, sid: &str, wanted: &[Value]) -> PolicyDocument {
    let mut statements = policy.statements();
    statements.retain(|statement| !has_sid(statement, sid) && !is_grant_to_deleted_role(statement));
    statements.extend_from_slice(wanted);
    policy.0["Statement"] = statements.into();
    policy
}

/// Ignores the principals of our grants, which read differently once their role is deleted. The `Sid` implies them.
fn fingerprint(policy: &PolicyDocument) -> String {
    let mut statements = policy.statements();
    for grant in statements.iter_mut().filter(|statement| is_grant(statement)) {
        grant["Principal"] = "*".into();
    }
    digest(&document_of(&statements).canonical_statements(), 32)
}

/// Whether some deployment of `settle` wrote the statement.
fn is_grant(statement: &Value) -> bool {
    let digits = statement["Sid"].as_str().and_then(|sid| sid.strip_prefix("Settle")?.get(..16));
    digits.is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// Such a grant allows nothing, and AWS refuses any policy that still has it.
fn is_grant_to_deleted_role(statement: &Value) -> bool {
    is_grant(statement) && statement["Principal"]["AWS"].as_str().is_some_and(|role| role.starts_with("AROA"))
}

async fn read<H: PolicyHost>(attempt: &Attempt<'_>, host: &str) -> Result<PolicyDocument, Halt> {
    let Some(text) = H::read(attempt.env, host).await? else { return Ok(document_of(&[])) };
    match serde_json::from_str(&text) {
        Ok(policy @ Value::Object(_)) => Ok(PolicyDocument(policy)),
        _ => Err(Kind::Internal.fault(format!("the policy of {} {host} is not a JSON object", H::NOUN)).into()),
    }
}
