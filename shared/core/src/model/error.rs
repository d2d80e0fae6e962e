//! What can go wrong below a step or a request: a call to AWS, or something of the core's own.

use super::{
    aws::AwsError,
    fault::{Fault, ReadProgress},
};

pub type CoreResult<T> = Result<T, Error>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Aws(#[from] AwsError),
    #[error("other writers kept changing a record in settle's table")]
    Contended,
    #[error("a run ended and replaced the inventory while it was being read")]
    InventoryReplaced,
    #[error("the item {item} in settle's table has format {format}, which comes from a newer release")]
    NewerFormat { item: String, format: u32 },
    #[error("the item {item} in settle's table cannot be read: {why}")]
    Unreadable { item: String, why: String },
    #[error("there is more to read from AWS than one invocation has time for")]
    ReadsUnfinished { progress: ReadProgress, throttle: Option<AwsError> },
    #[error("IAM does not show the default version of {policy} yet")]
    PolicyChanging { policy: String },
    #[error("{0}")]
    Refused(Fault),
}

impl Error {
    pub fn aws(&self) -> Option<&AwsError> {
        if let Self::Aws(error) = self { Some(error) } else { None }
    }

    /// For the released functions that return an [`AwsError`], whose callers only log it.
    pub fn into_released(self) -> AwsError {
        if let Self::Aws(error) = self { error } else { AwsError::not_sent("settle", self.to_string()) }
    }
}
