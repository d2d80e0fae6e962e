use aws_sdk_sfn::{Client, error::SdkError, types::ExecutionStatus};
use settle_core::{
    ports::{AwsResult, ExecutionState, Workflow},
    protocol::Execution,
};

use crate::{
    connection::{Connection, Patience},
    error::Raw,
};

pub struct WorkflowAdapter {
    client: Client,
    state_machine: String,
}

impl WorkflowAdapter {
    pub fn new(connection: &Connection, state_machine_arn: &str) -> Self {
        Self {
            client: Client::new(&connection.config("SFN", Patience::NOTIFY)),
            state_machine: state_machine_arn.into(),
        }
    }
}

#[async_trait::async_trait]
impl Workflow for WorkflowAdapter {
    async fn start(&self, execution: &Execution) -> AwsResult<()> {
        let input = serde_json::json!(execution).to_string();
        let request = self.client.start_execution().state_machine_arn(&self.state_machine).name(execution.name());
        request.input(input).send().await.raw("states:StartExecution").map(drop)
    }

    async fn state(&self, execution: &Execution) -> AwsResult<ExecutionState> {
        let arn = format!("{}:{}", self.state_machine.replacen(":stateMachine:", ":execution:", 1), execution.name());
        match self.client.describe_execution().execution_arn(arn).send().await {
            Err(SdkError::ServiceError(error)) if error.err().is_execution_does_not_exist() => {
                Ok(ExecutionState::Missing)
            }
            outcome => Ok(match outcome.raw("states:DescribeExecution")?.status {
                ExecutionStatus::Running => ExecutionState::Running,
                status => ExecutionState::Closed(status.as_str().into()),
            }),
        }
    }
}
