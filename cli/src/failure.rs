//! How a command ends.

use serde_json::{Value, json};
use settle_core::{
    Fault,
    api::{RunView, Status},
};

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

impl Exit {
    /// For the command that started the run.
    pub fn of_run(run: &RunView) -> Self {
        // The same refusal ends `plan` with this code, so it does not matter whether the command asked first.
        if run.error.as_ref().is_some_and(|fault| fault.refused) { Self::Refused } else { run.status.into() }
    }

    /// Of two outcomes, the one that needs a person more.
    pub fn worse(self, other: Self) -> Self {
        let order = [Self::Stuck, Self::Detached, Self::LostContact, Self::Failed, Self::Refused, Self::Superseded];
        order.into_iter().find(|exit| [self, other].contains(exit)).unwrap_or(self)
    }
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
    /// Which of several targets it concerns.
    pub target: Option<String>,
}

impl Failure {
    pub fn new(exit: Exit, fault: Fault) -> Self {
        Self { fault, exit, source: None, reattach: None, target: None }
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

    pub fn about(self, target: &str) -> Self {
        Self { target: Some(target.into()), ..self }
    }

    pub fn to_json(&self) -> Value {
        let mut json = json!({"error": self.fault});
        for (name, value) in [("reattach", &self.reattach), ("target", &self.target)] {
            if let Some(value) = value {
                json[name] = json!(value);
            }
        }
        json
    }
}
