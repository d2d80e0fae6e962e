use serde_json::Value;
use settle_spec::PolicyDocument;

use super::{host::PolicyHost, principal_ids::grant_sid, steps::may_be_stale};
use crate::{
    model::{CoreResult, HeldGrant, Question, has_sid, statements_with_sid},
    toolkit::{Reader, Scene, outside_arns, reread_until_shown},
};

pub fn questions<H: PolicyHost>(scene: &Scene<'_>) -> Vec<Question> {
    let (hosts, roles): (Vec<_>, Vec<_>) = H::grants(scene.spec).values().map(H::host_and_role).unzip();
    let hosts = scene.to_read(H::held).map(|held| held.host.as_str()).chain(hosts);
    let roles = outside_arns(roles.into_iter()).filter(|arn| scene.is_local(arn));
    hosts.filter(|host| is_listed::<H>(scene, host)).map(H::question).chain(roles.map(Question::role)).collect()
}

/// The right to read a host goes when it is taken off the guardrail.
pub fn is_listed<H: PolicyHost>(scene: &Scene<'_>, host: &str) -> bool {
    scene.guardrails.lists(H::GUARDRAIL, &H::arn(host, scene.account))
}

pub async fn read<H: PolicyHost>(reader: &mut Reader<'_>, host: &str) -> CoreResult<()> {
    let (env, recent) = (reader.env, reader.recent(&H::target(host), H::held));
    let read = || async {
        Ok(H::read(env, host).await?.and_then(|text| serde_json::from_str(&text).ok().map(PolicyDocument)))
    };
    let shows = |policy: &Option<PolicyDocument>, held: &HeldGrant| {
        policy.as_ref().is_some_and(|policy| statements_with_sid(policy, &held.sid).same_meaning(&held.document()))
    };
    let policy = reread_until_shown(read, &recent, shows).await;
    if let Some(mut policy) = reader.unless_denied(H::target(host), policy)? {
        if let Some(policy) = &mut policy {
            drop_removed_grants::<H>(reader, host, policy).await?;
        }
        H::policies_mut(&mut reader.answer).insert(host.into(), policy);
    }
    Ok(())
}

/// A stale read may show a grant that a rollback or a destroy has just removed. The plan would take it as made.
async fn drop_removed_grants<H: PolicyHost>(
    reader: &Reader<'_>,
    host: &str,
    policy: &mut PolicyDocument,
) -> CoreResult<()> {
    let is_held = |statement: &Value| reader.scene.held(H::held).any(|held| has_sid(statement, &held.sid));
    let (not_held, rest): (Vec<_>, Vec<_>) =
        policy.statements().into_iter().partition(|statement| grant_sid(statement).is_some() && !is_held(statement));
    if !not_held.is_empty() && may_be_stale::<H>(reader.env, host, policy).await? {
        policy.0["Statement"] = rest.into();
    }
    Ok(())
}
