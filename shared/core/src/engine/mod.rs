//! The functions of the state machine.

mod advance;
mod announce;
mod finish;
mod ledger;
mod planning;
mod report;
mod schedule;
mod verdict;
mod worker;

pub use advance::advance;
pub(crate) use advance::begin_rollback;
pub(crate) use announce::announce;
pub use finish::finish;
pub use planning::plan;
pub(crate) use report::view;
pub use worker::work;

use crate::{
    Class, Env, classify,
    ports::AwsError,
    protocol::{Directive, Execution, Next, Signal, TaskError},
    store::{Run, Stored},
};

impl From<AwsError> for TaskError {
    fn from(error: AwsError) -> Self {
        let signal = match classify(&error) {
            Class::Denied => Signal::Denied,
            Class::Credentials => Signal::Credentials,
            _ => Signal::Unavailable,
        };
        signal.because(error)
    }
}

impl From<Next> for Directive {
    fn from(next: Next) -> Self {
        Self { next, work: Vec::new(), seconds: 0, tally: Default::default() }
    }
}

/// The run, unless a newer execution has it.
async fn owned_run(env: &Env, execution: &Execution) -> Result<Option<Stored<Run>>, AwsError> {
    let run = Run::load(env, &execution.deployment, &execution.run).await?;
    Ok((run.progress.epoch == execution.epoch).then_some(run))
}
