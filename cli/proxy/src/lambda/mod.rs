//! Lambda: the check on a function's role, and updates that take time.

mod invoke;
mod role;
mod updates;

use std::collections::HashMap;
use std::sync::Mutex;

use crate::aws_error::AwsError;
use crate::exchange::Exchange;
use crate::reply::Reply;
use role::check_role;
use updates::{Update, change, stale_revision, with_update_status};

#[derive(Default)]
pub struct State {
    /// The latest update of each function.
    updates: Mutex<HashMap<String, Update>>,
    grants: invoke::Grants,
}

pub async fn answer(exchange: &Exchange) -> Result<Reply, AwsError> {
    match exchange.request.action.as_str() {
        "Invoke" if exchange.faults.check_invocations => invoke::checked(exchange).await,
        "CreateFunction" => {
            check_role(exchange).await?;
            exchange.forward().await
        }
        "UpdateFunctionConfiguration" | "UpdateFunctionCode" | "PublishVersion" => change(exchange).await,
        "GetFunction" | "GetFunctionConfiguration" => Ok(with_update_status(exchange, exchange.forward().await?)),
        "UpdateAlias" => match exchange.forward().await? {
            reply if reply.status == 412 => Err(stale_revision()),
            reply => Ok(reply),
        },
        _ => exchange.forward().await,
    }
}
