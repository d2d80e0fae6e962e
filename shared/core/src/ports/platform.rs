use crate::model::{AwsResult, Execution, SecretUrl, Time};

/// The process that the core runs in.
pub trait Host: Send + Sync {
    fn now(&self) -> Time;
    /// At least 16 random lower-case hex digits.
    fn unique(&self) -> String;
    fn metric(&self, metric: Metric, value: f64);
}

/// CloudWatch has them under these names. The unit is seconds if the name ends so, and otherwise a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    RunsSucceeded,
    RunsFailed,
    RunsCancelled,
    RunsStuck,
    RunsSuperseded,
    RunSeconds,
    PropagationWaitSeconds,
    LeaseWaitSeconds,
    ReaperSweeps,
    RunsReaped,
    DriftDetected,
    RepairsHalted,
    DriftChecksFailed,
    UnreadableItems,
}

#[async_trait::async_trait]
pub trait Workflow: Send + Sync {
    /// Starts [`Execution::name`] with the execution as input. `ExecutionAlreadyExists` comes back raw.
    async fn start(&self, execution: &Execution) -> AwsResult<()>;
    async fn state(&self, execution: &Execution) -> AwsResult<ExecutionState>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExecutionState {
    Missing,
    Running,
    /// With its status, such as `ABORTED`.
    Closed(String),
}

#[async_trait::async_trait]
pub trait Events: Send + Sync {
    /// One event on the installation's bus, with source `settle`. A failed entry in a 200 is an error.
    async fn publish(&self, detail_type: &str, detail: &serde_json::Value) -> AwsResult<()>;
}

#[async_trait::async_trait]
pub trait StackReplies: Send + Sync {
    /// The PUT that answers CloudFormation. An error never holds the URL.
    async fn send(&self, url: &SecretUrl, body: &str) -> AwsResult<()>;
}
