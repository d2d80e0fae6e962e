use std::error::Error;

use aws_sdk_s3::{
    Client,
    config::{Builder, Region},
    error::{ProvideErrorMetadata, SdkError},
};
use aws_types::SdkConfig;
use settle_core::ports::{AwsResult, S3, S3Reader};

use crate::{
    connection::{Connection, Patience},
    error::{Raw, required},
};

pub struct S3Adapter {
    reads: Client,
    writes: Client,
    /// A bucket's name can pass to a stranger, so every call says whose it must be.
    owner: String,
}

impl S3Adapter {
    pub fn new(connection: &Connection, account_id: &str) -> Self {
        let client = |patience| client(&connection.config("S3", patience));
        Self { reads: client(Patience::READ), writes: client(Patience::WRITE), owner: account_id.into() }
    }
}

#[async_trait::async_trait]
impl S3Reader for S3Adapter {
    async fn get_bucket_policy(&self, bucket: &str) -> AwsResult<String> {
        const ACTION: &str = "s3:GetBucketPolicy";
        let call = |s3: &Client| s3.get_bucket_policy().bucket(bucket).expected_bucket_owner(&self.owner).send();
        required(in_its_region(&self.reads, ACTION, call).await?.policy, ACTION, "policy")
    }
}

#[async_trait::async_trait]
impl S3 for S3Adapter {
    async fn put_bucket_policy(&self, bucket: &str, policy: &str) -> AwsResult<()> {
        let call = |s3: &Client| {
            s3.put_bucket_policy().bucket(bucket).expected_bucket_owner(&self.owner).policy(policy).send()
        };
        in_its_region(&self.writes, "s3:PutBucketPolicy", call).await.map(drop)
    }

    async fn delete_bucket_policy(&self, bucket: &str) -> AwsResult<()> {
        let call = |s3: &Client| s3.delete_bucket_policy().bucket(bucket).expected_bucket_owner(&self.owner).send();
        in_its_region(&self.writes, "s3:DeleteBucketPolicy", call).await.map(drop)
    }
}

fn client(config: &SdkConfig) -> Client {
    // An endpoint of one's own has no host name for each bucket.
    Client::from_conf(Builder::from(config).force_path_style(config.endpoint_url().is_some()).build())
}

/// S3 turns away a call for a bucket of another region without acting on it, and says where the bucket is.
async fn in_its_region<T, E, F>(s3: &Client, action: &str, call: impl Fn(&Client) -> F) -> AwsResult<T>
where
    E: Error + ProvideErrorMetadata + 'static,
    F: Future<Output = Result<T, SdkError<E>>>,
{
    let outcome = call(s3).await;
    let refusal = outcome.as_ref().err().and_then(SdkError::raw_response);
    let region = refusal
        .filter(|response| matches!(response.status().as_u16(), 301 | 307 | 400))
        .and_then(|response| response.headers().get("x-amz-bucket-region"))
        .map(|region| Region::new(region.to_owned()))
        .filter(|region| Some(region) != s3.config().region());
    match region {
        Some(region) => call(&Client::from_conf(s3.config().to_builder().region(region).build())).await.raw(action),
        None => outcome.raw(action),
    }
}
