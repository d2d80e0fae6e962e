//! The files in `examples/doors`, as their comments say to use them.

use aws_sdk_cloudformation::types::StackStatus;
use aws_sdk_ec2::types::{Instance, InstanceStateName};
use serde_json::json;
use settle_e2e::{Deployment, Outcome, Sandbox, Snapshot, eventually, repository};

use super::support::{Stack, assert_mentions, text};
use crate::terraform::{Terraform, Tool};

#[tokio::test]
async fn the_http_example_plans_applies_and_prints_the_outputs() {
    let shop = Deployment::new("example-http");
    let mut script = shop.sandbox.command(repository("examples/doors/http.sh"));
    script.arg(&shop.name).arg(repository("examples/doors/worker.yaml"));

    let outputs = Outcome::of(script, b"").await.succeeds();

    let role = &shop.snapshot().await[&format!("role/{}", outputs["roles"]["worker"]["name"].as_str().unwrap())];
    assert_eq!(role["arn"], outputs["roles"]["worker"]["arn"]);
}

#[tokio::test]
async fn the_eventbridge_example_makes_a_tenants_role() {
    let tenant = Sandbox::private(&[]).deployment_named("tenant-acme");
    let mut script = tenant.sandbox.command(repository("examples/doors/eventbridge.sh"));
    script.arg(repository("examples/doors/apply-requested.json"));

    Outcome::of(script, b"").await.succeeds();
    eventually("the event arrives", async || (tenant.command("status", &[]).await.code == 0).then_some(())).await;
    let run = tenant.finish().await.succeeds();

    assert_eq!(run["door"], "eventbridge");
    assert_eq!(tenant.census().await, "1 role");
    let role = &tenant.snapshot().await[&format!("role/{}", text(&run["outputs"]["roles"]["worker"]["name"]))];
    assert_mentions(&role["inlinePolicies"], "tenant-data/acme/*");
}

#[tokio::test]
async fn the_terraform_example_launches_an_instance_on_settles_profile_and_destroys_both() {
    // The deployment and its resources are named after the example's stack.
    let web = Sandbox::private(&["--faults", "typical"]).deployment_named("web-identity");
    let terraform = Terraform::new(Tool::Terraform, &web.sandbox, "examples/doors/terraform");

    terraform.run(&["init"]).await.succeeds();
    terraform.run(&["apply", "-auto-approve"]).await.succeeds();

    assert_eq!(web.census().await, "1 profile, 1 role");
    let outputs = terraform.run(&["output", "-json"]).await.succeeds();
    let account = web.snapshot().await;
    let profile = &account[&format!("profile/{}", text(&outputs["profile"]["value"]))];
    let role = &account[&format!("role/{}", text(&profile["role"]))];
    assert_eq!(role["policies"], json!(["arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"]));
    let instance = only_instance(&web.sandbox).await;
    assert_eq!(instance.state().unwrap().name(), Some(&InstanceStateName::Running));
    assert_eq!(instance.iam_instance_profile().unwrap().arn(), profile["arn"].as_str());
    let stacks = web.direct().cloudformation.describe_stacks().stack_name(&web.name).send().await.unwrap();
    let stack_id = stacks.stacks()[0].stack_id().unwrap();

    terraform.run(&["destroy", "-auto-approve"]).await.succeeds();

    web.assert_back_to(&Snapshot::new()).await;
    assert_eq!(only_instance(&web.sandbox).await.state().unwrap().name(), Some(&InstanceStateName::Terminated));
    let stacks = web.direct().cloudformation.describe_stacks().stack_name(stack_id).send().await.unwrap();
    assert_eq!(stacks.stacks()[0].stack_status(), Some(&StackStatus::DeleteComplete));
    assert_eq!(web.sandbox.settle(&["list"], "").await.succeeds()["items"], json!([]));
}

/// Terraform's instance has no tags, so a snapshot leaves it out.
async fn only_instance(sandbox: &Sandbox) -> Instance {
    let reservations = sandbox.direct.ec2.describe_instances().send().await.unwrap().reservations.unwrap_or_default();
    let instances: Vec<_> = reservations.iter().flat_map(|reservation| reservation.instances()).collect();
    assert_eq!(instances.len(), 1, "{instances:#?}");
    instances[0].clone()
}

#[tokio::test]
async fn the_cloudformation_example_runs_a_function_on_settles_role() {
    let shop = Deployment::new("ex-cfn");
    let template = std::fs::read_to_string(repository("examples/doors/stack.yaml")).unwrap();
    let stack = Stack::create(&shop.sandbox, &shop.name, &template, &[]).await;

    let outputs = stack.reaches("CREATE_COMPLETE").await;

    let function = shop.direct().lambda.get_function_configuration().function_name(&outputs["FunctionName"]);
    assert_eq!(function.send().await.unwrap().role.unwrap(), outputs["RoleArn"]);
    assert!(shop.snapshot().await.values().any(|role| role["arn"] == outputs["RoleArn"]));
    stack.delete().await;
    assert_eq!(shop.snapshot().await, Default::default());
}
