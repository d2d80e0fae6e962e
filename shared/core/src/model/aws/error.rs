use serde::{Deserialize, Serialize};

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
