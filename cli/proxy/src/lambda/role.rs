//! Whether Lambda can assume a role.

use crate::arn::last_segment;
use crate::aws_error::AwsError;
use crate::exchange::Exchange;
use crate::lag::Fact;
use crate::principals::{trust_policy, trusts_lambda};

pub const CANNOT_ASSUME: &str = "The role defined for the function cannot be assumed by Lambda.";

/// A role that is absent, one that does not trust Lambda and one that is too new all get the same words.
pub async fn check_role(exchange: &Exchange) -> Result<(), AwsError> {
    let Some(arn) = exchange.request.param("Role") else { return Ok(()) };
    let name = last_segment(arn).to_lowercase();
    let role = exchange.proxy.upstream.iam("GetRole", &[("RoleName", last_segment(arn))]).await?;
    let facts = [Fact::Exists(format!("role/{name}")), Fact::TrustsLambda(name)];
    let is_new = facts.into_iter().any(|fact| exchange.is_news(fact, |faults| faults.lambda_role));
    if is_new || role.field("Arn").as_deref() != Some(arn) || !trusts_lambda(&trust_policy(&role)) {
        return Err(AwsError::new(400, "InvalidParameterValueException", CANNOT_ASSUME));
    }
    Ok(())
}
