//! The custom resource under requests sent by hand, in the orders that real CloudFormation and Lambda produce.

use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{Deployment, Effect, IMAGE, Rule, Sandbox, eventually};

use super::support::{
    Resource, assert_mentions, call, colours, ended, execution, invoke, put, role_spec, runs, succeeds, text,
};

async fn setup(label: &str) -> (Deployment, Resource, [Value; 2]) {
    let shop = Deployment::new(label);
    let (resource, specs) = (Resource::new(&shop).await, ["blue", "green"].map(|colour| role_spec(&shop, colour)));
    (shop, resource, specs)
}

fn id(reply: &Value) -> &str {
    text(&reply["PhysicalResourceId"])
}

#[tokio::test]
async fn unparsable_properties_fail_the_create_and_not_the_delete_after_it() {
    let (shop, resource, [blue, _]) = setup("cfn-bad").await;
    for (name, value, cause) in [
        ("Spec", json!("roles: [unclosed"), "invalid"),
        ("Spec", json!({"name": shop.name, "rolez": {}}), "rolez"),
        ("Spec", json!(["a list"]), "invalid"),
        ("Output", json!(["roles.app.arn"]), "unknown property"),
        ("Outputs", json!(["roles.other.arn"]), "roles.other.arn"),
        ("Outputs", json!({"a": "map"}), "list of names"),
    ] {
        let failed = resource.create(&blue).with_property(name, value.clone()).fails(cause).await;
        resource.delete(&failed, &blue).with_property(name, value.clone()).succeeds().await;
    }
    let failed = resource.create(&blue).with("ResourceProperties", &Value::Null).fails("Spec is missing").await;
    resource.delete(&failed, &blue).with("ResourceProperties", &Value::Null).succeeds().await;
    resource.create(&blue).with("RequestType", &json!("Import")).fails("RequestType").await;
    call(&shop, Method::GET, "").await.fails(404, "invalid");
}

#[tokio::test]
async fn a_delete_needs_no_readable_properties() {
    let (shop, resource, [blue, _]) = setup("cfn-old").await;
    let made = resource.create(&blue).succeeds().await;
    resource.delete(&made, &json!("a format: [of another day")).succeeds().await;
    assert!(colours(&shop).await.is_empty());
}

#[tokio::test]
async fn the_delete_after_a_failed_create_frees_the_name() {
    let (shop, resource, [blue, _]) = setup("cfn-failed").await;
    let denial = shop.rule(Rule::new(Effect::Deny).action("CreateRole").times(1)).await;
    let failed = resource.create(&blue).fails("denied: roles.app").await;
    assert_eq!(denial.fired().await, 1);

    resource.delete(&failed, &blue).succeeds().await;

    succeeds(&shop, put(&shop, &blue).await).await;
}

#[tokio::test]
async fn a_create_on_a_taken_name_conflicts_and_no_delete_of_it_touches_the_deployment() {
    let (shop, resource, [blue, green]) = setup("cfn-taken").await;
    let made = resource.create(&blue).succeeds().await;
    shop.forget_calls().await;

    let other_stack = Resource::new(&shop).await;
    let failed = other_stack.create(&green).fails("conflict").await;
    other_stack.delete(&failed, &green).succeeds().await;
    other_stack.delete(&made, &green).succeeds().await;
    other_stack.delete_made_up_id(&green).succeeds().await;
    other_stack.update(&made, &green).fails("conflict").await;
    resource.delete(&made, &blue).with("LogicalResourceId", &json!("Sibling")).succeeds().await;

    assert_eq!((shop.writes().await.len(), runs(&shop).await.len()), (0, 1));

    let by_hand = shop.child("api");
    let spec = role_spec(&by_hand, "red");
    succeeds(&by_hand, put(&by_hand, &spec).await).await;
    other_stack.create(&spec).fails("conflict").await;
    other_stack.delete_made_up_id(&spec).succeeds().await;
    assert_eq!(colours(&by_hand).await, ["red"]);
}

