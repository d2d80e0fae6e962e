//! IAM: contention, and the record of what consumers have yet to learn.

mod checks;
mod entity;
mod pages;
mod stale;
mod wording;

use tokio::time::{Instant, sleep_until};

use crate::{
    aws_error::AwsError,
    errors,
    exchange::Exchange,
    lag::{Fact, Lag},
    principals,
    reply::Reply,
    xml,
};
use entity::{Entity, Kind};

#[derive(Default)]
pub struct Iam {
    old_answers: stale::OldAnswers,
}

impl Iam {
    pub async fn answer(&self, exchange: &Exchange) -> Result<Reply, AwsError> {
        checks::aws_policy_exists(&exchange.request)?;
        let reply = match Entity::target_of(&exchange.request) {
            Some(target) if exchange.request.is_write() => self.write(exchange, &target).await?,
            _ => self.read(exchange).await?,
        };
        wording::as_on_aws(&exchange.request, reply)
    }

    async fn read(&self, exchange: &Exchange) -> Result<Reply, AwsError> {
        let old_answer = self.old_answers.for_read(exchange);
        // A replica that has not seen a creation may still show an earlier entity of that name.
        if let Some(target) = Entity::target_of(&exchange.request)
            && let Some(creation) = exchange.proxy.changes.behind(&Fact::Exists(target.key()))
            && !old_answer.as_ref().is_some_and(|old| old.outdated_by.is_before(&creation))
            && exchange.meets_lag_of(Lag::IamReads, &creation)
        {
            return Err(target.not_found());
        }
        let reply = match old_answer {
            Some(old_answer) => old_answer.reply,
            None => exchange.forward().await?,
        };
        Ok(match exchange.request.action.as_str() {
            "GetAccountSummary" => with_quotas(exchange, reply),
            action if action.starts_with("List") && reply.is_success() => pages::requested_page(exchange, reply),
            _ => reply,
        })
    }

    async fn write(&self, exchange: &Exchange, target: &Entity<'_>) -> Result<Reply, AwsError> {
        let proxy = &exchange.proxy;
        let _entity_lock = if exchange.faults.write_time.is_zero() {
            proxy.locks.wait_for(&target.key()).await
        } else if let Some(lock) = proxy.locks.try_take(&target.key()) {
            lock
        } else {
            exchange.note_fault("writeTime");
            return Err(errors::concurrent_modification());
        };
        let locked_until = Instant::now() + exchange.faults.write_time;
        checks::before_write(exchange, target).await?;
        let facts = facts_made(exchange, target).await?;
        let old_answers = stale::read_before_write(exchange).await?;
        let reply = exchange.forward().await?;
        if reply.is_success() {
            let change = exchange.change();
            self.old_answers.keep(old_answers, &change);
            for fact in facts {
                proxy.changes.record(fact, change.clone());
            }
            if exchange.request.action == format!("Delete{}", target.kind.noun()) {
                proxy.changes.forget(&Fact::Deletable(target.key()));
            }
            sleep_until(locked_until).await;
        }
        Ok(reply)
    }
}

/// What the write will have made true if it succeeds.
async fn facts_made(exchange: &Exchange, target: &Entity<'_>) -> Result<Vec<Fact>, AwsError> {
    let request = &exchange.request;
    let is_detachment = ["Detach", "RemoveRoleFrom"].iter().any(|verb| request.action.starts_with(verb));
    Ok(match request.action.as_str() {
        action if action == format!("Create{}", target.kind.noun()) => vec![Fact::Exists(target.key())],
        _ if is_detachment => Entity::all_in(request).iter().map(|entity| Fact::Deletable(entity.key())).collect(),
        "DeleteRolePolicy" | "DeletePolicyVersion" => vec![Fact::Deletable(target.key())],
        "AddRoleToInstanceProfile" => vec![Fact::ProfileHasRole(target.name.to_lowercase())],
        "UpdateAssumeRolePolicy" => {
            let role = exchange.proxy.upstream.iam("GetRole", &[(Kind::Role.parameter(), target.name)]).await?;
            let trusted_before = principals::trusts_lambda(&principals::trust_policy(&role));
            if trusted_before { Vec::new() } else { vec![Fact::TrustsLambda(target.name.to_lowercase())] }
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
            Some(xml::replace(xml::named(entry, "value").next()?, format!("<value>{quota}</value>")))
        });
        quotas.collect()
    });
    summary.with_body(body)
}
