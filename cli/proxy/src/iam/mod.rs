//! IAM: contention, and the record of what consumers have yet to learn.

mod checks;
mod entity;
mod pages;
mod stale;
mod wording;

use crate::aws_error::AwsError;
use crate::exchange::Exchange;
use crate::lag::Fact;
use crate::reply::Reply;
use crate::{errors, principals, xml};
use entity::{Entity, Kind};

#[derive(Default)]
pub struct State {
    old_answers: stale::OldAnswers,
}

pub async fn answer(exchange: &Exchange) -> Result<Reply, AwsError> {
    checks::aws_policy_exists(&exchange.request)?;
    let reply = match Entity::target_of(&exchange.request) {
        Some(target) if exchange.request.is_write() => write(exchange, &target).await?,
        _ => read(exchange).await?,
    };
    wording::as_on_aws(&exchange.request, reply)
}

async fn read(exchange: &Exchange) -> Result<Reply, AwsError> {
    let request = &exchange.request;
    let old_answer = exchange.proxy.iam.old_answers.for_read(exchange);
    let reply = match (old_answer, Entity::target_of(request)) {
        (_, Some(target)) if exchange.is_news(Fact::Exists(target.key()), |faults| faults.iam_reads) => {
            return Err(target.not_found());
        }
        (Some(reply), _) => reply,
        (None, _) => exchange.forward().await?,
    };
    Ok(match request.action.as_str() {
        "GetAccountSummary" => with_quotas(exchange, reply),
        action if action.starts_with("List") && reply.is_success() => pages::cut(exchange, reply),
        _ => reply,
    })
}

async fn write(exchange: &Exchange, target: &Entity<'_>) -> Result<Reply, AwsError> {
    let (proxy, write_time) = (&exchange.proxy, exchange.faults.write_time);
    let _occupied = match write_time.is_zero() {
        true => proxy.locks.wait_for(&target.key()).await,
        false => proxy.locks.try_take(&target.key()).ok_or_else(errors::concurrent_modification)?,
    };
    let done = tokio::time::Instant::now() + write_time;
    checks::before_write(exchange, target).await?;
    let facts = facts_made(exchange, target).await?;
    let old_answers = stale::ask_before_write(exchange).await?;
    let reply = exchange.forward().await?;
    if reply.is_success() {
        let change = exchange.change();
        proxy.iam.old_answers.keep(old_answers, &change);
        for fact in facts {
            proxy.changes.record(fact, change.clone());
        }
        if exchange.request.action == format!("Delete{}", target.kind.noun()) {
            proxy.changes.forget(&Fact::Freed(target.key()));
        }
        tokio::time::sleep_until(done).await;
    }
    Ok(reply)
}

/// What the write will have made true if it succeeds.
async fn facts_made(exchange: &Exchange, target: &Entity<'_>) -> Result<Vec<Fact>, AwsError> {
    let request = &exchange.request;
    let frees_both = ["Detach", "RemoveRoleFrom"].iter().any(|verb| request.action.starts_with(verb));
    Ok(match request.action.as_str() {
        action if action == format!("Create{}", target.kind.noun()) => vec![Fact::Exists(target.key())],
        _ if frees_both => Entity::all_in(request).iter().map(|entity| Fact::Freed(entity.key())).collect(),
        "DeleteRolePolicy" | "DeletePolicyVersion" => vec![Fact::Freed(target.key())],
        "AddRoleToInstanceProfile" => vec![Fact::ProfileHasRole(target.name.to_lowercase())],
        "UpdateAssumeRolePolicy" => {
            let role = exchange.proxy.upstream.iam("GetRole", &[(Kind::Role.parameter(), target.name)]).await?;
            let trusted = principals::trusts_lambda(&principals::trust_policy(&role));
            Vec::from_iter((!trusted).then(|| Fact::TrustsLambda(target.name.to_lowercase())))
        }
        _ => Vec::new(),
    })
}

fn with_quotas(exchange: &Exchange, summary: Reply) -> Reply {
    let faults = &exchange.faults;
    let body = xml::edit(&summary.text(), |root| {
        let quotas = xml::named(root, "entry").filter_map(|entry| {
            let quota = match xml::text_of(entry, "key") {
                "AttachedPoliciesPerRoleQuota" => faults.policies_per_role,
                "AttachedPoliciesPerUserQuota" => faults.policies_per_user,
                "AttachedPoliciesPerGroupQuota" => faults.policies_per_group,
                "AssumeRolePolicySizeQuota" => faults.trust_policy_size,
                _ => return None,
            };
            Some((xml::named(entry, "value").next()?.range(), format!("<value>{quota}</value>")))
        });
        quotas.collect()
    });
    summary.with_body(body)
}
