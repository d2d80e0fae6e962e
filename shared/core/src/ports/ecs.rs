use serde_json::Value;

use crate::model::{AwsResult, ServiceName, ServiceView, TaskDefinition, TaskRoles, TaskView};

/// Clusters and services are given by name.
#[async_trait::async_trait]
pub trait EcsReader: Send + Sync {
    async fn clusters(&self) -> AwsResult<Vec<String>>;
    async fn service_names(&self, cluster: &str) -> AwsResult<Vec<String>>;
    /// One that is missing or deleted is left out, and is no error.
    async fn services(&self, cluster: &str, names: &[String]) -> AwsResult<Vec<ServiceView>>;
    /// `name` is an ARN, `FAMILY:REVISION`, or a family for its latest active revision.
    async fn task_definition(&self, name: &str) -> AwsResult<TaskDefinition>;
    /// The cluster's, or one service's. Those that have stopped within the last hour are among them.
    async fn tasks(&self, cluster: &str, service: Option<&str>) -> AwsResult<Vec<TaskView>>;
}

#[async_trait::async_trait]
pub trait Ecs: EcsReader {
    /// `settings` are those of a [`TaskDefinition`]. Returns the new revision's ARN.
    async fn register_task_definition(&self, settings: &Value, roles: &TaskRoles) -> AwsResult<String>;
    async fn deregister_task_definition(&self, arn: &str) -> AwsResult<()>;
    /// UpdateService with the task definition and nothing else. Returns the service as the reply shows it.
    async fn update_service(&self, service: &ServiceName, task_definition: &str) -> AwsResult<ServiceView>;
}
