//! `services`: existing ECS services whose task role, execution role or both are managed.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{AssumedRole, Entry, Outline, Targets};
use crate::{
    address::Address,
    form::{MovedForm, Text, objects},
    guardrails::{GuardList, review::Review},
    model::Reference,
    problem::quoted,
    read::{
        field::Field,
        names::{self, NameRule},
        references,
    },
};

/// The service that assumes both roles of a task.
pub const ECS_TASKS: &str = "ecs-tasks";
const NAME: NameRule = NameRule { punctuation: "-_", longest: 255 };
const DEFAULT_CLUSTER: &str = "default";

/// It has at least one of the two roles. The names are bare, even when the user gave ARNs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Service {
    pub cluster: String,
    pub service_name: String,
    pub task_role: Option<Reference>,
    pub execution_role: Option<Reference>,
}

objects! {
    #[schemars(rename = "Service")]
    pub struct ServiceForm {
        /// The name or ARN of its cluster. Default: the one in the service's ARN, or else `default`.
        cluster: Option<Text>,
        /// The name or ARN of an existing service.
        service_name: Text,
        /// The role that its containers use: a key under `roles`, or an ARN.
        task_role: Option<Text>,
        /// The role with which ECS pulls its images and reads its secrets: a key under `roles`, or an ARN.
        execution_role: Option<Text>,
        #[schemars(flatten)]
        moved: MovedForm,
    }
}

impl Service {
    pub fn roles(&self) -> impl Iterator<Item = &Reference> {
        self.task_role.iter().chain(&self.execution_role)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.cluster, self.service_name)
    }
}

impl Entry for Service {
    fn read(field: &Field) -> Option<Self> {
        let service = field.object::<ServiceForm>()?;
        let cluster = service.optional("cluster", cluster_name);
        let named = service.required("serviceName", "name an existing service", |name| locate(name, cluster));
        let task_role = service.optional("taskRole", references::role);
        let execution_role = service.optional("executionRole", references::role);
        if service.get("executionRole").is_none() {
            service.require("taskRole", "give `taskRole`, `executionRole` or both");
        }
        let (cluster, service_name) = named?;
        Some(Self { cluster, service_name, task_role, execution_role })
    }

    fn write(&self) -> Value {
        json!({
            "cluster": self.cluster,
            "serviceName": self.service_name,
            "taskRole": self.task_role.as_ref().map(Reference::as_written),
            "executionRole": self.execution_role.as_ref().map(Reference::as_written),
        })
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        let arn = review.account.arn("ecs", &format!("service/{}", self.path()));
        review.check_listed(at, GuardList::ManagedServices, &arn);
        review.check_references(at, self.roles());
    }

    fn outline(&self) -> Outline<'_> {
        Outline {
            assumed_roles: self.roles().map(|role| AssumedRole { role, service: ECS_TASKS }).collect(),
            targets: Some(Targets { field: "serviceName", names: vec![self.path()] }),
            ..Outline::default()
        }
    }
}

fn cluster_name(field: &Field) -> Option<String> {
    NAME.accept(field, &names::name_or_arn(field, "cluster", "ecs", "cluster/")?)
}

/// The service's cluster and its name. Its ARN may hold both.
fn locate(field: &Field, cluster: Option<String>) -> Option<(String, String)> {
    let path = names::name_or_arn(field, "service", "ecs", "service/")?;
    let Some((own_cluster, name)) = path.split_once('/') else {
        return Some((cluster.unwrap_or_else(|| DEFAULT_CLUSTER.into()), NAME.accept(field, &path)?));
    };
    if let Some(other) = cluster.filter(|cluster| cluster != own_cluster) {
        let message = format!("this service is in the cluster {}, and `cluster` says {other}", quoted(own_cluster));
        return field.refuse(message, "make the two agree, or leave `cluster` out");
    }
    Some((NAME.accept(field, own_cluster)?, NAME.accept(field, name)?))
}
