//! Fails an invocation whose role is taken from under it. The emulator runs a function whatever its role.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use serde_json::json;

use super::role::CANNOT_ASSUME;
use crate::arn::last_segment;
use crate::aws_error::AwsError;
use crate::exchange::Exchange;
use crate::log::{self, Call};
use crate::mutex::lock;
use crate::reply::{FUNCTION_ERROR_HEADER, Reply};

/// The role as each revision of a function first ran with it.
#[derive(Default)]
pub struct Grants(Mutex<HashMap<String, Grant>>);

#[derive(Clone)]
struct Grant {
    role_id: String,
    /// The ARNs of managed policies and the names of inline ones.
    policies: BTreeSet<String>,
}

pub async fn checked(exchange: &Exchange) -> Result<Reply, AwsError> {
    let (proxy, request) = (&exchange.proxy, &exchange.request);
    let started_ms = log::now_ms();
    let version = proxy.upstream.function(request, request.param("Qualifier")).await?;
    let Some(role) = version["Role"].as_str().map(last_segment) else { return exchange.forward().await };
    let Some(at_start) = grant_of(exchange, role).await? else {
        return Err(AwsError::new(403, "AccessDeniedException", CANNOT_ASSUME));
    };
    let revision = format!("{} {}", version["FunctionArn"], version["RevisionId"]);
    let at_first = lock(&proxy.lambda.grants.0).entry(revision).or_insert_with(|| at_start.clone()).clone();
    let reply = exchange.forward().await?;
    let loss = match grant_of(exchange, role).await? {
        None => Some("was deleted".to_owned()),
        Some(at_end) => at_first.loss_in(&at_start).or_else(|| at_start.loss_in(&at_end)),
    };
    // A policy that was removed and put back between those two looks shows only in the log.
    let removals = || proxy.log.writes_since(started_ms).into_iter().find_map(|call| removal_from(role, &call));
    Ok(match loss.or_else(removals) {
        Some(loss) if reply.is_success() => failed(reply, &format!("The function's role {role} {loss}.")),
        _ => reply,
    })
}

impl Grant {
    fn loss_in(&self, later: &Self) -> Option<String> {
        if self.role_id != later.role_id {
            return Some("was deleted and created again".to_owned());
        }
        self.policies.difference(&later.policies).next().map(|policy| format!("lost the policy {policy}"))
    }
}

async fn grant_of(exchange: &Exchange, role: &str) -> Result<Option<Grant>, AwsError> {
    let (upstream, named) = (&exchange.proxy.upstream, [("RoleName", role)]);
    let (role, managed, inline) = tokio::try_join!(
        upstream.iam("GetRole", &named),
        upstream.iam("ListAttachedRolePolicies", &named),
        upstream.iam("ListRolePolicies", &named),
    )?;
    let policies = managed.fields("PolicyArn").into_iter().chain(inline.fields("member")).collect();
    Ok(role.field("RoleId").map(|role_id| Grant { role_id, policies }))
}

fn removal_from(role: &str, call: &Call) -> Option<String> {
    let policy = match call.action.as_str() {
        "DetachRolePolicy" => call.parameter("PolicyArn")?,
        "DeleteRolePolicy" => call.parameter("PolicyName")?,
        _ => return None,
    };
    call.parameter("RoleName")?.eq_ignore_ascii_case(role).then(|| format!("lost the policy {policy}"))
}

/// What a function answers when AWS denies it a call.
fn failed(mut reply: Reply, message: &str) -> Reply {
    reply.set_header(FUNCTION_ERROR_HEADER, "Unhandled");
    reply.with_body(json!({"errorType": "AccessDeniedException", "errorMessage": message}).to_string())
}
