//! STS: the emulator lets anybody assume anything, so the role and its trust are checked here.

use std::collections::BTreeMap;

use serde_json::Value;
use settle_spec::{Arn, texts, wildcard_match};

use crate::{accounts::Identity, arn::last_segment, aws_error::AwsError, exchange::Exchange, principals, reply::Reply};

const LONGEST_CHAINED_SESSION: u32 = 3600;

pub async fn answer(exchange: &Exchange) -> Result<Reply, AwsError> {
    let (request, caller) = (&exchange.request, &exchange.identity);
    let role = request.text("RoleArn");
    let Some(arn) = Arn::parse(role).filter(|_| request.action == "AssumeRole") else {
        return exchange.forward().await;
    };
    if caller.role.is_some()
        && request.text("DurationSeconds").parse().is_ok_and(|seconds: u32| seconds > LONGEST_CHAINED_SESSION)
    {
        let message =
            "The requested DurationSeconds exceeds the 1 hour session limit for roles assumed by role chaining.";
        return Err(AwsError::new(400, "ValidationError", message));
    }
    let found =
        exchange.proxy.upstream.in_account(arn.account).iam("GetRole", &[("RoleName", last_segment(role))]).await?;
    let (keys, trust) = (condition_keys(exchange).await?, principals::trust_policy(&found));
    // A missing role gets the same answer as a wrong trust.
    if found.field("Arn").as_deref() != Some(role) || !admits(&serde_json::from_str(&trust).unwrap_or_default(), &keys)
    {
        let message = format!(
            "User: {} is not authorized to perform: sts:AssumeRole on resource: {role}",
            keys["aws:principalarn"]
        );
        return Err(AwsError::new(403, "AccessDenied", message));
    }
    let reply = exchange.forward().await?;
    if let Some(key) = reply.field("AccessKeyId") {
        exchange.proxy.sessions.record(key, Identity { account: arn.account.into(), role: Some(role.into()) });
    }
    Ok(reply)
}

/// By their names in lower case.
type Keys = BTreeMap<String, String>;

async fn condition_keys(exchange: &Exchange) -> Result<Keys, AwsError> {
    let Identity { account, role } = &exchange.identity;
    let arn = role.clone().unwrap_or_else(|| format!("arn:aws:iam::{account}:root"));
    let mut keys = Keys::from([("aws:principalaccount".into(), account.clone()), ("aws:principalarn".into(), arn)]);
    for parameter in ["ExternalId", "RoleSessionName"] {
        keys.extend(
            exchange.request.param(parameter).map(|value| (format!("sts:{}", parameter.to_lowercase()), value.into())),
        );
    }
    if let Some(role) = role {
        let tags = exchange.proxy.upstream.iam("ListRoleTags", &[("RoleName", last_segment(role))]).await?;
        let names = tags.fields("Key").into_iter().map(|key| format!("aws:principaltag/{}", key.to_lowercase()));
        keys.extend(names.zip(tags.fields("Value")));
    }
    Ok(keys)
}

fn admits(trust: &Value, keys: &Keys) -> bool {
    let (account, arn) = (&keys["aws:principalaccount"], &keys["aws:principalarn"]);
    let names = ["*", account, &format!("arn:aws:iam::{account}:root"), arn];
    let has_statement = |effect: &str| {
        principals::one_or_many(&trust["Statement"]).iter().any(|statement| {
            statement["Effect"] == effect
                && texts(&statement["Principal"]["AWS"]).any(|name| names.contains(&name.as_str()))
                && texts(&statement["Action"]).any(|action| wildcard_match(&action, "sts:AssumeRole"))
                && holds(&statement["Condition"], keys)
        })
    };
    has_statement("Allow") && !has_statement("Deny")
}

/// Only the operators that compare text for a match are known. Any other never holds.
fn holds(condition: &Value, keys: &Keys) -> bool {
    condition.as_object().into_iter().flatten().all(|(operator, tests)| {
        tests.as_object().into_iter().flatten().all(|(key, wanted)| {
            let Some(value) = keys.get(&key.to_lowercase()) else { return false };
            texts(wanted).any(|wanted| match operator.as_str() {
                "StringEquals" => wanted == *value,
                "StringLike" | "ArnLike" | "ArnEquals" => wildcard_match(&wanted, value),
                _ => false,
            })
        })
    })
}
