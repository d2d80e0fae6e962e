//! Why a call to the API failed.

use std::error::Error;

use settle_core::Fault;

pub const SANDBOX_HINT: &str =
    "if the sandbox has stopped, run `settle sandbox up` and then `eval \"$(settle sandbox env)\"`";

#[derive(Debug)]
pub struct CallError {
    pub cause: Cause,
    pub fault: Fault,
    /// The server may have acted on the request.
    pub may_have_acted: bool,
    /// The deployment or the run does not exist.
    pub is_not_found: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// `settle` itself refused the request, or would have.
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
        Self { cause, fault, may_have_acted: false, is_not_found: false }
    }

    pub(crate) fn refused(fault: Fault) -> Self {
        Self::new(Cause::Refused, fault)
    }

    pub(crate) fn unusable(fault: Fault) -> Self {
        Self::new(Cause::Unusable, fault)
    }

    pub fn is_transient(&self) -> bool {
        match self.cause {
            Cause::Network | Cause::Busy => true,
            Cause::Refused | Cause::Credentials | Cause::Unusable => false,
        }
    }
}

pub(super) fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
