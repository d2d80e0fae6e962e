use std::collections::BTreeSet;

use serde_json::json;

use super::observe::named;
use crate::{
    classify::found,
    model::{HeldKeyGrant, Target, WaitReason, document_of},
    toolkit::{Attempt, Pause, StepResult, diagnose_principals},
};

pub async fn create(attempt: &mut Attempt<'_>, grant: &HeldKeyGrant) -> StepResult {
    let HeldKeyGrant { key, name, role, operations, .. } = grant;
    match attempt.write(attempt.env.kms().create_grant(key, name, role, operations)).await {
        Ok(id) => attempt.entry.memo.made = Some(id),
        Err(error) => {
            let naming_the_role = document_of(&[json!({"Principal": {"AWS": role}})]);
            return Err(diagnose_principals(attempt, &naming_the_role, error).await?);
        }
    }
    Ok(())
}

/// Revokes every grant of that name. The list may lack a new one, so an id that we were told is used too.
pub async fn revoke(attempt: &mut Attempt<'_>, grant: &HeldKeyGrant) -> StepResult {
    let kms = attempt.env.kms();
    let Some(listed) = found(named(attempt.env.kms_reader(), grant).await)? else { return Ok(()) };
    let made = attempt.undoing.as_ref().and_then(|forward| forward.memo.made.clone());
    let ids: BTreeSet<_> = listed.into_iter().map(|listed| listed.id).chain(made).chain(grant.id.clone()).collect();
    for id in ids {
        found(attempt.write(kms.revoke_grant(&grant.key, &id)).await)?;
    }
    if attempt.entry.wrote {
        return Ok(());
    }
    let until = attempt.may_be_stale_until(&Target::key(&grant.key));
    attempt.wait_then_continue(Pause::new(WaitReason::KeyGrantUnseen).lasting_until(until), 0)
}
