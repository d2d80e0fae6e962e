//! The one table that says what an AWS error means.

use settle_spec::wildcard_match;

use crate::model::{AwsError, AwsResult, Error, Fault, Kind, Reason, Rejection, Signal, TaskError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Contention,
    Throttled,
    /// No answer, or a server's error: the call may have worked.
    ServerFault,
    Capacity,
    Credentials,
    Denied,
    Invalid,
    Quota,
    /// A dry run that would have worked.
    Success,

    // The rest read the same for "not yet" and for "never". The step that met one looks for the cause.
    NotFound,
    AlreadyExists,
    StillInUse,
    ProfileFull,
    ProfileUnseen,
    ProfileEmpty,
    PrincipalUnseen,
    RoleUnassumable,
    RoleUnderprivileged,
    AssociationChanged,
    TokenUsed,
}

use Class::*;

/// Action, wire code, a fragment of the message, class. `*` is a wildcard in the first two; the first match wins.
#[rustfmt::skip]
const TABLE: &[(&str, &str, &str, Class)] = &[
    // An invocation meets these while the function's new role spreads, and also when that role is wrong.
    ("lambda:InvokeFunction", "AccessDeniedException", "cannot be assumed by Lambda", RoleUnassumable),
    ("lambda:InvokeFunction", "KMSAccessDeniedException", "", RoleUnderprivileged),
    ("lambda:InvokeFunction", "EC2AccessDeniedException", "", RoleUnderprivileged),
    ("lambda:InvokeFunction", "EFSMountFailureException", "", RoleUnderprivileged),
    // Why a task of a rollout stopped, by its `stopCode`. A denial there is the execution role's, and not ours.
    ("ecs:StartTask", "*", "unable to assume", RoleUnassumable),
    ("ecs:StartTask", "TaskFailedToStart", "AccessDenied", RoleUnderprivileged),
    ("ecs:StartTask", "TaskFailedToStart", "not authorized", RoleUnderprivileged),
    ("ecs:StartTask", "TaskFailedToStart", "403 Forbidden", RoleUnderprivileged),
    ("ecs:StartTask", "TaskFailedToStart", "ResourceNotFoundException", NotFound),
    ("ecs:StartTask", "TaskFailedToStart", "not found", NotFound),
    ("ecs:StartTask", "*", "", Invalid),

    // Another service's error, nested in the message, outranks the wrapper's code.
    ("*", "*", "Error Code: AccessDenied", Denied),
    ("*", "*", "Error Code: UnauthorizedOperation", Denied),
    ("*", "*", "Error Code: ExpiredToken", Credentials),
    ("*", "*", "Error Code: Throttling", Throttled),

    ("*", "ExpiredToken*", "", Credentials),
    ("*", "RequestExpired", "", Credentials),
    // With "(Service:" in the message, the rejected session is one that a service just made for a role.
    ("*", "InvalidClientTokenId", "(Service:", RoleUnassumable),
    ("*", "UnrecognizedClientException", "(Service:", RoleUnassumable),
    ("*", "InvalidClientTokenId", "", Credentials),
    ("*", "UnrecognizedClientException", "", Credentials),
    ("*", "InvalidAccessKeyId", "", Credentials),
    ("*", "SignatureDoesNotMatch", "", Credentials),
    ("*", "InvalidSignatureException", "", Credentials),
    ("ec2:*", "AuthFailure", "image", Denied),
    ("ec2:*", "AuthFailure", "", Credentials),
    ("states:*", "*", "authorized to assume the provided role", RoleUnassumable),
    ("*", "AccessDenied*", "", Denied),
    ("sts:*", "RegionDisabledException", "", Denied),
    ("*", "UnauthorizedOperation", "", Denied),
    ("ec2:*", "SsmAccessDenied", "", Denied),
    ("ec2:*", "AuthFailure.ServiceLinkedRoleCreationNotPermitted", "", Denied),
    ("ec2:*", "PendingVerification", "", Denied),
    ("ec2:*", "Blocked", "", Denied),
    ("ec2:*", "OptInRequired", "", Denied),
    ("*", "Throttling*", "", Throttled),
    ("*", "RequestLimitExceeded", "", Throttled),
    ("*", "TooManyRequestsException", "", Throttled),
    ("*", "ProvisionedThroughputExceededException", "", Throttled),
    ("*", "EC2ThrottledException", "", Throttled),
    ("*", "SlowDown", "", Throttled),
    ("*", "ServiceFailure", "", ServerFault),
    ("*", "InternalFailure", "", ServerFault),
    ("*", "InternalError", "", ServerFault),
    ("*", "RequestTimeout*", "", ServerFault),

    ("iam:*", "MalformedPolicyDocument", "Invalid principal in policy", PrincipalUnseen),
    ("iam:*", "NoSuchEntity", "", NotFound),
    ("iam:*", "EntityAlreadyExists", "", AlreadyExists),
    ("iam:*", "ConcurrentModification", "", Contention),
    ("iam:*", "EntityTemporarilyUnmodifiable", "", Contention),
    ("iam:*", "DeleteConflict", "Cannot delete the default version", Invalid),
    ("iam:*", "DeleteConflict", "", StillInUse),
    ("iam:*", "LimitExceeded", "InstanceSessionsPerInstanceProfile", ProfileFull),
    // This is a quota, although the SDKs count this name as a throttle.
    ("iam:*", "LimitExceeded", "", Quota),

    ("ec2:*", "InvalidParameterValue", "Invalid IAM Instance Profile", ProfileUnseen),
    ("ec2:*", "InvalidParameterValue", "has no associated IAM Roles", ProfileEmpty),
    ("ec2:*", "IncorrectState", "InstanceIdentityProfileNotFound", ProfileUnseen),
    ("ec2:*", "IncorrectState", "association", AssociationChanged),
    ("ec2:*", "InvalidAssociationID.NotFound", "", AssociationChanged),
    ("ec2:*", "InvalidInstanceID.NotFound", "", NotFound),
    ("ec2:DescribeLaunchTemplateVersions", "InvalidLaunchTemplate*NotFound*", "", NotFound),
    ("ec2:*", "IncorrectInstanceState", "", Contention),
    // It comes as HTTP 500, yet is a definite refusal.
    ("ec2:*", "Insufficient*Capacity*", "", Capacity),
    ("ec2:*", "UnfulfillableCapacity", "", Capacity),
    ("ec2:*", "ReservationCapacityExceeded", "", Capacity),
    ("ec2:*", "MaxSpotInstanceCountExceeded", "", Capacity),
    ("ec2:*", "InsufficientFreeAddressesInSubnet", "", Capacity),
    ("ec2:RunInstances", "Unsupported", "", Capacity),
    ("ec2:*", "*LimitExceeded", "", Quota),
    ("ec2:*", "Idempotent*", "", TokenUsed),
    ("ec2:*", "DryRunOperation", "", Success),

    ("lambda:*", "InvalidParameterValueException", "cannot be assumed by Lambda", RoleUnassumable),
    ("lambda:*", "InvalidParameterValueException", "ARN does not refer to a valid principal", RoleUnassumable),
    ("lambda:*", "InvalidParameterValueException", "does not have permissions to call", RoleUnderprivileged),
    ("lambda:*", "InvalidParameterValueException", "throttled by EC2", Throttled),
    ("lambda:*", "InvalidParameterValueException", "KMS Exception: AccessDenied", Denied),
    ("lambda:*", "ResourceConflictException", "state: Failed", Invalid),
    ("lambda:*", "ResourceConflictException", "aliases reference it", Invalid),
    ("lambda:*", "ResourceConflictException", "already exist", Invalid),
    // Lambda words a clash with another update in many ways.
    ("lambda:*", "ResourceConflictException", "", Contention),
    ("lambda:*", "*NotReadyException", "", Contention),
    ("lambda:*", "CodeArtifactUserPendingException", "", Contention),
    ("lambda:*", "ProvisionedConcurrencyConfigNotFoundException", "", NotFound),
    ("lambda:*", "PreconditionFailedException", "", Contention),
    ("lambda:*", "ResourceNotFoundException", "", NotFound),
    ("lambda:*", "CodeStorageExceededException", "", Quota),
    // These come as HTTP 502, yet are permanent.
    ("lambda:*", "KMS*Exception", "", Invalid),
    // The reason codes of a failed update.
    ("lambda:*", "InsufficientRolePermissions", "", RoleUnderprivileged),
    ("lambda:*", "KMSKeyAccessDenied", "", RoleUnderprivileged),
    ("lambda:*", "EniLimitExceeded", "", Quota),
    ("lambda:*", "SubnetOutOfIPAddresses", "", Capacity),

    ("s3:*", "MalformedPolicy", "Invalid principal in policy", PrincipalUnseen),
    ("s3:*", "NoSuchBucket*", "", NotFound),
    ("s3:*", "OperationAborted", "", Contention),
    ("kms:*", "MalformedPolicyDocumentException", "invalid principals", PrincipalUnseen),
    ("sns:*", "InvalidParameter", "PrincipalNotFound", PrincipalUnseen),
    ("sqs:*", "InvalidAttributeValue", "parameter Policy", PrincipalUnseen),
    ("sqs:*", "*NonExistentQueue", "", NotFound),
    ("sqs:*", "QueueDoesNotExist", "", NotFound),
    // These two come as HTTP 403.
    ("sqs:*", "RequestThrottled", "", Throttled),
    ("sqs:*", "OverLimit", "", Quota),
    ("sns:*", "AuthorizationError", "", Denied),
    ("sns:*", "NotFound", "", NotFound),
    ("sns:*", "Throttled", "", Throttled),
    ("sns:*", "ConcurrentAccess", "", Contention),
    ("kms:*", "InvalidArnException", "Key Aliases", Invalid),
    ("kms:CreateGrant", "InvalidArnException", "", PrincipalUnseen),
    ("kms:*", "NotFoundException", "", NotFound),
    ("kms:*", "LimitExceededException", "", Quota),

    ("ecs:*", "ClusterNotFoundException", "", NotFound),
    ("ecs:*", "ServiceNot*Exception", "", NotFound),
    ("ecs:*", "ClientException", "Unable to describe task definition", NotFound),
    ("ecs:*", "ClientException", "Role is not valid", RoleUnassumable),
    ("ecs:*", "ClientException", "Too many concurrent attempts", Contention),
    ("ecs:*", "UpdateInProgressException", "", Contention),
    ("ecs:*", "LimitExceededException", "", Quota),

    // Auto Scaling tries a launch, and puts EC2's error at the end of its own.
    ("autoscaling:*", "*", "Invalid IAM Instance Profile", ProfileUnseen),
    ("autoscaling:*", "*", "has no associated IAM Roles", ProfileEmpty),
    ("autoscaling:*", "ValidationError", "not authorized", Denied),
    ("autoscaling:*", "ValidationError", "version does not exist", NotFound),
    ("autoscaling:*", "ScalingActivityInProgress", "", Contention),
    ("autoscaling:*", "ResourceContention", "", Contention),
    ("autoscaling:*", "LimitExceeded", "", Quota),
    ("ec2:DeleteLaunchTemplateVersions", "launchTemplate*DoesNotExist", "", NotFound),
    ("ec2:DeleteLaunchTemplateVersions", "InvalidLaunchTemplate*NotFound*", "", NotFound),

    ("dynamodb:*", "Transaction*", "", Contention),
    ("states:*", "ExecutionAlreadyExists", "", AlreadyExists),
    ("states:*", "ExecutionLimitExceeded", "", Throttled),
];

