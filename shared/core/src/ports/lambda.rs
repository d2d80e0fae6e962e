use crate::model::{AliasView, AwsError, AwsResult, FunctionView, VersionView};

#[async_trait::async_trait]
pub trait LambdaReader: Send + Sync {
    /// `version` is a number or `$LATEST`.
    async fn get_function(&self, function: &str, version: &str) -> AwsResult<FunctionView>;
    /// Every version, `$LATEST` included.
    async fn versions(&self, function: &str) -> AwsResult<Vec<VersionView>>;
    async fn aliases(&self, function: &str) -> AwsResult<Vec<AliasView>>;
}

#[async_trait::async_trait]
pub trait Lambda: LambdaReader {
    /// UpdateFunctionConfiguration with the role and nothing else.
    async fn set_role(&self, function: &str, role_arn: &str, revision: &str) -> AwsResult<()>;
    /// Returns the version, which is an existing one when nothing has changed since that was published.
    async fn publish(&self, function: &str, code_sha256: &str, revision: &str) -> AwsResult<String>;
    /// Deletes one numbered version, never the function.
    async fn delete_version(&self, function: &str, version: &str) -> AwsResult<()>;
    /// It clears the alias's weights too.
    async fn move_alias(&self, function: &str, alias: &str, version: &str, revision: &str) -> AwsResult<()>;
    /// Lambda's reason, if the alias's provisioned concurrency could not be allocated.
    async fn allocation_failure(&self, _function: &str, _alias: &str) -> AwsResult<Option<String>> {
        AwsError::not_implemented("lambda:GetProvisionedConcurrencyConfig")
    }
    /// `Some` holds the reply of a function that ran and failed.
    async fn invoke(&self, function: &str, version: &str, payload: &str) -> AwsResult<Option<String>>;
}
