use crate::model::{AwsResult, KeyGrantView, KeyView};

/// Keys are given by id.
#[async_trait::async_trait]
pub trait KmsReader: Send + Sync {
    async fn describe_key(&self, key: &str) -> AwsResult<KeyView>;
    /// All of the key's, or the one with that id.
    async fn key_grants(&self, key: &str, id: Option<&str>) -> AwsResult<Vec<KeyGrantView>>;
}

#[async_trait::async_trait]
pub trait Kms: KmsReader {
    /// Returns the grant's id. The same arguments give the same grant.
    async fn create_grant(&self, key: &str, name: &str, role: &str, operations: &[String]) -> AwsResult<String>;
    async fn revoke_grant(&self, key: &str, id: &str) -> AwsResult<()>;
}
