//! The checks that SQS, SNS and KMS make of a principal.

use crate::{aws_error::AwsError, exchange::Exchange, principals, reply::Reply};

pub async fn answer(exchange: &Exchange) -> Result<Reply, AwsError> {
    let request = &exchange.request;
    let names_invalid_principal =
        async |policy| Ok::<_, AwsError>(principals::first_invalid(exchange, policy).await?.is_some());
    let refusal = match request.action.as_str() {
        "SetQueueAttributes" | "CreateQueue" => {
            let policy = request.params.get("Attributes").and_then(|attributes| attributes["Policy"].as_str());
            let is_refused = names_invalid_principal(policy.unwrap_or_default()).await?;
            is_refused.then_some(("InvalidAttributeValue", "Invalid value for the parameter Policy."))
        }
        "SetTopicAttributes" if request.text("AttributeName") == "Policy" => {
            let is_refused = names_invalid_principal(request.text("AttributeValue")).await?;
            is_refused.then_some(("InvalidParameter", "Invalid parameter: Policy Error: PrincipalNotFound"))
        }
        "PutKeyPolicy" | "CreateKey" => names_invalid_principal(request.text("Policy")).await?.then_some((
            "MalformedPolicyDocumentException",
            "Policy contains a statement with one or more invalid principals.",
        )),
        "CreateGrant" => {
            let grantee = request.text("GranteePrincipal");
            let is_refused = grantee.starts_with("arn:") && !principals::is_valid(exchange, grantee).await?;
            is_refused.then_some(("InvalidArnException", "ARN does not refer to a valid principal."))
        }
        _ => None,
    };
    match refusal {
        Some((code, message)) => Err(AwsError::new(400, code, message)),
        None => exchange.forward().await,
    }
}
