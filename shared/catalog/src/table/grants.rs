//! The operations that give a role access to a bucket, a queue, a topic or a key.

use settle_core::protocol::Operation::*;

use crate::{
    function::{Function, Program::*, Service::*},
    guardrails::Guardrail::*,
    permission::{Condition::*, Resource::*, allow},
};

pub fn grant_operations() -> Vec<Function> {
    vec![
        Function::operation(EditBucketPolicy, S3).connects([S3Writer, IamReader]).policy([
            allow(["s3:GetBucketPolicy", "s3:PutBucketPolicy", "s3:DeleteBucketPolicy"], [Listed(ManagedBuckets)]),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(EditQueuePolicy, Sqs).connects([SqsWriter, IamReader]).policy([
            allow(["sqs:GetQueueUrl", "sqs:GetQueueAttributes", "sqs:SetQueueAttributes"], [Listed(ManagedQueues)]),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(EditTopicPolicy, Sns).connects([SnsWriter, IamReader]).policy([
            allow(["sns:GetTopicAttributes", "sns:SetTopicAttributes"], [Listed(ManagedTopics)]),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(CreateKeyGrant, Kms).connects([KmsWriter, IamReader]).policy([
            allow(["kms:CreateGrant"], [Listed(ManagedKeys)]).when(GrantsOnlyKnownOperations),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(RevokeKeyGrant, Kms)
            .connects([KmsWriter])
            .policy([allow(["kms:ListGrants", "kms:RevokeGrant"], [Listed(ManagedKeys)])]),
    ]
}
