//! Between ECS's types and the core's.

use aws_sdk_ecs::types::{Container, Deployment, DeploymentRolloutState, ResourceManagementType, Service, Task};
use serde_json::Value;
use settle_core::ports::{
    RoleField, Rollout, RolloutState, ServiceName, ServiceView, TaskDefinition, TaskRoles, TaskView,
};

use crate::time::time_of;

/// What ECS adds to a revision, and a request does not take.
const READ_ONLY: [&str; 9] = [
    "taskDefinitionArn",
    "revision",
    "status",
    "requiresAttributes",
    "compatibilities",
    "registeredAt",
    "registeredBy",
    "deregisteredAt",
    "deleteRequestedAt",
];
const ROLE_KEYS: [(RoleField, &str); 2] =
    [(RoleField::TaskRole, "taskRoleArn"), (RoleField::ExecutionRole, "executionRoleArn")];

/// `reply` is that of DescribeTaskDefinition.
pub fn task_definition(mut reply: Value) -> Option<TaskDefinition> {
    let Value::Object(mut settings) = reply.get_mut("taskDefinition")?.take() else { return None };
    let arn = settings.get("taskDefinitionArn")?.as_str()?.to_owned();
    let is_active = settings.get("status")? == "ACTIVE";
    settings.retain(|key, value| !READ_ONLY.contains(&key.as_str()) && !value.is_null() && *value != "");
    let roles =
        ROLE_KEYS.iter().filter_map(|(field, key)| Some((*field, settings.remove(*key)?.as_str()?.into()))).collect();

    // ECS refuses the tags that AWS itself sets, and an empty list.
    let is_settable = |tag: &&Value| !tag["key"].as_str().unwrap_or_default().starts_with("aws:");
    let mut tags: Vec<_> = reply["tags"].as_array().into_iter().flatten().filter(is_settable).cloned().collect();
    tags.sort_by_key(Value::to_string);
    if !tags.is_empty() {
        settings.insert("tags".into(), tags.into());
    }
    Some(TaskDefinition { arn, is_active, roles, settings: settings.into() })
}

/// The body of RegisterTaskDefinition.
pub fn registration(settings: &Value, roles: &TaskRoles) -> Value {
    let mut body = settings.clone();
    for (field, key) in ROLE_KEYS {
        if let Some(role) = roles.get(&field) {
            body[key] = role.as_str().into();
        }
    }
    body
}

pub fn service_view(cluster: &str, service: Service) -> Option<ServiceView> {
    let configuration = service.deployment_configuration();
    let mut deployments = service.deployments().to_vec();
    deployments.sort_by_key(|deployment| deployment.status() != Some("PRIMARY"));
    let events =
        service.events().iter().filter_map(|event| Some((time_of(event.created_at()?), event.message()?.into())));
    Some(ServiceView {
        name: ServiceName { cluster: cluster.into(), name: service.service_name()?.into() },
        task_definition: service.task_definition().unwrap_or_default().into(),
        desired_count: service.desired_count.unsigned_abs(),
        controller: service.deployment_controller().map_or("ECS", |it| it.r#type.as_str()).into(),
        strategy: configuration.and_then(|it| it.strategy()).map_or("ROLLING", |it| it.as_str()).into(),
        is_express: service.resource_management_type == Some(ResourceManagementType::Ecs),
        has_circuit_breaker: configuration.and_then(|it| it.deployment_circuit_breaker()).is_some_and(|it| it.enable),
        rollouts: deployments.into_iter().filter_map(rollout).collect(),
        events: events.collect(),
    })
}

fn rollout(deployment: Deployment) -> Option<Rollout> {
    let state = deployment.rollout_state.map(|state| match state {
        DeploymentRolloutState::Completed => RolloutState::Completed,
        DeploymentRolloutState::Failed => RolloutState::Failed,
        _ => RolloutState::InProgress,
    });
    Some(Rollout {
        task_definition: deployment.task_definition?,
        created_at: time_of(&deployment.created_at?),
        state,
        state_reason: deployment.rollout_state_reason.unwrap_or_default(),
        running_count: deployment.running_count.unsigned_abs(),
        failed_tasks: deployment.failed_tasks.unsigned_abs(),
    })
}

pub fn task_view(task: Task) -> Option<TaskView> {
    let overrides = task.overrides().map(|it| [it.task_role_arn(), it.execution_role_arn()]).unwrap_or_default();
    let role_overrides =
        RoleField::ALL.into_iter().zip(overrides).filter_map(|(field, role)| Some((field, role?.into())));
    let reasons = task.stopped_reason.clone().into_iter().chain(task.containers().iter().filter_map(end_of));
    Some(TaskView {
        arn: task.task_arn()?.into(),
        task_definition: task.task_definition_arn()?.into(),
        role_overrides: role_overrides.collect(),
        created_at: task.created_at().map(time_of).unwrap_or_default(),
        is_told_to_stop: task.desired_status() == Some("STOPPED"),
        is_stopped: matches!(task.last_status(), Some("STOPPED" | "DELETED")),
        stop_code: task.stop_code().map_or("", |code| code.as_str()).into(),
        stopped_reason: reasons.collect::<Vec<_>>().join("; "),
    })
}

/// `None` for a container that has not failed.
fn end_of(container: &Container) -> Option<String> {
    let exit = container.exit_code.filter(|code| *code != 0).map(|code| format!("exit code {code}"));
    let parts: Vec<_> = exit.into_iter().chain(container.reason.clone()).filter(|part| !part.is_empty()).collect();
    (!parts.is_empty()).then(|| format!("container {}: {}", container.name().unwrap_or_default(), parts.join(", ")))
}