pub fn classify(error: &AwsError) -> Class {
    let known = TABLE.iter().find(|(action, code, fragment, _)| {
        wildcard_match(code, &error.code) && wildcard_match(action, &error.action) && error.message.contains(fragment)
    });
    match (known, error.status) {
        (Some(&(.., class)), _) => class,
        (None, None | Some(500..)) => ServerFault,
        (None, Some(429)) => Throttled,
        (None, Some(_)) => Invalid,
    }
}

impl Class {
    /// Whether the same call may work if it is simply made again.
    pub fn may_pass(self) -> bool {
        matches!(self, Contention | Throttled | ServerFault)
    }
}

impl AwsError {
    pub(crate) fn is(&self, class: Class) -> bool {
        classify(self) == class
    }
}

impl Error {
    /// Whether the same request may work if it is simply made again.
    pub(crate) fn may_pass(&self) -> bool {
        match self {
            Self::Aws(error) => classify(error).may_pass(),
            Self::Contended | Self::InventoryReplaced | Self::ReadsUnfinished { .. } | Self::PolicyChanging { .. } => {
                true
            }
            Self::NewerFormat { .. } | Self::Unreadable { .. } | Self::Refused(_) => false,
        }
    }

    pub(crate) fn is(&self, class: Class) -> bool {
        self.aws().is_some_and(|error| error.is(class))
    }
}