#[tokio::test]
async fn a_delete_with_a_made_up_id_cancels_the_create_that_still_runs() {
    let (shop, resource, [mut blue, _]) = setup("cfn-made-up").await;
    blue["options"]["settle"] = "5m".into();
    let create = resource.create(&blue);
    create.send().await;
    eventually("the role is made", async || (colours(&shop).await == ["blue"]).then_some(())).await;

    resource.delete_made_up_id(&blue).succeeds().await;

    assert!(colours(&shop).await.is_empty());
    assert_mentions(&create.reply("FAILED").await, "the stack gave up");
    assert_eq!(call(&shop, Method::GET, "").await.is(200)["stackId"], Value::Null);
}

#[tokio::test]
async fn a_create_that_its_delete_overtook_makes_nothing_and_the_next_attempt_works() {
    let (shop, resource, [blue, _]) = setup("cfn-overtaken").await;
    let (create, delete) = (resource.create(&blue), resource.delete_made_up_id(&blue));

    delete.succeeds().await;
    create.fails("the stack gave up").await;
    assert!(shop.writes().await.is_empty());

    resource.create(&blue).succeeds().await;
    delete.send().await;
    assert_eq!(delete.replies().len(), 2);
    assert_eq!((colours(&shop).await, runs(&shop).await.len()), (vec!["blue".into()], 1));
}

#[tokio::test]
async fn a_repeated_request_shares_one_run_and_is_answered_again_once_that_is_over() {
    let (shop, resource, [blue, _]) = setup("cfn-twice").await;
    let create = resource.create(&blue);
    let (made, _) = tokio::join!(create.succeeds(), create.send());
    let answered = create.replies().len();

    create.send().await;

    let replies = create.replies();
    assert!(replies.len() > answered && replies.iter().all(|reply| *reply == replies[0]), "{replies:?}");
    assert_eq!(runs(&shop).await.len(), 1);

    resource.delete(&made, &blue).succeeds().await;
    create.send().await;
    assert_eq!(runs(&shop).await.len(), 2, "a late duplicate starts nothing");

    // A deployment that is tried again may reuse the RequestId.
    resource.create(&blue).with("RequestId", &create.event["RequestId"]).succeeds().await;
    assert_eq!(colours(&shop).await, ["blue"]);
}

#[tokio::test]
async fn a_failed_update_keeps_its_id_and_the_swapped_update_succeeds() {
    let (shop, resource, [blue, green]) = setup("cfn-swap").await;
    let made = resource.create(&blue).succeeds().await;
    let denial = shop.rule(Rule::new(Effect::Deny).action("CreateRole")).await;

    let failed = resource.update(&made, &green).fails("denied").await;
    let back = resource.update(&failed, &blue).succeeds().await;

    assert_eq!(denial.fired().await, 1);
    assert_eq!([id(&failed), id(&back)], [id(&made); 2]);
    assert_eq!(back["Data"], made["Data"]);
}

#[tokio::test]
async fn an_update_back_returns_to_the_old_role_and_its_id() {
    let (shop, resource, [blue, green]) = setup("cfn-back").await;
    let old = resource.create(&blue).succeeds().await;
    let new = resource.update(&old, &green).succeeds().await;
    assert_ne!(id(&new), id(&old));

    let back = resource.update(&new, &blue).succeeds().await;
    assert_eq!((id(&back), &back["Data"]), (id(&old), &old["Data"]));
    assert_eq!(colours(&shop).await, ["blue", "green"]);

    resource.delete(&new, &green).succeeds().await;
    assert_eq!(colours(&shop).await, ["blue"]);
}

#[tokio::test]
async fn a_stack_that_never_took_the_new_id_still_destroys_everything() {
    let (shop, resource, [blue, green]) = setup("cfn-cancel").await;
    let old = resource.create(&blue).succeeds().await;
    // The stack's update is cancelled, so it ignores this reply and sends the old properties under the old id.
    resource.update(&old, &green).succeeds().await;
    let back = resource.update(&old, &blue).succeeds().await;
    assert_eq!((id(&back), &back["Data"]), (id(&old), &old["Data"]));

    resource.delete(&old, &blue).succeeds().await;

    assert!(colours(&shop).await.is_empty());
}

