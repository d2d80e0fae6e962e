use serde::{Deserialize, Serialize};

pub type AwsResult<T> = Result<T, AwsError>;

const NOT_SENT: &str = "NotSent";

/// The error of a call to a port, as it came over the wire.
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

    /// The request could not be built. Like a refusal, it changed nothing and would fail again.
    pub fn not_sent(action: &str, why: impl Into<String>) -> Self {
        Self::new(action, 400, NOT_SENT, why)
    }

    /// For a call that was added to a port later, in an implementation from before then.
    pub(crate) fn not_implemented<T>(action: &str) -> AwsResult<T> {
        Err(Self::not_sent(action, "this adapter does not make the call"))
    }

    /// An answer that has no code, such as a gateway's, is named after its status.
    pub fn without_code(action: &str, status: u16, message: impl Into<String>) -> Self {
        Self::new(action, status, &format!("Http{status}"), message)
    }

    /// Whether it kept a function out of a member account, so that no call was made there.
    pub(crate) fn is_from_sts(&self) -> bool {
        self.action.starts_with("sts:")
    }

    pub fn was_sent(&self) -> bool {
        self.code != NOT_SENT
    }

    /// `code`, if AWS gave it.
    pub fn aws_code(&self) -> Option<&str> {
        let is_from_aws = self.was_sent() && self.code != format!("Http{}", self.status?);
        is_from_aws.then_some(&self.code)
    }
}
