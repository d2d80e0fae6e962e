//! The errors that any call can meet, as each service words them.

use crate::{aws_error::AwsError, request::Request, rules::Effect};

const RESOURCE_PARAMS: [&str; 13] = [
    "RoleName",
    "UserName",
    "GroupName",
    "InstanceProfileName",
    "PolicyArn",
    "PolicyName",
    "FunctionName",
    "Bucket",
    "service",
    "AutoScalingGroupName",
    "QueueUrl",
    "TopicArn",
    "KeyId",
];

/// The error that `effect` refuses `request` with, if it is a refusal.
pub fn refusal(effect: &Effect, request: &Request, account: &str) -> Option<AwsError> {
    let action = format!("{}:{}", request.service, request.action.replace("Invoke", "InvokeFunction"));
    let denied = |reason: &str| denied(request, account, &action, reason);
    Some(match effect {
        Effect::Error(error) => error.clone(),
        Effect::Deny => denied(&format!("because no identity-based policy allows the {action} action")),
        Effect::DenyByBoundary => denied("with an explicit deny in a permissions boundary"),
        Effect::DenyByServiceControlPolicy => denied("with an explicit deny in a service control policy"),
        Effect::ExpiredToken => expired_token(&request.service),
        Effect::NoCapacity => no_capacity(request),
        Effect::Throttle | Effect::RateLimit(_) => throttled(&request.service),
        Effect::ConcurrentModification => concurrent_modification(),
        Effect::Drop
        | Effect::LoseReply
        | Effect::LandLate(_)
        | Effect::Slow(_)
        | Effect::Latency(_)
        | Effect::Hold
        | Effect::HoldReply
        | Effect::LaunchWithoutProfile
        | Effect::FailUpdate(_)
        | Effect::FailTasks(_)
        | Effect::SlowTasks(_) => return None,
    })
}

pub fn concurrent_modification() -> AwsError {
    let message = "Another request updating the entity is in progress. Please try again later.";
    AwsError::new(409, "ConcurrentModification", message)
}

fn denied(request: &Request, account: &str, action: &str, reason: &str) -> AwsError {
    let resource = RESOURCE_PARAMS.iter().find_map(|name| request.param(name)).unwrap_or("*");
    let message = format!(
        "User: arn:aws:sts::{account}:assumed-role/sandbox/{} is not authorized to perform: {action} \
         on resource: {resource} {reason}",
        request.caller
    );
    match request.service.as_str() {
        "iam" | "s3" | "sts" | "autoscaling" | "sqs" => AwsError::new(403, "AccessDenied", message),
        "sns" => AwsError::new(403, "AuthorizationError", message),
        "ec2" => AwsError::new(
            403,
            "UnauthorizedOperation",
            format!(
                "You are not authorized to perform this operation. {message}. \
                 Encoded authorization failure message: c2FuZGJveA"
            ),
        ),
        "lambda" => AwsError::new(403, "AccessDeniedException", message),
        _ => AwsError::new(400, "AccessDeniedException", message),
    }
}

fn expired_token(service: &str) -> AwsError {
    let message = "The security token included in the request is expired";
    match service {
        "iam" | "sts" | "autoscaling" | "sns" | "sqs" => AwsError::new(403, "ExpiredToken", message),
        "ec2" => AwsError::new(400, "RequestExpired", "Request has expired."),
        "s3" => AwsError::new(400, "ExpiredToken", "The provided token has expired."),
        _ => AwsError::new(403, "ExpiredTokenException", message),
    }
}

fn throttled(service: &str) -> AwsError {
    match service {
        "iam" | "sts" | "autoscaling" | "sns" => AwsError::new(400, "Throttling", "Rate exceeded"),
        "sqs" => AwsError::new(400, "RequestThrottled", "Request is throttled."),
        "ec2" => AwsError::new(503, "RequestLimitExceeded", "Request limit exceeded."),
        "lambda" => AwsError::new(429, "TooManyRequestsException", "Rate exceeded"),
        "s3" => AwsError::new(503, "SlowDown", "Please reduce your request rate."),
        _ => AwsError::new(400, "ThrottlingException", "Rate exceeded"),
    }
}

fn no_capacity(request: &Request) -> AwsError {
    let message = format!(
        "We currently do not have sufficient {} capacity in the Availability Zone you requested ({}a). \
         Our system will be working on provisioning additional capacity.",
        request.text("InstanceType"),
        request.region
    );
    AwsError::new(500, "InsufficientInstanceCapacity", message)
}
