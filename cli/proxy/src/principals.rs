//! The principals in trust policies, resource policies and key grants.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{
    arn::last_segment,
    aws_error::AwsError,
    exchange::Exchange,
    lag::{Fact, Lag},
    reply::Reply,
};

/// The first principal that is malformed, absent, or too new for this replica.
pub async fn first_invalid(exchange: &Exchange, document: &str) -> Result<Option<String>, AwsError> {
    let document: Value = serde_json::from_str(document).unwrap_or_default();
    let statements = one_or_many(&document["Statement"]);
    let named = statements.iter().flat_map(|statement| [&statement["Principal"], &statement["NotPrincipal"]]);
    let principals: Vec<&str> = named.flat_map(|named| one_or_many(&named["AWS"])).filter_map(Value::as_str).collect();
    for principal in principals {
        if !is_valid(exchange, principal).await? {
            return Ok(Some(principal.to_owned()));
        }
    }
    Ok(None)
}

/// The trust policy in a reply to `GetRole`.
pub fn trust_policy(role: &Reply) -> String {
    percent_decode_str(&role.field("AssumeRolePolicyDocument").unwrap_or_default()).decode_utf8_lossy().into_owned()
}

/// Whether a trust policy lets Lambda assume the role.
pub fn trusts_lambda(document: &str) -> bool {
    let document: Value = serde_json::from_str(document).unwrap_or_default();
    let has_any = |values: &Value, wanted: &[&str]| {
        let mut texts = one_or_many(values).iter().filter_map(Value::as_str);
        texts.any(|text| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(text)))
    };
    let has_statement = |effect: &str| {
        one_or_many(&document["Statement"]).iter().any(|statement| {
            statement["Effect"] == effect
                && has_any(&statement["Principal"]["Service"], &["lambda.amazonaws.com"])
                && has_any(&statement["Action"], &["sts:AssumeRole", "sts:Assume*", "sts:*", "*"])
        })
    };
    has_statement("Allow") && !has_statement("Deny")
}

/// The unique id that a deleted role leaves in a policy (`AROA...`) is invalid, as on AWS.
pub async fn is_valid(exchange: &Exchange, principal: &str) -> Result<bool, AwsError> {
    let is_account = |text: &str| text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<&str> = principal.splitn(6, ':').collect();
    let (account, resource) = match parts[..] {
        [only] => return Ok(only == "*" || is_account(only)),
        _ if principal.contains('*') => return Ok(false),
        ["arn", "aws", "sts", "", account, _] | ["arn", "aws", "iam", "", account, "root"] => {
            return Ok(is_account(account));
        }
        ["arn", "aws", "iam", "", "cloudfront", _] => return Ok(true),
        ["arn", "aws", "iam", "", account, resource] if is_account(account) => (account, resource),
        _ => return Ok(false),
    };
    let (kind, action, parameter) = match resource.split_once('/') {
        Some(("role", _)) => ("role", "GetRole", "RoleName"),
        Some(("user", _)) => ("user", "GetUser", "UserName"),
        _ => return Ok(false),
    };
    if account != exchange.proxy.account {
        return Ok(true);
    }
    let name = last_segment(resource);
    if exchange.meets_lag(Lag::Principals, &Fact::Exists(format!("{kind}/{}", name.to_lowercase()))) {
        return Ok(false);
    }
    let entity = exchange.proxy.upstream.iam(action, &[(parameter, name)]).await?;
    Ok(entity.field("Arn").is_some_and(|arn| arn.eq_ignore_ascii_case(principal)))
}

pub fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
