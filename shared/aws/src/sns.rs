use aws_sdk_sns::Client;
use settle_core::ports::{AwsResult, Sns, SnsReader};

use crate::{
    connection::{Connection, Patience},
    error::Raw,
};

const POLICY: &str = "Policy";

pub struct SnsAdapter {
    reads: Client,
    writes: Client,
}

impl SnsAdapter {
    pub fn new(connection: &Connection) -> Self {
        let client = |patience| Client::new(&connection.config("SNS", patience));
        Self { reads: client(Patience::READ), writes: client(Patience::WRITE) }
    }
}

#[async_trait::async_trait]
impl SnsReader for SnsAdapter {
    async fn topic_policy(&self, arn: &str) -> AwsResult<Option<String>> {
        let reply = self.reads.get_topic_attributes().topic_arn(arn).send().await.raw("sns:GetTopicAttributes")?;
        Ok(reply.attributes.and_then(|mut attributes| attributes.remove(POLICY)).filter(|policy| !policy.is_empty()))
    }
}

#[async_trait::async_trait]
impl Sns for SnsAdapter {
    async fn set_topic_policy(&self, arn: &str, policy: &str) -> AwsResult<()> {
        let request = self.writes.set_topic_attributes().topic_arn(arn).attribute_name(POLICY).attribute_value(policy);
        request.send().await.raw("sns:SetTopicAttributes").map(drop)
    }
}
