//! ECS services and Auto Scaling groups that are in the account before a deployment, and what a snapshot has of them.

use aws_sdk_autoscaling::types::{AutoScalingGroup, LaunchTemplateSpecification};
use aws_sdk_ec2::types::{LaunchTemplateIamInstanceProfileSpecificationRequest, RequestLaunchTemplateData};
use serde_json::{Value, json};

use crate::{Deployment, IMAGE, Snapshot};

/// The cluster of every test's services.
pub const CLUSTER: &str = "prod";

impl Deployment {
    /// A call straight to the emulator's ECS.
    pub async fn ecs(&self, action: &str, request: Value) -> Value {
        self.sandbox.call_json("ecs", &format!("AmazonEC2ContainerServiceV20141113.{action}"), request).await
    }

    /// The name of a service with two running tasks and a circuit breaker. `revision` adds to its task definition.
    pub async fn existing_service(&self, suffix: &str, mut revision: Value) -> String {
        let name = self.name_for(suffix);
        revision["family"] = json!(name);
        revision["containerDefinitions"] = json!([{"name": "app", "image": "registry.example/app:1", "memory": 128}]);
        self.ecs("RegisterTaskDefinition", revision).await;
        let configuration = json!({"deploymentCircuitBreaker": {"enable": true, "rollback": true}});
        let service = json!({
            "cluster": CLUSTER, "serviceName": name, "taskDefinition": name, "desiredCount": 2,
            "deploymentConfiguration": configuration,
        });
        self.ecs("CreateService", service).await;
        name
    }

    pub async fn service(&self, name: &str) -> Value {
        self.ecs("DescribeServices", json!({"cluster": CLUSTER, "services": [name]})).await["services"][0].take()
    }

    /// The task definition that a service is on, with its tags.
    pub async fn revision_of(&self, service: &str) -> Value {
        let arn = self.service(service).await["taskDefinition"].take();
        let mut reply = self.ecs("DescribeTaskDefinition", json!({"taskDefinition": arn, "include": ["TAGS"]})).await;
        reply["taskDefinition"]["tags"] = reply["tags"].take();
        reply["taskDefinition"].take()
    }

    /// A service's tasks, stopped ones included, each with its `taskRoleArn`.
    pub async fn tasks_of(&self, service: &str) -> Vec<Value> {
        let mut tasks = Vec::new();
        for status in ["RUNNING", "STOPPED"] {
            let query = json!({"cluster": CLUSTER, "serviceName": service, "desiredStatus": status});
            let arns = self.ecs("ListTasks", query).await["taskArns"].take();
            let found = self.ecs("DescribeTasks", json!({"cluster": CLUSTER, "tasks": arns})).await;
            tasks.extend(found["tasks"].as_array().expect("tasks").iter().cloned());
        }
        for task in &mut tasks {
            let mut reply =
                self.ecs("DescribeTaskDefinition", json!({"taskDefinition": task["taskDefinitionArn"]})).await;
            task["taskRoleArn"] = reply["taskDefinition"]["taskRoleArn"].take();
        }
        tasks
    }

    /// The id of a launch template whose first version names the profile with this ARN.
    pub async fn existing_launch_template(&self, suffix: &str, profile: Option<&str>) -> String {
        let create = self.direct().ec2.create_launch_template().launch_template_name(self.name_for(suffix));
        let created = create.launch_template_data(launch_data(profile)).send().await.expect("a template");
        created.launch_template.and_then(|template| template.launch_template_id).expect("an id")
    }

    /// The name of a group of two instances. `version` is a number, `$Latest` or `$Default`.
    pub async fn existing_scaling_group(&self, suffix: &str, template: &str, version: &str) -> String {
        let name = self.name_for(suffix);
        let template = LaunchTemplateSpecification::builder().launch_template_id(template).version(version).build();
        let create = self.direct().autoscaling.create_auto_scaling_group().auto_scaling_group_name(&name);
        create.launch_template(template).min_size(2).max_size(9).send().await.expect("a group");
        name
    }

    pub async fn scaling_group(&self, name: &str) -> AutoScalingGroup {
        let describe = self.direct().autoscaling.describe_auto_scaling_groups().auto_scaling_group_names(name);
        describe.send().await.expect(name).auto_scaling_groups()[0].clone()
    }

    pub(crate) async fn services(&self) -> Snapshot {
        let mut snapshot = Snapshot::new();
        let listed = self.ecs("ListServices", json!({"cluster": CLUSTER, "maxResults": 100})).await;
        let arns = listed["serviceArns"].as_array().into_iter().flatten().filter_map(Value::as_str);
        for name in arns.filter_map(|arn| arn.rsplit('/').next()).filter(|name| self.mentions(name, &[])) {
            let revision = self.revision_of(name).await;
            let roles = json!({"taskRole": revision["taskRoleArn"], "executionRole": revision["executionRoleArn"]});
            snapshot.insert(format!("service/{name}"), roles);
        }
        snapshot
    }

    /// `profile` is that of the next launch. The members are among the instances.
    pub(crate) async fn scaling_groups(&self) -> Snapshot {
        let (aws, mut snapshot) = (self.direct(), Snapshot::new());
        let groups = aws.autoscaling.describe_auto_scaling_groups().send().await.expect("groups");
        for group in groups.auto_scaling_groups() {
            let name = group.auto_scaling_group_name().unwrap_or_default();
            let of_policy = || group.mixed_instances_policy()?.launch_template()?.launch_template_specification();
            let Some(template) = group.launch_template().or_else(of_policy).filter(|_| self.mentions(name, &[])) else {
                continue;
            };
            let describe =
                aws.ec2.describe_launch_template_versions().set_launch_template_id(template.launch_template_id.clone());
            let versions = describe.versions(template.version().expect("a version")).send().await.expect(name);
            let data = versions.launch_template_versions()[0].launch_template_data().expect("the template's data");
            let profile = data.iam_instance_profile().and_then(|profile| profile.arn());
            let description =
                json!({"template": template.launch_template_id(), "profile": profile, "image": data.image_id()});
            snapshot.insert(format!("scaling-group/{name}"), description);
        }
        snapshot
    }
}

/// What a version of a launch template says, with the ARN of its profile.
pub fn launch_data(profile: Option<&str>) -> RequestLaunchTemplateData {
    let profile = profile.map(|arn| LaunchTemplateIamInstanceProfileSpecificationRequest::builder().arn(arn).build());
    RequestLaunchTemplateData::builder()
        .image_id(IMAGE)
        .instance_type("t3.micro".into())
        .set_iam_instance_profile(profile)
        .build()
}
