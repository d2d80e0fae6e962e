//! Why a call to the API failed.

use std::error::Error;

use settle_core::Fault;

use crate::failure::Failure;

pub const SANDBOX_HINT: &str =
    "if the sandbox has stopped, run `settle sandbox up` and then `eval \"$(settle sandbox env)\"`";

#[derive(Debug)]
pub struct CallError {
    pub cause: Cause,
    pub fault: Fault,
    /// The server may have acted on the request.
    pub may_have_acted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// `settle` itself refused the request.
    Refused,
    Credentials,
    Network,
    /// Throttled, or a fault in the server.
    Busy,
    /// Anything else that a repeat would not cure.
    Unusable,
}

impl CallError {
    pub fn new(cause: Cause, fault: Fault) -> Self {
        Self { cause, fault, may_have_acted: false }
    }

    pub fn is_transient(&self) -> bool {
        match self.cause {
            Cause::Network | Cause::Busy => true,
            Cause::Refused | Cause::Credentials | Cause::Unusable => false,
        }
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        match error.cause {
            Cause::Refused => Self::refused(error.fault),
            Cause::Credentials | Cause::Network | Cause::Busy | Cause::Unusable => Self::failed(error.fault),
        }
    }
}

pub(super) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
