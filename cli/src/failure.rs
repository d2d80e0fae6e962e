//! How a command ends.

use serde_json::{Value, json};
use settle_core::{Fault, api::Status};

use crate::source::Source;

pub type Outcome = Result<Exit, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// Nothing is left changed.
    Failed = 1,
    Refused = 2,
    Stuck = 3,
    Changes = 4,
    Superseded = 5,
    /// A run may still be going on, and this command cannot learn its outcome.
    LostContact = 6,
    Detached = 130,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Queued | Status::Running | Status::RollingBack | Status::Succeeded => Self::Success,
            Status::Failed | Status::Cancelled => Self::Failed,
            Status::Stuck => Self::Stuck,
            Status::Superseded => Self::Superseded,
        }
    }
}

/// Why a command ended without a run or a plan to show.
#[derive(Debug)]
pub struct Failure {
    pub fault: Fault,
    pub exit: Exit,
    /// The text that the fault's problems point into.
    pub source: Option<Source>,
    /// The command that shows the run again.
    pub reattach: Option<String>,
}

impl Failure {
    pub fn new(exit: Exit, fault: Fault) -> Self {
        Self { fault, exit, source: None, reattach: None }
    }

    pub fn refused(fault: Fault) -> Self {
        Self::new(Exit::Refused, fault)
    }

    pub fn failed(fault: Fault) -> Self {
        Self::new(Exit::Failed, fault)
    }

    pub fn with_source(self, source: &Source) -> Self {
        Self { source: Some(source.clone()), ..self }
    }

    pub fn with_reattach(self, command: String) -> Self {
        Self { reattach: Some(command), ..self }
    }

    pub fn to_json(&self) -> Value {
        match &self.reattach {
            Some(command) => json!({"error": self.fault, "reattach": command}),
            None => json!({"error": self.fault}),
        }
    }
}
