//! One test for each error that a provisioner is known to meet, in AWS's own words.

use settle_core::{Class, Class::*, Fault, Kind, classify, ports::AwsError};

macro_rules! rows {
    ($($name:ident: $action:literal $status:literal $code:literal $message:literal => $class:ident;)*) => {$(
        #[test]
        fn $name() {
            assert_eq!(classify(&AwsError::new($action, $status, $code, $message)), $class);
        }
    )*};
}

mod any_service {
    use super::*;

    rows! {
        an_expired_token: "iam:CreateRole" 403 "ExpiredToken" "The security token included in the request is expired" => Credentials;
        an_expired_token_in_json: "lambda:GetFunction" 403 "ExpiredTokenException" "The security token included in the request is expired" => Credentials;
        an_expired_token_in_ec2: "ec2:RunInstances" 400 "RequestExpired" "Request has expired." => Credentials;
        an_invalid_token: "iam:GetRole" 403 "InvalidClientTokenId" "The security token included in the request is invalid." => Credentials;
        an_invalid_token_in_json: "lambda:GetFunction" 400 "UnrecognizedClientException" "The security token included in the request is invalid." => Credentials;
        a_services_new_session: "lambda:UpdateFunctionConfiguration" 400 "UnrecognizedClientException" "The security token included in the request is invalid. (Service: AWSKMS; Status Code: 400)" => RoleUnassumable;
        keys_that_ec2_rejects: "ec2:RunInstances" 401 "AuthFailure" "AWS was not able to validate the provided access credentials" => Credentials;
        somebody_elses_image: "ec2:RunInstances" 400 "AuthFailure" "Not authorized for images: [ami-1]" => Denied;
        a_stale_signature: "iam:GetRole" 403 "SignatureDoesNotMatch" "Signature expired: 1 is now earlier than 2 (3 - 5 min.)" => Credentials;
        a_stale_signature_in_json: "lambda:GetFunction" 403 "InvalidSignatureException" "Signature expired" => Credentials;
        a_denial: "iam:CreateRole" 403 "AccessDenied" "User: u is not authorized to perform: iam:CreateRole" => Denied;
        a_denial_sent_as_400: "kms:CreateGrant" 400 "AccessDeniedException" "User: u is not authorized" => Denied;
        a_denial_by_the_organization: "iam:CreateRole" 403 "AccessDenied" "with an explicit deny in a service control policy" => Denied;
        a_denied_image_parameter: "ec2:RunInstances" 400 "SsmAccessDenied" "Access denied to SSM" => Denied;
        a_denial_in_ec2: "ec2:RunInstances" 403 "UnauthorizedOperation" "You are not authorized to perform this operation." => Denied;
        iam_throttling: "iam:CreateRole" 400 "Throttling" "Rate exceeded" => Throttled;
        ec2_throttling: "ec2:RunInstances" 503 "RequestLimitExceeded" "Request limit exceeded." => Throttled;
        lambda_throttling: "lambda:PublishVersion" 429 "TooManyRequestsException" "Rate exceeded" => Throttled;
        a_service_failure: "iam:CreateRole" 500 "ServiceFailure" "" => ServerFault;
        an_internal_failure: "ec2:RunInstances" 500 "InternalFailure" "" => ServerFault;
        an_unknown_4xx: "iam:CreateRole" 400 "Novel" "" => Invalid;
        an_unknown_5xx: "iam:CreateRole" 502 "Novel" "" => ServerFault;
    }

    #[test]
    fn no_answer() {
        assert_eq!(classify(&AwsError::unanswered("iam:CreateRole", "timed out")), ServerFault);
    }
}

mod iam {
    use super::*;

