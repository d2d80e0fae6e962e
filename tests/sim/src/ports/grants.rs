//! The services that grants are made on.

use settle_core::ports::*;

use super::write_call;
use crate::{
    aws::Subject::{Bucket, Key, Queue, Topic},
    process::Process,
};

#[async_trait::async_trait]
impl S3Reader for Process {
    async fn get_bucket_policy(&self, bucket: &str) -> AwsResult<String> {
        self.read("s3:GetBucketPolicy", |aws| aws.get_bucket_policy(bucket)).await
    }
}

#[async_trait::async_trait]
impl S3 for Process {
    async fn put_bucket_policy(&self, bucket: &str, policy: &str) -> AwsResult<()> {
        write_call!(self, "s3:PutBucketPolicy", [Bucket(bucket.into())], [bucket, policy], |aws| {
            aws.put_bucket_policy(&bucket, &policy)
        })
    }

    async fn delete_bucket_policy(&self, bucket: &str) -> AwsResult<()> {
        write_call!(self, "s3:DeleteBucketPolicy", [Bucket(bucket.into())], [bucket], |aws| {
            aws.delete_bucket_policy(&bucket)
        })
    }
}

#[async_trait::async_trait]
impl SqsReader for Process {
    async fn queue_policy(&self, name: &str) -> AwsResult<Option<String>> {
        self.read("sqs:GetQueueAttributes", |aws| aws.queue_policy(name)).await
    }
}

#[async_trait::async_trait]
impl Sqs for Process {
    async fn set_queue_policy(&self, name: &str, policy: &str) -> AwsResult<()> {
        write_call!(self, "sqs:SetQueueAttributes", [Queue(name.into())], [name, policy], |aws| {
            aws.set_queue_policy(&name, &policy)
        })
    }
}

#[async_trait::async_trait]
impl SnsReader for Process {
    async fn topic_policy(&self, arn: &str) -> AwsResult<Option<String>> {
        self.read("sns:GetTopicAttributes", |aws| aws.topic_policy(topic_name(arn))).await
    }
}

#[async_trait::async_trait]
impl Sns for Process {
    async fn set_topic_policy(&self, arn: &str, policy: &str) -> AwsResult<()> {
        let name = topic_name(arn);
        write_call!(self, "sns:SetTopicAttributes", [Topic(name.into())], [name, policy], |aws| {
            aws.set_topic_policy(&name, &policy)
        })
    }
}

fn topic_name(arn: &str) -> &str {
    settle_spec::Arn::parse(arn).expect("a topic is given by its ARN").resource
}

#[async_trait::async_trait]
impl KmsReader for Process {
    async fn describe_key(&self, key: &str) -> AwsResult<KeyView> {
        self.read("kms:DescribeKey", |aws| aws.describe_key(key)).await
    }

    async fn key_grants(&self, key: &str, id: Option<&str>) -> AwsResult<Vec<KeyGrantView>> {
        self.read("kms:ListGrants", |aws| aws.key_grants(key, id)).await
    }
}

#[async_trait::async_trait]
impl Kms for Process {
    async fn create_grant(&self, key: &str, name: &str, role: &str, operations: &[String]) -> AwsResult<String> {
        write_call!(self, "kms:CreateGrant", [Key(key.into())], [key, name, role, operations], |aws| {
            aws.create_key_grant(&key, &name, &role, &operations)
        })
    }

    async fn revoke_grant(&self, key: &str, id: &str) -> AwsResult<()> {
        write_call!(self, "kms:RevokeGrant", [Key(key.into())], [key, id], |aws| aws.revoke_key_grant(&key, &id))
    }
}
