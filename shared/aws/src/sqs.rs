use aws_sdk_sqs::{Client, types::QueueAttributeName::Policy};
use settle_core::ports::{AwsResult, Sqs, SqsReader};

use crate::{
    connection::{Connection, Patience},
    error::{Raw, required},
};

pub struct SqsAdapter {
    reads: Client,
    writes: Client,
}

impl SqsAdapter {
    pub fn new(connection: &Connection) -> Self {
        let client = |patience| Client::new(&connection.config("SQS", patience));
        Self { reads: client(Patience::READ), writes: client(Patience::WRITE) }
    }

    async fn url(&self, name: &str) -> AwsResult<String> {
        const ACTION: &str = "sqs:GetQueueUrl";
        required(self.reads.get_queue_url().queue_name(name).send().await.raw(ACTION)?.queue_url, ACTION, "URL")
    }
}

#[async_trait::async_trait]
impl SqsReader for SqsAdapter {
    async fn queue_policy(&self, name: &str) -> AwsResult<Option<String>> {
        let request = self.reads.get_queue_attributes().queue_url(self.url(name).await?).attribute_names(Policy);
        let attributes = request.send().await.raw("sqs:GetQueueAttributes")?.attributes;
        Ok(attributes.and_then(|mut attributes| attributes.remove(&Policy)).filter(|policy| !policy.is_empty()))
    }
}

#[async_trait::async_trait]
impl Sqs for SqsAdapter {
    async fn set_queue_policy(&self, name: &str, policy: &str) -> AwsResult<()> {
        let request = self.writes.set_queue_attributes().queue_url(self.url(name).await?).attributes(Policy, policy);
        request.send().await.raw("sqs:SetQueueAttributes").map(drop)
    }
}