    rows! {
        an_unknown_principal: "iam:CreateRole" 400 "MalformedPolicyDocument" r#"Invalid principal in policy: "AWS":"arn""# => PrincipalUnseen;
        broken_json: "iam:CreatePolicy" 400 "MalformedPolicyDocument" "This policy contains invalid Json" => Invalid;
        a_wrong_partition_in_a_document: "iam:CreatePolicy" 400 "MalformedPolicyDocument" r#"Partition "aws" is not valid for resource "arn""# => Invalid;
        a_wrong_partition: "iam:AttachRolePolicy" 400 "ValidationError" "Invalid ARN partition" => Invalid;
        an_arn_for_a_name: "iam:GetRole" 400 "ValidationError" "The specified value for roleName is invalid" => Invalid;
        repeated_tag_keys: "iam:TagRole" 400 "InvalidInput" "Duplicate tag keys found." => Invalid;
        no_such_role: "iam:AttachRolePolicy" 404 "NoSuchEntity" "The role with name r cannot be found." => NotFound;
        no_such_profile: "iam:AddRoleToInstanceProfile" 404 "NoSuchEntity" "Instance Profile p cannot be found." => NotFound;
        no_such_policy: "iam:AttachRolePolicy" 404 "NoSuchEntity" "Policy p does not exist or is not attachable." => NotFound;
        not_attached: "iam:DetachRolePolicy" 404 "NoSuchEntity" "Policy p was not found." => NotFound;
        a_taken_role_name: "iam:CreateRole" 409 "EntityAlreadyExists" "Role with name r already exists." => AlreadyExists;
        a_taken_policy_name: "iam:CreatePolicy" 409 "EntityAlreadyExists" "A policy called p already exists." => AlreadyExists;
        overlapping_writes: "iam:AttachRolePolicy" 409 "ConcurrentModification" "Another request updating the entity is in progress." => Contention;
        a_user_in_flux: "iam:AttachUserPolicy" 409 "EntityTemporarilyUnmodifiable" "" => Contention;
        a_service_linked_role: "iam:AttachRolePolicy" 400 "UnmodifiableEntity" "" => Invalid;
        a_service_linked_policy: "iam:AttachRolePolicy" 400 "PolicyNotAttachable" "" => Invalid;
        a_role_with_policies: "iam:DeleteRole" 409 "DeleteConflict" "Cannot delete entity, must detach all policies first." => StillInUse;
        a_role_in_a_profile: "iam:DeleteRole" 409 "DeleteConflict" "Cannot delete entity, must remove roles from instance profile first." => StillInUse;
        an_attached_policy: "iam:DeletePolicy" 409 "DeleteConflict" "Cannot delete a policy attached to entities." => StillInUse;
        a_policy_with_versions: "iam:DeletePolicy" 409 "DeleteConflict" "This policy has more than one version. The default version is deleted with the policy." => StillInUse;
        the_default_version: "iam:DeletePolicyVersion" 409 "DeleteConflict" "Cannot delete the default version of a policy." => Invalid;
        a_full_profile: "iam:AddRoleToInstanceProfile" 409 "LimitExceeded" "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1" => ProfileFull;
        a_full_role: "iam:AttachRolePolicy" 409 "LimitExceeded" "Cannot exceed quota for PoliciesPerRole: 10" => Quota;
        a_sixth_version: "iam:CreatePolicyVersion" 409 "LimitExceeded" "A managed policy can have up to 5 versions." => Quota;
        a_long_trust: "iam:CreateRole" 409 "LimitExceeded" "Cannot exceed quota for ACLSizePerRole: 2048" => Quota;
        too_many_profiles: "iam:CreateInstanceProfile" 409 "LimitExceeded" "Cannot exceed quota for InstanceProfilesPerAccount: 1000" => Quota;
        long_inline_policies: "iam:PutRolePolicy" 409 "LimitExceeded" "Maximum policy size of 10240 bytes exceeded for role r" => Quota;
    }
}

mod ec2 {
    use super::*;

