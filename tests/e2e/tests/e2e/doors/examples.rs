//! The files in `examples/doors`, as their comments say to use them.

use serde_json::Value;
use settle_e2e::{Deployment, Outcome, repository};

use super::support::{Listener, Stack, assert_mentions, put_event};

fn example(file: &str) -> String {
    std::fs::read_to_string(repository(&format!("examples/doors/{file}"))).unwrap()
}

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
    let shop = Deployment::new("example-bus");
    let mut listener = Listener::new(&shop).await;
    let mut detail: Value = serde_json::from_str(&example("apply-requested.json")).unwrap();
    detail["name"] = shop.name.clone().into();

    put_event(&shop.sandbox, "Apply Requested", &detail).await;

    listener.success().await;
    assert_mentions(&shop.snapshot().await.pop_first().unwrap().1["inlinePolicies"], "tenant-data/acme/*");
}

#[tokio::test]
async fn the_cloudformation_example_runs_a_function_on_settles_role() {
    let shop = Deployment::new("ex-cfn");
    let stack = Stack::create(&shop.sandbox, &shop.name, &example("stack.yaml"), &[]).await;

    let outputs = stack.reaches("CREATE_COMPLETE").await;

    let function = shop.direct().lambda.get_function_configuration().function_name(&outputs["FunctionName"]);
    assert_eq!(function.send().await.unwrap().role.unwrap(), outputs["RoleArn"]);
    assert!(shop.snapshot().await.values().any(|role| role["arn"] == outputs["RoleArn"]));
    stack.delete().await;
    assert_eq!(shop.snapshot().await, Default::default());
}
