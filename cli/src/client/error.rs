//! Why a call got no answer, and what to do about it.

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
    pub may_have_landed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// `settle` itself said no.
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
        Self { cause, fault, may_have_landed: false }
    }

    pub fn may_pass(&self) -> bool {
        matches!(self.cause, Cause::Network | Cause::Busy)
    }
}

impl From<CallError> for Failure {
    fn from(error: CallError) -> Self {
        match error.cause {
            Cause::Refused => Self::refused(error.fault),
            _ => Self::failed(error.fault),
        }
    }
}

pub(super) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