/// Turns "not found" into `None`.
pub(crate) fn found<T>(result: AwsResult<T>) -> AwsResult<Option<T>> {
    match result {
        Err(error) if error.is(NotFound) => Ok(None),
        other => other.map(Some),
    }
}

impl From<AwsError> for Fault {
    fn from(error: AwsError) -> Self {
        let (kind, hint) = match classify(&error) {
            _ if !error.was_sent() => (Kind::Internal, "settle could not build the request. Report this.".into()),
            Denied => (Kind::Denied, advise_on_denial(&error)),
            Credentials => (
                Kind::Credentials,
                "AWS rejected the credentials of settle's own function. Try again; \
                if it recurs, check whether its role was deleted or had its sessions revoked."
                    .into(),
            ),
            Quota => (Kind::Quota, "Free some of this quota, or raise it in Service Quotas.".into()),
            Capacity if error.action.starts_with("lambda:") => {
                (Kind::Capacity, "Free some addresses in the function's subnets, or give it others.".into())
            }
            Capacity => (Kind::Capacity, "List more instance types or subnets in other zones, or try later.".into()),
            AlreadyExists | StillInUse | ProfileFull | Contention | AssociationChanged => {
                (Kind::Conflict, "Something else is using or changing this resource. CloudTrail shows who.".into())
            }
            Throttled | ServerFault | Success => (Kind::Internal, "AWS did not complete the call. Try again.".into()),
            Invalid | NotFound | ProfileUnseen | ProfileEmpty | PrincipalUnseen | RoleUnassumable
            | RoleUnderprivileged | TokenUsed => {
                (Kind::Invalid, "AWS refused the call. Correct what its message names, and try again.".into())
            }
        };
        kind.fault(format!("{} failed: {}", error.action, error.message)).hint(hint).caused_by(&error)
    }
}

