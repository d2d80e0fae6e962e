//! The policies of SQS queues and SNS topics, as JSON text.

use crate::model::AwsResult;

#[async_trait::async_trait]
pub trait SqsReader: Send + Sync {
    async fn queue_policy(&self, name: &str) -> AwsResult<Option<String>>;
}

#[async_trait::async_trait]
pub trait Sqs: SqsReader {
    /// The empty text removes the policy.
    async fn set_queue_policy(&self, name: &str, policy: &str) -> AwsResult<()>;
}

#[async_trait::async_trait]
pub trait SnsReader: Send + Sync {
    async fn topic_policy(&self, arn: &str) -> AwsResult<Option<String>>;
}

#[async_trait::async_trait]
pub trait Sns: SnsReader {
    async fn set_topic_policy(&self, arn: &str, policy: &str) -> AwsResult<()>;
}