#[tokio::test]
async fn after_a_cleanup_that_failed_the_stacks_last_delete_destroys_everything() {
    let case = async |label, drops_new: bool| {
        let (shop, resource, [blue, green]) = setup(label).await;
        let old = resource.create(&blue).succeeds().await;
        let new = resource.update(&old, &green).succeeds().await;
        let [dropped, held] = if drops_new { [&new, &old] } else { [&old, &new] };
        let denial = shop.rule(Rule::new(Effect::Deny).action("GetRole")).await;
        resource.delete(dropped, &blue).fails("denied").await;
        denial.release().await;

        resource.delete(held, &blue).succeeds().await;

        assert!(colours(&shop).await.is_empty());
    };
    tokio::join!(case("cfn-drop-old", false), case("cfn-drop-new", true));
}

#[tokio::test]
async fn a_new_name_makes_a_second_deployment_and_the_old_id_destroys_the_first() {
    let (shop, resource, [blue, mut green]) = setup("cfn-rename").await;
    green["name"] = shop.name_for("next").into();
    let old = resource.create(&blue).succeeds().await;

    let new = resource.update(&old, &green).succeeds().await;
    assert_ne!(id(&new), id(&old));
    assert_eq!(colours(&shop).await, ["blue", "green"]);

    resource.delete(&old, &blue).succeeds().await;
    assert_eq!(colours(&shop).await, ["green"]);
}

#[tokio::test]
async fn a_reply_fits_in_4096_bytes_whatever_the_outputs_or_the_reason() {
    let (shop, resource, [mut spec, _]) = setup("cfn-large").await;
    // Long paths make few roles enough.
    let role = json!({"path": format!("/{}/", "p".repeat(450)), "trust": ["ec2.amazonaws.com"]});
    spec["roles"] = (0..8).map(|index| (format!("r{index}"), role.clone())).collect();
    let failed = resource.create(&spec).fails("property Outputs").await;

    let fitted = resource.update(&failed, &spec).with_property("Outputs", json!(["roles.r3.arn"])).succeeds().await;
    assert_eq!(fitted["Data"].as_object().unwrap().keys().collect::<Vec<_>>(), ["roles.r3.arn"]);

    let mistakes: Value = (0..90).map(|index| (format!("é\u{1}\"{index}{}", "語".repeat(30)), json!("x"))).collect();
    let refused = resource.update(&fitted, &mistakes).fails("invalid").await;
    assert!(refused.to_string().len() > 4000, "the reason was not long enough to be cut");

    resource.delete(&fitted, &spec).succeeds().await;
    assert!(shop.snapshot().await.is_empty());
}

#[tokio::test]
async fn an_aborted_execution_is_rolled_back_and_answered() {
    let (shop, resource, [mut blue, _]) = setup("cfn-abort").await;
    blue["options"]["settle"] = "5m".into();
    let create = resource.create(&blue);
    create.send().await;
    eventually("the role is made", async || (colours(&shop).await == ["blue"]).then_some(())).await;

    let execution = execution(&shop, &runs(&shop).await[0]);
    shop.direct().sfn.stop_execution().execution_arn(execution).send().await.unwrap();

    assert_mentions(&create.reply("FAILED").await, "execution was stopped");
    assert!(colours(&shop).await.is_empty());
}

#[tokio::test]
async fn a_run_that_would_outlast_the_service_timeout_is_answered_and_rolled_back() {
    let (shop, resource, [mut blue, _]) = setup("cfn-late").await;
    blue["options"]["settle"] = "5m".into();
    let create = resource.create(&blue).with_property("ServiceTimeout", json!("2"));
    create.send().await;

    eventually("the reaper answers", async || {
        // It may stumble over another test's run.
        drop(invoke(&shop.sandbox, "reaper", &json!({"schedule": "sweep"})).await);
        create.replies().pop()
    })
    .await;

    assert_mentions(&create.reply("FAILED").await, "ServiceTimeout");
    assert_eq!(ended(&shop, &runs(&shop).await[0]).await["error"]["kind"], "deadline");
    assert!(colours(&shop).await.is_empty());
}

