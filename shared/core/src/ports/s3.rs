use crate::model::AwsResult;

#[async_trait::async_trait]
pub trait S3Reader: Send + Sync {
    /// JSON text. Fails with `NoSuchBucketPolicy` when there is none.
    async fn get_bucket_policy(&self, bucket: &str) -> AwsResult<String>;
}

#[async_trait::async_trait]
pub trait S3: S3Reader {
    async fn put_bucket_policy(&self, bucket: &str, policy: &str) -> AwsResult<()>;
    async fn delete_bucket_policy(&self, bucket: &str) -> AwsResult<()>;
}
