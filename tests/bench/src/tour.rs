//! Work that gives each function of an installation something to do.

use aws_sdk_eventbridge::types::PutEventsRequestEntry;
use serde_json::{Value, json};
use settle_e2e::{CLUSTER, Deployment, Sandbox, eventually, repository};

use crate::{trial::Trial, work};

pub async fn of_every_function(sandbox: &Sandbox) {
    let shop = sandbox.deployment("tour");
    let mut spec = with_every_section(&shop).await;
    Trial::settle(&shop, &spec).await.succeeded();
    edit_in_place(&mut spec);
    Trial::settle(&shop, &spec).await.succeeded();
    invoke(sandbox, "settle-fn-drift", json!({"schedule": "all"})).await;
    invoke(sandbox, "settle-fn-reaper", json!({})).await;
    shop.destroy().await.succeeds();
    by_event(&sandbox.deployment_named("tenant-acme")).await;
    by_stack(&sandbox.deployment("stack")).await;
}

/// The timed fleet, and beside it something in each section that changes what exists.
async fn with_every_section(shop: &Deployment) -> Value {
    let (function, user) = (shop.existing_function("api").await, shop.existing_user("ci").await);
    let (instance, bucket) = (shop.existing_instance("old", None).await, shop.existing_bucket("assets").await);
    let mut spec = work::fleet();
    spec["options"] = json!({"settle": 0, "drain": 0});
    spec["roles"]["app-0"]["trust"] = json!(["ec2.amazonaws.com", "lambda.amazonaws.com", "ecs-tasks.amazonaws.com"]);
    spec["roles"]["app-0"]["inlinePolicies"] = json!({"topics": allowing("sns:ListTopics")});
    spec["functions"]["api"] =
        json!({"functionName": function.name, "role": "app-0", "aliases": ["live"], "check": {"payload": {}}});
    spec["attachments"]["ci"] = json!({"user": user.name, "policies": ["read-0-0"]});
    spec["associations"]["old"] = json!({"instanceIds": [instance], "instanceProfile": "app-0"});
    spec["bucketGrants"]["assets"] = json!({"bucket": bucket, "role": "app-0", "actions": ["s3:GetObject"]});
    let (service, key) = (shop.existing_service("web", json!({})).await, shop.existing_key("data").await);
    let group =
        shop.existing_scaling_group("workers", &shop.existing_launch_template("workers", None).await, "1").await;
    let (queue, topic) =
        (shop.existing_queue("jobs", &Value::Null).await, shop.existing_topic("news", &Value::Null).await);
    spec["services"]["web"] = json!({"cluster": CLUSTER, "serviceName": service, "taskRole": "app-0"});
    spec["autoScalingGroups"]["workers"] = json!({"groupName": group, "instanceProfile": "app-0"});
    spec["queueGrants"]["jobs"] = json!({"queue": queue, "role": "app-0", "actions": ["sqs:SendMessage"]});
    spec["topicGrants"]["news"] = json!({"topic": topic.name, "role": "app-0", "actions": ["sns:Publish"]});
    spec["keyGrants"]["data"] = json!({"key": key, "role": "app-0", "operations": ["Decrypt"]});
    spec
}

fn edit_in_place(spec: &mut Value) {
    spec["tags"] = json!({"team": "storefront"});
    spec["policies"]["read-0-0"]["document"] = allowing("sqs:ListQueues");
    spec["roles"]["app-0"]["description"] = "Serves the shop".into();
    spec["roles"]["app-0"]["inlinePolicies"] = json!({"tables": allowing("dynamodb:ListTables")});
    spec["roles"]["other"] = json!({"trust": ["ec2.amazonaws.com"]});
    spec["instanceProfiles"]["app-0"]["role"] = "other".into();
}

fn allowing(action: &str) -> Value {
    json!({"Statement": {"Effect": "Allow", "Action": action, "Resource": "*"}})
}

async fn invoke(sandbox: &Sandbox, function: &str, event: Value) {
    let invoke = sandbox.direct.lambda.invoke().function_name(function).payload(event.to_string().into_bytes().into());
    assert_eq!(invoke.send().await.expect("an invocation").function_error, None, "{function} failed");
}

async fn by_event(tenant: &Deployment) {
    let entry = PutEventsRequestEntry::builder().event_bus_name(tenant.sandbox.output("EventBusName"));
    let entry = entry.source("bench").detail_type("Apply Requested").detail(example("apply-requested.json")).build();
    tenant.direct().events.put_events().entries(entry).send().await.expect("an event");
    eventually("the event's run succeeds", async || (tenant.finish().await.code == 0).then_some(())).await;
}

async fn by_stack(stack: &Deployment) {
    let stacks = &stack.direct().cloudformation;
    stacks.create_stack().stack_name(&stack.name).template_body(example("stack.yaml")).send().await.expect("a stack");
    eventually("the stack is complete", async || {
        let found = stacks.describe_stacks().stack_name(&stack.name).send().await.expect("the stack");
        (found.stacks?.pop()?.stack_status?.as_str() == "CREATE_COMPLETE").then_some(())
    })
    .await;
}

fn example(file: &str) -> String {
    std::fs::read_to_string(repository(&format!("examples/doors/{file}"))).expect("an example")
}
