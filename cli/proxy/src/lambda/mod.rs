//! Lambda: the check on a function's role, and updates that take time.

mod invoke;
mod role;
mod updates;

use crate::{aws_error::AwsError, exchange::Exchange, reply::Reply};
use invoke::Invocations;
use updates::Updates;

#[derive(Default)]
pub struct Lambda {
    updates: Updates,
    invocations: Invocations,
}

impl Lambda {
    pub async fn answer(&self, exchange: &Exchange) -> Result<Reply, AwsError> {
        match exchange.request.action.as_str() {
            "Invoke" if exchange.faults.check_invocations => self.invocations.invoke(exchange).await,
            "CreateFunction" => {
                role::check_role(exchange).await?;
                exchange.forward().await
            }
            "UpdateFunctionConfiguration" | "UpdateFunctionCode" | "PublishVersion" => {
                self.updates.write(exchange).await
            }
            "GetFunction" | "GetFunctionConfiguration" => self.updates.read(exchange).await,
            "UpdateAlias" => match exchange.forward().await? {
                reply if reply.status == 412 => Err(updates::stale_revision()),
                reply => Ok(reply),
            },
            _ => exchange.forward().await,
        }
    }
}
