//! Auto Scaling tries a launch before it accepts a template, so it refuses a profile that EC2 would refuse.

use crate::{aws_error::AwsError, ec2::check_profile_of_template, exchange::Exchange, reply::Reply};

pub async fn answer(exchange: &Exchange) -> Result<Reply, AwsError> {
    let request = &exchange.request;
    if matches!(request.action.as_str(), "CreateAutoScalingGroup" | "UpdateAutoScalingGroup") {
        let prefixes = request.params.keys().filter_map(|name| {
            name.strip_suffix(".LaunchTemplateId").or_else(|| name.strip_suffix(".LaunchTemplateName"))
        });
        for prefix in prefixes {
            check_profile_of_template(exchange, prefix).await.map_err(|error| {
                let message = format!("You must use a valid fully-formed launch template. {}", error.message);
                AwsError::new(400, "ValidationError", message)
            })?;
        }
    }
    exchange.forward().await
}