    rows! {
        an_unknown_profile_name: "ec2:RunInstances" 400 "InvalidParameterValue" "Value (p) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name" => ProfileUnseen;
        an_unknown_profile_arn: "ec2:RunInstances" 400 "InvalidParameterValue" "Value (p) for parameter iamInstanceProfile.arn is invalid. Invalid IAM Instance Profile ARN" => ProfileUnseen;
        an_unknown_profile_on_associating: "ec2:AssociateIamInstanceProfile" 400 "IncorrectState" "InstanceIdentityProfileNotFound" => ProfileUnseen;
        an_empty_profile: "ec2:RunInstances" 400 "InvalidParameterValue" r#"IAM Instance Profile "p" has no associated IAM Roles"# => ProfileEmpty;
        any_other_bad_value: "ec2:RunInstances" 400 "InvalidParameterValue" "Invalid value 'huge' for InstanceType." => Invalid;
        an_unknown_instance: "ec2:CreateTags" 400 "InvalidInstanceID.NotFound" "The instance ID 'i-1' does not exist" => NotFound;
        a_second_association: "ec2:AssociateIamInstanceProfile" 400 "IncorrectState" "There is an existing association for instance i-1" => AssociationChanged;
        an_inactive_association: "ec2:ReplaceIamInstanceProfileAssociation" 400 "IncorrectState" "The association a is not the active association" => AssociationChanged;
        an_unknown_association: "ec2:DisassociateIamInstanceProfile" 400 "InvalidAssociationID.NotFound" "" => AssociationChanged;
        a_pending_instance: "ec2:AssociateIamInstanceProfile" 400 "IncorrectInstanceState" "" => Contention;
        no_capacity_sent_as_500: "ec2:RunInstances" 500 "InsufficientInstanceCapacity" "Insufficient capacity." => Capacity;
        a_full_subnet: "ec2:RunInstances" 400 "InsufficientFreeAddressesInSubnet" "" => Capacity;
        a_type_that_the_zone_lacks: "ec2:RunInstances" 400 "Unsupported" "" => Capacity;
        too_many_vcpus: "ec2:RunInstances" 400 "VcpuLimitExceeded" "" => Quota;
        a_token_with_other_parameters: "ec2:RunInstances" 400 "IdempotentParameterMismatch" "" => TokenUsed;
        the_token_of_a_terminated_instance: "ec2:RunInstances" 400 "IdempotentInstanceTerminated" "" => TokenUsed;
        a_dry_run: "ec2:RunInstances" 412 "DryRunOperation" "Request would have succeeded, but DryRun flag is set." => Success;
    }
}

mod lambda {
    use super::*;

    rows! {
        a_role_that_cannot_be_assumed: "lambda:UpdateFunctionConfiguration" 400 "InvalidParameterValueException" "The role defined for the function cannot be assumed by Lambda." => RoleUnassumable;
        a_role_without_vpc_rights: "lambda:UpdateFunctionConfiguration" 400 "InvalidParameterValueException" "The provided execution role does not have permissions to call CreateNetworkInterface on EC2" => RoleUnderprivileged;
        a_role_without_queue_rights: "lambda:UpdateFunctionConfiguration" 400 "InvalidParameterValueException" "The function execution role does not have permissions to call SendMessage on SQS" => RoleUnderprivileged;
        a_role_that_kms_cannot_see: "lambda:UpdateFunctionConfiguration" 400 "InvalidParameterValueException" "the KMS key is invalid for CreateGrant. KMS Exception: InvalidArnException KMS Message: ARN does not refer to a valid principal: r" => RoleUnassumable;
        a_key_alias: "lambda:UpdateFunctionConfiguration" 400 "InvalidParameterValueException" "the KMS key is invalid for CreateGrant. KMS Exception: InvalidArnException KMS Message: Key Aliases are not supported for this operation." => Invalid;
        throttling_behind_it: "lambda:UpdateFunctionConfiguration" 400 "InvalidParameterValueException" "Your request has been throttled by EC2" => Throttled;
        a_malformed_role: "lambda:UpdateFunctionConfiguration" 400 "ValidationException" "Value 'r' at 'role' failed to satisfy constraint" => Invalid;
        an_update_in_progress: "lambda:PublishVersion" 409 "ResourceConflictException" "The operation cannot be performed at this time. An update is in progress for resource: f" => Contention;
        a_pending_function: "lambda:InvokeFunction" 409 "ResourceConflictException" "The operation cannot be performed at this time. The function is currently in the following state: Pending" => Contention;
        a_taken_statement_id: "lambda:AddPermission" 409 "ResourceConflictException" "The statement id (s) provided already exists." => Invalid;
        a_stale_revision: "lambda:UpdateAlias" 412 "PreconditionFailedException" "The Revision Id provided does not match the latest Revision Id." => Contention;
        an_update_failed_for_rights: "lambda:UpdateFunctionConfiguration" 200 "InsufficientRolePermissions" "" => RoleUnderprivileged;
        an_update_failed_for_its_key: "lambda:UpdateFunctionConfiguration" 200 "KMSKeyAccessDenied" "" => RoleUnderprivileged;
        an_update_failed_inside_lambda: "lambda:UpdateFunctionConfiguration" 200 "InternalError" "" => ServerFault;
        an_update_failed_for_interfaces: "lambda:UpdateFunctionConfiguration" 200 "EniLimitExceeded" "" => Quota;
        an_update_failed_for_addresses: "lambda:UpdateFunctionConfiguration" 200 "SubnetOutOfIPAddresses" "" => Capacity;
        an_update_failed_for_its_subnet: "lambda:UpdateFunctionConfiguration" 200 "InvalidSubnet" "" => Invalid;
        an_update_failed_for_its_group: "lambda:UpdateFunctionConfiguration" 200 "InvalidSecurityGroup" "" => Invalid;
        an_update_failed_for_a_disabled_key: "lambda:UpdateFunctionConfiguration" 200 "DisabledKMSKey" "" => Invalid;
        an_unreadable_environment_sent_as_502: "lambda:InvokeFunction" 502 "KMSAccessDeniedException" "Lambda was unable to decrypt the environment variables" => RoleUnderprivileged;
    }
}