impl From<AwsError> for Rejection {
    fn from(error: AwsError) -> Self {
        let reason = if classify(&error).may_pass() { Reason::Unavailable } else { Reason::Refused };
        Self { reason, fault: error.into() }
    }
}

impl From<AwsError> for TaskError {
    fn from(error: AwsError) -> Self {
        let signal = if error.is(Denied) {
            Signal::Denied
        } else if error.is(Credentials) {
            Signal::Credentials
        } else {
            Signal::Unavailable
        };
        signal.because(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let hint = match error {
            Error::Aws(error) => return error.into(),
            Error::Refused(fault) => return fault,
            Error::Contended | Error::InventoryReplaced | Error::PolicyChanging { .. } => "Try again.",
            Error::ReadsUnfinished { progress, ref throttle } => {
                let mut fault = throttle.clone().map_or_else(|| Kind::Internal.fault(error.to_string()), Self::from);
                fault.progress = Some(progress);
                return fault.hint("Ask again within a minute. The reads go on from where they stopped.");
            }
            Error::NewerFormat { .. } => "Upgrade this installation to the release that wrote it.",
            Error::Unreadable { .. } => "Copy the item back from a point-in-time restore of the table.",
        };
        Kind::Internal.fault(error.to_string()).hint(hint)
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self { reason: if error.may_pass() { Reason::Unavailable } else { Reason::Refused }, fault: error.into() }
    }
}

impl From<Error> for TaskError {
    fn from(error: Error) -> Self {
        if let Error::Aws(error) = error { error.into() } else { Signal::Unavailable.because(error) }
    }
}

/// STS gives one answer for all of these causes.
const ADVICE_ON_MEMBER: &str = "The member account does not let settle in. Its member stack may be missing, deleted, \
    older than this installation or made for another one; the template parameter Members may no longer list the account; \
    or a service control policy or a region that is not enabled may be in the way. Deploy or update infra/member.yaml \
    there. `settle release` forgets a deployment without entering its account.";

/// Denials that concern the account, and that no policy can lift.
const ADVICE_BY_CODE: [(&str, &str); 4] = [
    (
        "AuthFailure.ServiceLinkedRoleCreationNotPermitted",
        "The first Spot launch needs a role that settle may not create. An administrator can run \
         `aws iam create-service-linked-role --aws-service-name spot.amazonaws.com`.",
    ),
    (
        "PendingVerification",
        "AWS is validating this account for the region. That takes minutes, and up to 4 hours. Try again then.",
    ),
    ("Blocked", "AWS has blocked this account from EC2. Contact AWS Support."),
    ("OptInRequired", "This account must first subscribe to the image in AWS Marketplace, or enable the region."),
];

fn advise_on_denial(error: &AwsError) -> String {
    let named = error.message.split_once("to perform: ").and_then(|(_, rest)| rest.split_whitespace().next());
    let action = named.map_or(error.action.as_str(), |action| action.trim_end_matches(['.', ',']));
    if error.is_from_sts() {
        ADVICE_ON_MEMBER.into()
    } else if let Some((_, advice)) = ADVICE_BY_CODE.iter().find(|(code, _)| *code == error.code) {
        (*advice).into()
    } else if error.message.contains("service control policy") {
        format!("A service control policy denies {action}. Ask the organization's administrator to allow it here.")
    } else if error.message.contains("permissions boundary") {
        format!("A permissions boundary denies {action}. Allow it in the boundary of the role that the message names.")
    } else if error.code == "SsmAccessDenied" || action == "ssm:GetParameters" {
        "An administrator can add the image's SSM parameter to the template parameter ImageParameters.".into()
    } else if named.is_none() && error.code == "UnauthorizedOperation" {
        format!(
            "settle's function lacks {action}, or iam:PassRole for the profile's role. \
             `aws sts decode-authorization-message` says which."
        )
    } else {
        format!("Allow {action} for the role that the message names; for settle's own, see the template's parameters.")
    }
}
