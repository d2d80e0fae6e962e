//! S3's checks on a bucket policy.

use crate::{aws_error::AwsError, exchange::Exchange, principals, reply::Reply};

const MAX_POLICY_BYTES: usize = 20_480;

pub async fn answer(exchange: &Exchange) -> Result<Reply, AwsError> {
    if exchange.request.action == "PutBucketPolicy" {
        check_policy(exchange, exchange.request.text("Policy")).await?;
    }
    exchange.forward().await
}

async fn check_policy(exchange: &Exchange, policy: &str) -> Result<(), AwsError> {
    let malformed = |message: &str| Err(AwsError::new(400, "MalformedPolicy", message));
    let Ok(document) = serde_json::from_str::<serde_json::Value>(policy) else {
        return malformed("Policies must be valid JSON and the first byte must be '{'");
    };
    if document["Statement"].is_null() {
        return malformed("Missing required field Statement");
    }
    if document["Statement"].as_array().is_some_and(Vec::is_empty) {
        return malformed("Could not parse the policy: Statement is empty!");
    }
    if document.to_string().len() > MAX_POLICY_BYTES {
        return malformed("Normalized policy document exceeds the maximum allowed size of 20480 bytes");
    }
    match principals::first_invalid(exchange, policy).await? {
        Some(_) => malformed("Invalid principal in policy"),
        None => Ok(()),
    }
}
