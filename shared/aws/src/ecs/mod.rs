mod convert;

use aws_sdk_ecs::{
    Client,
    types::{DesiredStatus, TaskDefinitionField},
};
use aws_smithy_types::body::SdkBody;
use serde_json::Value;
use settle_core::ports::{AwsResult, Ecs, EcsReader, ServiceName, ServiceView, TaskDefinition, TaskRoles, TaskView};
use settle_spec::name_in_arn;

use crate::{
    connection::{Connection, Patience},
    error::{Raw, required},
    pages::all_pages,
    reply_body::ReplyBody,
};

const MAX_SERVICES_PER_CALL: usize = 10;
const MAX_TASKS_PER_CALL: usize = 100;
const LARGEST_PAGE: i32 = 100;

pub struct EcsAdapter {
    reads: Client,
    writes: Client,
}

impl EcsAdapter {
    pub fn new(connection: &Connection) -> Self {
        let client = |patience| Client::new(&connection.config("ECS", patience));
        Self { reads: client(Patience::READ), writes: client(Patience::WRITE) }
    }
}

#[async_trait::async_trait]
impl EcsReader for EcsAdapter {
    async fn clusters(&self) -> AwsResult<Vec<String>> {
        Ok(names(all_pages!(self.reads.list_clusters(), "ecs:ListClusters", |page| page.cluster_arns)))
    }

    async fn service_names(&self, cluster: &str) -> AwsResult<Vec<String>> {
        let request = self.reads.list_services().cluster(cluster).max_results(LARGEST_PAGE);
        Ok(names(all_pages!(request, "ecs:ListServices", |page| page.service_arns)))
    }

    async fn services(&self, cluster: &str, names: &[String]) -> AwsResult<Vec<ServiceView>> {
        let mut found = Vec::new();
        for names in names.chunks(MAX_SERVICES_PER_CALL) {
            let request = self.reads.describe_services().cluster(cluster).set_services(Some(names.to_vec()));
            let services = request.send().await.raw("ecs:DescribeServices")?.services.unwrap_or_default();
            let active = services.into_iter().filter(|service| service.status() == Some("ACTIVE"));
            found.extend(active.filter_map(|service| convert::service_view(cluster, service)));
        }
        Ok(found)
    }

    async fn task_definition(&self, name: &str) -> AwsResult<TaskDefinition> {
        const ACTION: &str = "ecs:DescribeTaskDefinition";
        let request = self.reads.describe_task_definition().task_definition(name).include(TaskDefinitionField::Tags);
        let body = ReplyBody::default();
        request.customize().interceptor(body.clone()).send().await.raw(ACTION)?;
        required(convert::task_definition(body.take()), ACTION, "task definition")
    }

    async fn tasks(&self, cluster: &str, service: Option<&str>) -> AwsResult<Vec<TaskView>> {
        // A task that is still stopping is listed only under the second. In this order, none slips between the two.
        let mut arns = Vec::new();
        for status in [DesiredStatus::Running, DesiredStatus::Stopped] {
            let request = self.reads.list_tasks().cluster(cluster).set_service_name(service.map(Into::into));
            arns.extend(all_pages!(request.desired_status(status), "ecs:ListTasks", |page| page.task_arns).concat());
        }
        arns.sort();
        arns.dedup();
        let mut found = Vec::new();
        for arns in arns.chunks(MAX_TASKS_PER_CALL) {
            let request = self.reads.describe_tasks().cluster(cluster).set_tasks(Some(arns.to_vec()));
            let tasks = request.send().await.raw("ecs:DescribeTasks")?.tasks;
            found.extend(tasks.into_iter().flatten().filter_map(convert::task_view));
        }
        Ok(found)
    }
}

#[async_trait::async_trait]
impl Ecs for EcsAdapter {
    async fn register_task_definition(&self, settings: &Value, roles: &TaskRoles) -> AwsResult<String> {
        const ACTION: &str = "ecs:RegisterTaskDefinition";
        // The SDK's types would drop any field that is newer than they are, so the body is replaced with ECS's own JSON.
        let body = convert::registration(settings, roles).to_string();
        let request = self.writes.register_task_definition().customize().mutate_request(move |request| {
            request.headers_mut().insert("content-length", body.len().to_string());
            *request.body_mut() = SdkBody::from(body.as_str());
        });
        let revision = request.send().await.raw(ACTION)?.task_definition;
        required(revision.and_then(|revision| revision.task_definition_arn), ACTION, "ARN")
    }

    async fn deregister_task_definition(&self, arn: &str) -> AwsResult<()> {
        let request = self.writes.deregister_task_definition().task_definition(arn);
        request.send().await.raw("ecs:DeregisterTaskDefinition").map(drop)
    }

    async fn update_service(&self, service: &ServiceName, task_definition: &str) -> AwsResult<ServiceView> {
        const ACTION: &str = "ecs:UpdateService";
        let request = self.writes.update_service().cluster(&service.cluster).service(&service.name);
        let reply = request.task_definition(task_definition).send().await.raw(ACTION)?.service;
        required(reply.and_then(|reply| convert::service_view(&service.cluster, reply)), ACTION, "service")
    }
}

fn names(pages: Vec<Vec<String>>) -> Vec<String> {
    pages.iter().flatten().map(|arn| name_in_arn(arn).into()).collect()
}
