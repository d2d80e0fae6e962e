//! A host shows a role as its unique id when the role is deleted, but also while it is too new for the host to see.
//!
//! It refuses a policy that still has such an id. So an edit must put the ARN back for a live role, and drop the
//! grants of a deleted one.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use settle_spec::{Arn, PolicyDocument, Seconds, name_in_arn};

use crate::{
    classify::found,
    env::Env,
    model::{CoreResult, Format, READ_LAG, SECOND_FORMAT, Target, Time},
    ports::Key,
    store::{self, Batch, Record},
};

const SID_LENGTH: usize = "Settle".len() + 16;
const RECORD_RETENTION: Seconds = 86_400;

/// Which role the statements with one `Sid` were written for, and when.
#[derive(Serialize, Deserialize)]
struct Grantee {
    role: String,
    at: Time,
}

impl Record for Grantee {
    fn expires_at(&self, now: Time) -> Option<Time> {
        Some(now.plus(RECORD_RETENTION))
    }

    fn format(&self) -> Format {
        SECOND_FORMAT
    }
}

/// The `Sid` that all statements of one grant start with, if some deployment of `settle` wrote this one.
pub fn grant_sid(statement: &Value) -> Option<&str> {
    let sid = statement["Sid"].as_str()?.get(..SID_LENGTH)?;
    sid.strip_prefix("Settle")?.bytes().all(|digit| digit.is_ascii_hexdigit()).then_some(sid)
}

/// The role's id, if the statement is a grant that shows one.
pub fn id_in_grant(statement: &Value) -> Option<&str> {
    grant_sid(statement).and(statement["Principal"]["AWS"].as_str()).filter(|role| role.starts_with("AROA"))
}

/// Call this before the statements are written.
pub async fn record_grantee(env: &Env, host: &Target, sid: &str, role: &str) -> CoreResult<()> {
    let mut batch = Batch::new(env);
    batch.overwrite(key(env, host, sid), Grantee { role: role.into(), at: env.now() });
    batch.commit().await?;
    Ok(())
}

/// The policy's statements, with ARNs for the ids of live roles and without the grants of deleted ones. An id stays
/// where neither is certain.
pub async fn resolve(env: &Env, host: &Target, policy: &PolicyDocument) -> CoreResult<Vec<Value>> {
    let is_local = |grantee: &Grantee| Arn::parse(&grantee.role).is_some_and(|arn| arn.account == env.account().id);
    let mut statements = Vec::new();
    for mut statement in policy.statements() {
        if let Some((sid, id)) = grant_sid(&statement).zip(id_in_grant(&statement))
            && let Some(grantee) = store::get::<Grantee>(env, &key(env, host, sid)).await?.filter(|it| is_local(it))
        {
            let role = found(env.iam_reader().get_role(name_in_arn(&grantee.role)).await)?;
            if role.is_some_and(|role| role.id == id) {
                statement["Principal"]["AWS"] = grantee.value.role.into();
            } else if env.now() >= grantee.at.plus(READ_LAG) {
                continue;
            }
        }
        statements.push(statement);
    }
    Ok(statements)
}

fn key(env: &Env, host: &Target, sid: &str) -> Key {
    store::key(store::target_partition(&env.scope, host), format!("grant#{sid}"))
}
