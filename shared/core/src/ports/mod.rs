//! The narrow traits through which the core reaches AWS.
//!
//! An adapter translates and nothing more: it reads all pages of a list, never retries a write to IAM, EC2,
//! Lambda or S3, and returns every error raw, "not found" included.
//!
//! Each of those four services has a reader, which is all that a plan needs. A function that is given only the reader
//! cannot write, and has none of the SDK's code for writing in its binary.

mod ec2;
mod iam;
mod lambda;
mod platform;
mod table;

pub use ec2::*;
pub use iam::*;
pub use lambda::*;
pub use platform::*;
use serde::{Deserialize, Serialize};
pub use table::*;

pub type AwsResult<T> = Result<T, AwsError>;

/// An error as it came over the wire.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{action}: {code}: {message}")]
pub struct AwsError {
    /// As a policy would name the call: `iam:CreateRole`.
    pub action: String,
    /// `None` when no answer came, or none that could be read: the call may have worked.
    pub status: Option<u16>,
    pub code: String,
    pub message: String,
    pub request_id: Option<String>,
}

impl AwsError {
    pub fn new(action: &str, status: u16, code: &str, message: impl Into<String>) -> Self {
        Self {
            action: action.into(),
            status: Some(status),
            code: code.into(),
            message: message.into(),
            request_id: None,
        }
    }

    pub fn unanswered(action: &str, message: impl Into<String>) -> Self {
        Self { status: None, ..Self::new(action, 0, "NoAnswer", message) }
    }
}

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

/// The number in `v3` or `3`; zero for `$LATEST`.
pub fn version_number(version: &str) -> u64 {
    version.trim_start_matches('v').parse().unwrap_or(0)
}
