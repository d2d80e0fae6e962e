//! Whether Lambda can assume a role.

use crate::{
    arn::last_segment,
    aws_error::AwsError,
    exchange::Exchange,
    lag::{Fact, Lag},
    principals::{trust_policy, trusts_lambda},
};

pub const CANNOT_ASSUME: &str = "The role defined for the function cannot be assumed by Lambda.";

/// A role that is absent, one that does not trust Lambda and one that is too new all get the same error.
pub async fn check_role(exchange: &Exchange) -> Result<(), AwsError> {
    let Some(arn) = exchange.request.param("Role") else { return Ok(()) };
    let name = last_segment(arn).to_lowercase();
    let role = exchange.proxy.upstream.iam("GetRole", &[("RoleName", last_segment(arn))]).await?;
    let is_assumable = role.field("Arn").as_deref() == Some(arn)
        && trusts_lambda(&trust_policy(&role))
        && !exchange.meets_lag(Lag::LambdaRole, &Fact::Exists(format!("role/{name}")))
        && !exchange.meets_lag(Lag::LambdaRole, &Fact::TrustsLambda(name));
    if !is_assumable {
        return Err(AwsError::new(400, "InvalidParameterValueException", CANNOT_ASSUME));
    }
    Ok(())
}
