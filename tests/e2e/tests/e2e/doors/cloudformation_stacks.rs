//! The custom resource in stacks that the emulator's CloudFormation drives.

use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{Deployment, Effect, IMAGE, Rule};

use super::support::{Listener, Stack, assert_mentions, call, colours, put, put_event, role_spec, succeeds};

/// The workload, and a function of the stack's own that runs on its role.
fn template(shop: &Deployment, spec: &Value) -> Value {
    let role = json!({"Fn::GetAtt": ["Workload", "roles.app.arn"]});
    json!({
        "Resources": {
            "Workload": {
                "Type": "Custom::SettleDeployment",
                "Properties": {"ServiceToken": {"Fn::ImportValue": "settle-ServiceToken"}, "Spec": spec},
            },
            "Function": {
                "Type": "AWS::Lambda::Function",
                "Properties": {
                    "FunctionName": shop.name_for("api"),
                    "Role": role,
                    "Runtime": "python3.13",
                    "Handler": "index.handler",
                    "Code": {"ZipFile": "def handler(event, context): return event"},
                },
            },
        },
        "Outputs": {"Role": {"Value": role}, "Id": {"Value": {"Ref": "Workload"}}},
    })
}

async fn create(shop: &Deployment, spec: &Value) -> Stack {
    Stack::create(&shop.sandbox, &shop.name, &template(shop, spec).to_string(), &[]).await
}

async fn role_of_function(shop: &Deployment) -> String {
    let get = shop.direct().lambda.get_function_configuration().function_name(shop.name_for("api"));
    get.send().await.unwrap().role.unwrap()
}

#[tokio::test]
async fn a_stack_creates_updates_and_deletes_a_deployment_from_stringified_numbers_and_booleans() {
    let shop = Deployment::new("stack");
    let mut spec = role_spec(&shop, "blue");
    spec["version"] = 1.into();
    spec["options"] = json!({"settle": 0, "allowGap": false});
    spec["roles"]["app"]["maxSessionDuration"] = 7200.into();
    spec["roles"]["app"]["retain"] = false.into();
    spec["instances"] = json!({"web": {"count": 2, "imageId": IMAGE, "instanceType": "t3.micro"}});

    let stack = create(&shop, &spec).await;
    let first = stack.reaches("CREATE_COMPLETE").await;
    let name = first["Role"].rsplit('/').next().unwrap();
    assert_eq!(shop.snapshot().await[&format!("role/{name}")]["maxSessionDuration"], 7200);
    assert_eq!(shop.instances().await.len(), 2);
    let shown = call(&shop, Method::GET, "").await.is(200);
    assert_eq!([&shown["stackId"], &shown["latestRun"]["door"]], [&stack.id, "cloudformation"]);
    assert_eq!(shown["latestRun"]["requestedBy"], format!("{}#Workload", stack.id));

    spec["roles"]["app"]["description"] = "In place".into();
    let second = stack.update(&template(&shop, &spec).to_string(), &[]).await.reaches("UPDATE_COMPLETE").await;
    assert_eq!(second, first, "neither the role nor the physical id changes");
    assert_eq!(shop.snapshot().await[&format!("role/{name}")]["description"], "In place");

    stack.delete().await;
    assert_eq!(shop.snapshot().await, Default::default());
}

#[tokio::test]
async fn the_stacks_own_function_has_a_living_role_all_through_a_replacement() {
    let shop = Deployment::new("stack-swap");
    let stack = create(&shop, &role_spec(&shop, "blue")).await;
    let old = stack.reaches("CREATE_COMPLETE").await;
    assert_eq!(role_of_function(&shop).await, old["Role"]);
    let deletion = shop.rule(Rule::new(Effect::Hold).action("DeleteRole")).await;

    stack.update(&template(&shop, &role_spec(&shop, "green")).to_string(), &[]).await;

    deletion.wait_until_fired().await;
    let (moved_to, alive) = tokio::join!(role_of_function(&shop), colours(&shop));
    deletion.release().await;
    assert_eq!(alive, ["blue", "green"]);
    let new = stack.reaches("UPDATE_COMPLETE").await;
    assert_eq!(moved_to, new["Role"], "the function had moved before the first attempt to delete a role");
    assert!(new["Role"] != old["Role"] && new["Id"] != old["Id"]);
    assert_eq!(colours(&shop).await, ["green"]);

    stack.delete().await;
    assert!(colours(&shop).await.is_empty());
}

#[tokio::test]
async fn a_replacement_that_a_sibling_rolls_back_returns_to_the_very_same_role() {
    let shop = Deployment::new("stack-undo");
    let stack = create(&shop, &role_spec(&shop, "blue")).await;
    let old = stack.reaches("CREATE_COMPLETE").await;
    let before = shop.snapshot().await;
    let mut broken = template(&shop, &role_spec(&shop, "green"));
    broken["Resources"]["Sibling"] = json!({
        "Type": "Custom::SettleDeployment",
        "DependsOn": "Function",
        "Properties": {"ServiceToken": shop.sandbox.output("ServiceToken"), "Spec": {"rolez": {}}},
    });

    let after = stack.update(&broken.to_string(), &[]).await.reaches("UPDATE_ROLLBACK_COMPLETE").await;

    assert!(stack.reasons().await.contains("rolez"));
    assert_eq!(shop.calls_to("CreateRole").await.len(), 2, "the replacement was made, and the old role only once");
    assert_eq!((after, shop.snapshot().await), (old, before));

    stack.delete().await;
    assert!(colours(&shop).await.is_empty());
}

#[tokio::test]
async fn other_doors_may_not_change_a_stacks_deployment_until_it_is_released_by_force() {
    let shop = Deployment::new("stack-owns");
    let mut listener = Listener::new(&shop).await;
    let stack = create(&shop, &role_spec(&shop, "blue")).await;
    stack.reaches("CREATE_COMPLETE").await;
    assert_eq!(listener.success().await["door"], "cloudformation");
    let green = role_spec(&shop, "green");

    assert_mentions(&put(&shop, &green).await.fails(409, "conflict"), &stack.id);
    for (method, rest) in [(Method::DELETE, ""), (Method::POST, "/retire"), (Method::POST, "/release")] {
        call(&shop, method, rest).await.fails(409, "conflict");
    }
    put_event(&shop.sandbox, "Destroy Requested", &json!({"name": shop.name})).await;
    assert_eq!(listener.next("Request Rejected").await["error"]["kind"], "conflict");

    succeeds(&shop, call(&shop, Method::POST, "/release?force=true").await).await;
    stack.delete().await;
    assert_eq!(colours(&shop).await, ["blue"]);
}