mod resource_policies {
    use super::*;

    rows! {
        an_unknown_principal_in_a_bucket: "s3:PutBucketPolicy" 400 "MalformedPolicy" "Invalid principal in policy" => PrincipalUnseen;
        a_bucket_policy_without_statements: "s3:PutBucketPolicy" 400 "MalformedPolicy" "Missing required field Statement" => Invalid;
        an_unknown_principal_in_a_key: "kms:PutKeyPolicy" 400 "MalformedPolicyDocumentException" "Policy contains a statement with one or more invalid principals" => PrincipalUnseen;
        an_unknown_principal_in_a_topic: "sns:SetTopicAttributes" 400 "InvalidParameter" "Invalid parameter: Policy Error: PrincipalNotFound" => PrincipalUnseen;
        a_refused_queue_policy: "sqs:SetQueueAttributes" 400 "InvalidAttributeValue" "Invalid value for the parameter Policy." => PrincipalUnseen;
        a_denial_inside_another_error: "application-autoscaling:DescribeScalingPolicies" 400 "FailedResourceAccessException" "Unable to retrieve alarms due to reason: User: u is not authorized to perform: cloudwatch:DescribeAlarms (Service: AmazonCloudWatch; Status Code: 403; Error Code: AccessDenied; Request ID: 1)" => Denied;
        a_role_that_step_functions_cannot_assume: "states:CreateStateMachine" 400 "AccessDeniedException" "Neither the global service principal states.amazonaws.com, nor the regional one is authorized to assume the provided role." => RoleUnassumable;
    }
}

/// Each has a status that would give another class, so that only its row can explain the result.
mod by_code_alone {
    use super::*;