#[tokio::test]
async fn a_reply_that_the_bucket_refuses_is_sent_until_it_arrives() {
    let (_shop, resource, [blue, _]) = setup("cfn-503").await;
    // More than one invocation tries.
    resource.refuse(5);
    resource.create(&blue).succeeds().await;
    assert_eq!(resource.refusals_left(), 0);
}

#[tokio::test]
async fn a_url_that_is_not_cloudformations_is_refused_before_anything_is_recorded() {
    let (shop, resource, [blue, _]) = setup("cfn-url").await;
    // The sandbox allows only plain HTTP to loopback.
    let url = format!("{}/0?X-Amz-Signature=hidden", resource.origin.replace("http:", "https:"));
    let create = resource.create(&blue).with("ResponseURL", &url.into());

    let error = invoke(&shop.sandbox, "cloudformation", &create.event).await.unwrap_err();

    assert!(error.contains("response bucket") && !error.contains("hidden"), "{error}");
    call(&shop, Method::GET, "").await.fails(404, "invalid");
}

#[tokio::test]
async fn a_door_that_dies_or_cannot_reach_its_table_still_answers() {
    let sandbox = Sandbox::private(&["--log-all-calls"]);
    let shop = sandbox.deployment("cfn-crash");
    let (resource, blue) = (Resource::new(&shop).await, role_spec(&shop, "blue"));
    let table = |effect| Rule::new(effect).service("dynamodb").caller("cloudformation");

    let outage = shop.rule(table(Effect::Throttle)).await;
    let unrecorded = resource.create(&blue).send().await.reply("FAILED").await;
    assert!(outage.fired().await > 0);
    outage.release().await;

    // Lambda delivers the request again, as it does for CloudFormation.
    let held = shop.rule(table(Effect::HoldReply).action("TransactWriteItems")).await;
    let create = resource.create(&blue);
    let invocation = sandbox.direct.lambda.invoke().function_name(sandbox.output("ServiceToken"));
    let invocation = invocation.invocation_type("Event".into()).payload(create.event.to_string().into_bytes().into());
    invocation.send().await.unwrap();
    held.wait_until_fired().await;
    assert!(sandbox.kill_function("settle-fn-cloudformation") > 0);
    held.release().await;
    eventually("the run is started and answered", async || {
        invoke(&sandbox, "reaper", &json!({"schedule": "sweep"})).await.unwrap();
        create.replies().pop()
    })
    .await;
    create.reply("SUCCESS").await;

    // A stack that was told not to roll back deletes its failed attempt only now.
    resource.delete(&unrecorded, &blue).succeeds().await;
    assert_eq!((colours(&shop).await, runs(&shop).await.len()), (vec!["blue".into()], 1));
}

#[tokio::test]
async fn a_spec_without_a_name_gets_one_from_its_stack_and_lists_come_comma_joined() {
    let (shop, resource, _) = setup("cfn-name").await;
    let web = json!({"count": "2", "imageId": IMAGE, "instanceType": "t3.micro"});
    let spec = json!({"tags": {"test": shop.name}, "instances": {"web": web}});

    let made = resource.create(&spec).succeeds().await;

    let mut ids: Vec<_> = text(&made["Data"]["instances.web.ids"]).split(',').collect();
    let instances = shop.instances().await;
    let mut launched: Vec<_> = instances.iter().filter_map(|instance| instance.instance_id()).collect();
    ids.sort();
    launched.sort();
    assert_eq!((ids.len(), ids), (2, launched));
    assert!(id(&made).starts_with(&format!("settle/{:.15}-Workload-", shop.name)), "{made}");

    resource.delete_made_up_id(&spec).succeeds().await;
    assert!(shop.instances().await.is_empty());
}
