//! Our own statements in somebody's bucket policy. S3 has no conditional write for it, so: lease, edit, read back.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use settle_spec::PolicyDocument;

use crate::toolkit::{Attempt, Halt, Pause, StepResult, diagnosis};
use crate::{
    Kind, Time,
    digest::digest,
    inventory::{document_of, has_sid, statements_with_sid},
    limits::{RECENT, SHORT_GRACE},
    store::{self, Record},
    target::Target,
};

const MAX_POLICY_BYTES: usize = 20 * 1024;

/// The policies that our recent writes replaced. Building on a stale read of one would drop those writes.
#[derive(Default, Serialize, Deserialize)]
struct Replaced(Vec<(String, Time)>);

impl Record for Replaced {
    fn expires_at(&self, now: Time) -> Option<Time> {
        Some(now.plus(RECENT))
    }
}

pub async fn set(at: &mut Attempt<'_>, bucket: &str, sid: &str, wanted: &[Value]) -> StepResult {
    let s3 = at.env.s3();
    let key = store::key(store::target_partition(&Target::bucket(bucket)), "bucket");
    let mut replaced = store::get_or_default::<Replaced>(at.env, key).await?;
    replaced.0.retain(|(_, when)| at.env.now() < when.plus(RECENT));
    let unconfirmed = || Pause::propagation("S3 does not show the latest bucket policy yet");
    let holds = |policy: &PolicyDocument| statements_with_sid(policy, sid).same_meaning(&document_of(wanted));

    let current = read(at, bucket).await?;
    let seen = fingerprint(&current);
    if let Some((_, when)) = replaced.0.iter().find(|(old, _)| *old == seen) {
        // This step's own grace may have been spent on an earlier write.
        if at.env.now() < when.plus(SHORT_GRACE) {
            return unconfirmed().halt();
        }
        at.wait_then_go_on(unconfirmed(), SHORT_GRACE)?;
    }
    if holds(&current) {
        return Ok(());
    }
    let mut statements = current.statements();
    statements.retain(|statement| !has_sid(statement, sid) && !is_dead_grant(statement));
    statements.extend_from_slice(wanted);
    let mut next = current;
    next.0["Statement"] = statements.clone().into();
    let text = next.0.to_string();
    if text.len() > MAX_POLICY_BYTES && !wanted.is_empty() {
        let message =
            format!("the policy of bucket {bucket} would be {} bytes, and S3 allows {MAX_POLICY_BYTES}", text.len());
        return Err(Kind::Quota
            .fault(message)
            .hint("List fewer actions or prefixes, or shorten other statements.")
            .into());
    }
    // Noted before the write, which nothing that fails after it can then leave unnoted.
    let (written, earlier) = (fingerprint(&next), replaced.0.clone());
    replaced.0.retain(|(old, _)| *old != written && *old != seen);
    replaced.0.push((seen, at.env.now()));
    if !replaced.save(at.env).await? {
        return Err(store::contended().into());
    }
    let call =
        if statements.is_empty() { s3.delete_bucket_policy(bucket) } else { s3.put_bucket_policy(bucket, &text) };
    if let Err(error) = at.write(call).await {
        if !at.unanswered {
            replaced.0 = earlier;
            replaced.save(at.env).await?;
        }
        return Err(diagnosis::principals(at, &next, error).await?);
    }
    at.entry.wait.iter_mut().for_each(|wait| wait.grace_since = None);
    if holds(&read(at, bucket).await?) { Ok(()) } else { unconfirmed().halt() }
}

/// Leaves out our grants' principals, which read differently once their role is deleted. The `Sid` stands for them.
fn fingerprint(policy: &PolicyDocument) -> String {
    let mut statements = policy.statements();
    statements.iter_mut().filter(|statement| is_grant(statement)).for_each(|grant| grant["Principal"] = "*".into());
    digest(&document_of(&statements).canonical_statements(), 32)
}

/// Of any deployment.
fn is_grant(statement: &Value) -> bool {
    let digits = statement["Sid"].as_str().and_then(|sid| sid.strip_prefix("Settle")?.get(..16));
    digits.is_some_and(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// Its role was deleted. It allows nothing, and S3 takes no policy that still has it.
fn is_dead_grant(statement: &Value) -> bool {
    is_grant(statement) && statement["Principal"]["AWS"].as_str().is_some_and(|role| role.starts_with("AROA"))
}

async fn read(at: &Attempt<'_>, bucket: &str) -> Result<PolicyDocument, Halt> {
    match at.env.s3().get_bucket_policy(bucket).await {
        Err(error) if error.code == "NoSuchBucketPolicy" => Ok(document_of(&[])),
        text => match serde_json::from_str(&text?) {
            Ok(policy @ Value::Object(_)) => Ok(PolicyDocument(policy)),
            _ => Err(Kind::Internal.fault(format!("the policy of bucket {bucket} is not a JSON object")).into()),
        },
    }
}