    rows! {
        a_nested_denial_from_ec2: "lambda:UpdateFunctionConfiguration" 400 "InvalidParameterValueException" "Status Code: 403; Error Code: UnauthorizedOperation" => Denied;
        a_nested_expiry: "lambda:UpdateFunctionConfiguration" 400 "InvalidParameterValueException" "Status Code: 400; Error Code: ExpiredTokenException" => Credentials;
        a_nested_throttle: "lambda:UpdateFunctionConfiguration" 400 "InvalidParameterValueException" "Status Code: 400; Error Code: ThrottlingException" => Throttled;
        a_services_new_session_in_xml: "iam:GetRole" 403 "InvalidClientTokenId" "The security token is invalid. (Service: AmazonSQS; Status Code: 403)" => RoleUnassumable;
        an_unknown_key_in_s3: "s3:GetBucketPolicy" 403 "InvalidAccessKeyId" "The AWS Access Key Id you provided does not exist in our records." => Credentials;
        too_many_requests: "lambda:GetFunction" 400 "TooManyRequestsException" "Rate exceeded" => Throttled;
        a_busy_table: "dynamodb:PutItem" 400 "ProvisionedThroughputExceededException" "Throughput exceeds the current capacity" => Throttled;
        ec2_throttles_an_invocation: "lambda:InvokeFunction" 502 "EC2ThrottledException" "Lambda was throttled" => Throttled;
        s3_slows_down: "s3:PutBucketPolicy" 503 "SlowDown" "Please reduce your request rate." => Throttled;
        a_service_failure: "iam:CreateRole" 400 "ServiceFailure" "The request processing has failed." => ServerFault;
        an_internal_failure: "events:PutEvents" 400 "InternalFailure" "The request processing has failed." => ServerFault;
        a_slow_request: "s3:PutBucketPolicy" 400 "RequestTimeout" "Your socket connection to the server was not read from or written to" => ServerFault;
        a_denial_by_a_key: "lambda:UpdateFunctionConfiguration" 400 "InvalidParameterValueException" "KMS Exception: AccessDeniedException" => Denied;
        an_update_in_progress: "lambda:PublishVersion" 409 "ResourceConflictException" "An update is in progress for resource: f" => Contention;
        an_inactive_function: "lambda:InvokeFunction" 502 "ResourceNotReadyException" "The function is inactive" => Contention;
        no_such_function: "lambda:GetFunction" 404 "ResourceNotFoundException" "Function not found: f" => NotFound;
        full_code_storage: "lambda:PublishVersion" 400 "CodeStorageExceededException" "Code storage limit exceeded." => Quota;
        no_such_bucket: "s3:GetBucketPolicy" 404 "NoSuchBucket" "The specified bucket does not exist" => NotFound;
        a_busy_bucket: "s3:PutBucketPolicy" 409 "OperationAborted" "A conflicting conditional operation is currently in progress" => Contention;
        a_colliding_transaction: "dynamodb:PutItem" 400 "TransactionConflictException" "Transaction is ongoing for the item" => Contention;
        a_repeated_start: "states:StartExecution" 400 "ExecutionAlreadyExists" "Execution Already Exists" => AlreadyExists;
        too_many_executions: "states:StartExecution" 400 "ExecutionLimitExceeded" "The maximum number of running executions has been reached" => Throttled;
    }
}

#[test]
fn only_contention_throttling_and_server_faults_are_retried_blindly() {
    let blind = [Contention, Throttled, ServerFault];
    for class in [Capacity, Credentials, Denied, Invalid, Quota, NotFound, ProfileUnseen].iter().chain(&blind) {
        assert_eq!(Class::may_pass(*class), blind.contains(class), "{class:?}");
    }
}

#[test]
fn a_denial_names_the_missing_action_and_what_denied_it() {
    let hint = |ending: &str| {
        let message = format!("User: u is not authorized to perform: iam:PassRole on resource: r {ending}");
        let error = AwsError::new("ec2:RunInstances", 403, "AccessDenied", message);
        let fault = Fault::from(AwsError { request_id: Some("request-1".into()), ..error });
        assert_eq!(fault.kind, Kind::Denied);
        assert_eq!(
            (fault.aws_code.as_deref(), fault.aws_request_id.as_deref()),
            (Some("AccessDenied"), Some("request-1"))
        );
        fault.hint.clone().unwrap()
    };
    assert!(hint("because no identity-based policy allows it").starts_with("Allow iam:PassRole "));
    assert!(
        hint("with an explicit deny in a service control policy")
            .starts_with("A service control policy denies iam:PassRole.")
    );
    assert!(
        hint("with an explicit deny in a permissions boundary")
            .starts_with("A permissions boundary denies iam:PassRole.")
    );
}

#[test]
fn a_denied_image_parameter_names_the_list_that_allows_it() {
    let fault = Fault::from(AwsError::new("ec2:RunInstances", 400, "SsmAccessDenied", "Access denied to SSM"));
    assert!(fault.hint.clone().unwrap().contains("ImageParameters"));
}
