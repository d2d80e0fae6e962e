//! Fails an invocation whose role is deleted or loses a policy. The emulator runs a function whatever its role.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use serde_json::json;

use super::role::CANNOT_ASSUME;
use crate::{
    arn::last_segment,
    aws_error::AwsError,
    exchange::Exchange,
    log::{self, Call},
    mutex::lock,
    reply::{FUNCTION_ERROR_HEADER, Reply},
};

/// The role as it was when each revision of a function first ran.
#[derive(Default)]
pub struct Invocations(Mutex<HashMap<String, RoleState>>);

#[derive(Clone)]
struct RoleState {
    role_id: String,
    /// The ARNs of managed policies and the names of inline ones.
    policies: BTreeSet<String>,
}

impl Invocations {
    pub async fn invoke(&self, exchange: &Exchange) -> Result<Reply, AwsError> {
        let started_ms = log::now_ms();
        let version = exchange.proxy.upstream.function(&exchange.request, exchange.request.param("Qualifier")).await?;
        let Some(role) = version["Role"].as_str().map(last_segment) else { return exchange.forward().await };
        let Some(at_start) = read_role(exchange, role).await? else {
            return Err(AwsError::new(403, "AccessDeniedException", CANNOT_ASSUME));
        };
        let revision = format!("{} {}", version["FunctionArn"], version["RevisionId"]);
        let at_first_run = lock(&self.0).entry(revision).or_insert_with(|| at_start.clone()).clone();
        let reply = exchange.forward().await?;
        let loss = match read_role(exchange, role).await? {
            None => Some("was deleted".to_owned()),
            Some(at_end) => at_first_run.loss_in(&at_start).or_else(|| at_start.loss_in(&at_end)),
        };
        // A policy that was removed and put back between the two reads shows only in the log.
        let logged_loss = || exchange.proxy.log.writes_since(started_ms).iter().find_map(|call| loss_by(call, role));
        Ok(match loss.or_else(logged_loss) {
            Some(loss) if reply.is_success() => failed(reply, &format!("The function's role {role} {loss}.")),
            _ => reply,
        })
    }
}

impl RoleState {
    fn loss_in(&self, later: &Self) -> Option<String> {
        if self.role_id != later.role_id {
            return Some("was deleted and created again".to_owned());
        }
        self.policies.difference(&later.policies).next().map(|policy| format!("lost the policy {policy}"))
    }
}

async fn read_role(exchange: &Exchange, name: &str) -> Result<Option<RoleState>, AwsError> {
    let upstream = &exchange.proxy.upstream;
    let params = [("RoleName", name)];
    let (role, managed, inline) = tokio::try_join!(
        upstream.iam("GetRole", &params),
        upstream.iam("ListAttachedRolePolicies", &params),
        upstream.iam("ListRolePolicies", &params),
    )?;
    let policies = managed.fields("PolicyArn").into_iter().chain(inline.fields("member")).collect();
    Ok(role.field("RoleId").map(|role_id| RoleState { role_id, policies }))
}

fn loss_by(call: &Call, role: &str) -> Option<String> {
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
