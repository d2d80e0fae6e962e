//! Whole plans and digests, compared with the files in `tests/golden`.
//!
//! After a deliberate change, run these tests with `UPDATE_EXPECT=1` and review the diff. A digest that a release has
//! stored must not change: a new one replaces instances, orphans grants, or makes a repeated request run twice.

use std::fmt::Write as _;

use expect_test::expect_file;
use serde_json::{Value, json};
use settle_core::{
    api::{PlanView, RunView, Status},
    desk::{Order, Request},
    drift,
    limits::RECENT,
    ports::{Expect, Item, Key, SecretUrl, Write},
    query,
    stack::{self, RequestKind, StackRequest},
};
use settle_sim::{
    Actor, Sim,
    account::{LEGACY_ROLE, SHARED, allow, aws_policy, existing_instances, trust},
    simulate, sleep,
};
use settle_spec::Principal;
use sha2::{Digest, Sha256};

use crate::support::*;

#[test]
fn create() {
    assert_golden("create", async |sim| carry_out(sim, sim.order(NAME, &every_kind(sim))).await);
}

#[test]
fn change() {
    assert_golden("change", async |sim| {
        let spec = deploy_every_kind(sim).await;
        let edits = json!({
            "tags": {"stage": "prod"},
            "policies.read.document": allow("s3:ListBucket"),
            "policies.read.protect": true,
            "roles.app.description": "Serves the shop",
            "roles.app.trust": ["ec2.amazonaws.com", "lambda.amazonaws.com", "glue.amazonaws.com"],
            "roles.app.policies": ["read", aws_policy(2)],
            "roles.app.inlinePolicies": {"topics": allow("sns:ListTopics")},
            "instances.web.count": 1,
            "instances.web.securityGroupIds": ["sg-0000000b"],
            "attachments.ci.policies": [aws_policy(4)],
            "associations": null,
            "bucketGrants.assets.actions": ["s3:PutObject"],
        });
        carry_out(sim, sim.order(NAME, &with(&spec, edits))).await
    });
}

#[test]
fn replace() {
    assert_golden("replace", async |sim| {
        let spec = with(&deploy_every_kind(sim).await, replacements());
        carry_out(sim, sim.order(NAME, &spec)).await
    });
}

#[test]
fn keep_and_retire() {
    assert_golden("keep-and-retire", async |sim| {
        let spec = with(&deploy_every_kind(sim).await, replacements());
        let kept = carry_out(sim, sim.order(NAME, &with(&spec, json!({"options": {"retire": "manual"}})))).await;
        kept + &carry_out(sim, Order::Retire).await
    });
}

#[test]
fn adopt() {
    assert_golden("adopt", async |sim| {
        let spec = json!({
            "policies": {"old": {"name": "old-policy-a", "adopt": true, "document": allow("sqs:GetQueueUrl")}},
            "roles": {"old": {"name": "old-role-a", "adopt": true, "trust": ["ec2.amazonaws.com"],
                              "policies": [aws_policy(1)]}},
            "instanceProfiles": {"old": {"name": "old-profile-a", "adopt": true, "role": "old"}},
        });
        carry_out(sim, sim.order(NAME, &spec)).await
    });
}

#[test]
fn drift() {
    assert_golden("drift", async |sim| {
        let spec = deploy_every_kind(sim).await;
        damage_every_kind(sim);
        let report = sim.drift(NAME).await.unwrap();
        let order = sim.order(NAME, &spec);
        let plan = sim.plan(NAME, &order).await.unwrap();
        assert_eq!(
            (report.digest, report.warnings, report.steps),
            (plan.digest, plan.warnings, plan.steps),
            "drift is the plan of the committed spec"
        );
        carry_out(sim, order).await
    });
}

#[test]
fn destroy() {
    assert_golden("destroy", async |sim| {
        deploy_every_kind(sim).await;
        carry_out(sim, Order::Destroy).await
    });
}

/// The plans that make, replace and destroy a service's roles, a group's profile, and grants.
#[test]
fn fleets_and_grants() {
    assert_golden("fleets-and-grants", async |sim| {
        let spec = fleets_and_grants_spec();
        let created = carry_out(sim, sim.order(NAME, &spec)).await;
        let replaced = carry_out(sim, sim.order(NAME, &with(&spec, json!({"roles.app.namePrefix": "green-"})))).await;
        created + &replaced + &carry_out(sim, Order::Destroy).await
    });
}

#[test]
fn digests() {
    assert_golden("digests", async |sim| {
        let spec = with(&every_kind(sim), json!({"options": {"onDrift": "repair"}}));
        let order = sim.order(NAME, &spec);
        let request = Request {
            idempotency_key: Some("first".into()),
            sequence: Some(7),
            expect: Some(sim.plan(NAME, &order).await.unwrap().digest),
            ..sim.request(NAME, order)
        };
        sim.with(|world| world.audit.expect(NAME, "first", &parsed(&request.order)));
        let run = sim.follow(&sim.submit(&request).await.unwrap()).await;
        let receipt = find_item(sim, "deployment#a", "key#");
        let replaced_policy = body(&find_item(sim, "target#bucket/shared", "bucket"))[0][0].clone();
        make_repeatable(sim).await;

        let role = &run.outputs.roles["app"].name;
        sim.world().aws.detach_policy(&Principal::role(role), &aws_policy(1)).unwrap();
        sim.report_change(drift::Subject::Role(role.clone())).await;
        let history = body(&find_item(sim, "deployment#a", "drift"));
        let deployment = sim.probe(async |env| query::deployment(&env, NAME).await).unwrap();

        let mut text = String::new();
        field(&mut text, "receipt's key", &json!(receipt.key.sort));
        field(&mut text, "request", &body(&receipt)["body"]);
        field(&mut text, "replaced bucket policy", &replaced_policy);
        field(&mut text, "user data", &deployment.spec["instances"]["web"]["userData"]);
        field(&mut text, "published drift", &history["published"]);
        field(&mut text, "repaired spec", &history["spec"]);
        field(&mut text, "repair's key", &json!(deployment.latest_run.unwrap().idempotency_key));
        text
    });
}

#[test]
fn stack_digests() {
    assert_golden("stack-digests", async |sim| {
        let request = StackRequest {
            kind: RequestKind::Create,
            stack_id: "arn:aws:cloudformation:us-east-1:123456789012:stack/shop/0f3c".into(),
            logical_id: "Workload".into(),
            request_id: "request-1".into(),
            response_url: SecretUrl("https://replies.example/shop".into()),
            properties: json!({"Spec": {"roles": {"app": {"trust": ["ec2.amazonaws.com"]}}}}),
        };
        let unrecorded_id = stack::unrecorded_id(&request.request_id, &request.response_url);
        let door = Actor::outside_runs("cloudformation");
        sim.invoke(door, async |env| stack::handle(&env, request).await).await.unwrap().unwrap();
        let deployment = sim.probe(async |env| query::deployments(&env, None, 1).await).unwrap().items.remove(0);

        let mut text = String::new();
        field(&mut text, "default name", &json!(deployment.name));
        field(&mut text, "idempotency key", &json!(deployment.latest_run.unwrap().idempotency_key));
        field(&mut text, "unrecorded id", &json!(unrecorded_id));
        text
    });
}

/// A run that is under way during an upgrade must send the same token again, or it launches a second instance.
#[test]
fn a_client_token_is_the_digest_of_the_run_the_instance_its_type_and_its_subnet() {
    story(async |sim| {
        let run = apply(sim, &fleet()).await;
        let world = sim.world();
        let instance = world.aws.ec2.instances.get(&run.outputs.instances["web"].ids[0]).unwrap();
        let hashed = json!([run.id, instance.tags["settle:token"], "t3.micro", null]).to_string();
        assert_eq!(instance.launch.token, format!("{:.48x}", Sha256::digest(hashed)));
    });
}

fn every_kind(sim: &Sim) -> Value {
    let existing_instance = existing_instances(&sim.world().aws, NAME).remove(0);
    json!({
        "tags": {"team": "shop"},
        "policies": {"read": {"document": allow("s3:GetObject")}},
        "roles": {"app": {
            "trust": ["ec2.amazonaws.com", "lambda.amazonaws.com"],
            "policies": ["read", aws_policy(1)],
            "inlinePolicies": {"queues": allow("sqs:ListQueues")},
        }},
        "instanceProfiles": {"app": {"role": "app"}},
        "instances": {"web": {
            "count": 2, "instanceProfile": "app", "imageId": IMAGE, "instanceType": ["t3.micro", "t3.small"],
            "subnetIds": ["subnet-0000000a", "subnet-0000000b"], "securityGroupIds": ["sg-0000000a"],
            "userData": "#!/bin/sh\n", "rootVolume": {"size": 20},
        }},
        "functions": {"api": {"functionName": "fn-a", "role": "app", "aliases": ["live"], "check": {"payload": {}}}},
        "attachments": {"ci": {"user": SHARED, "policies": ["read", aws_policy(0)]}},
        "associations": {"old": {"instanceIds": [existing_instance], "instanceProfile": "app"}},
        "bucketGrants": {"assets": {
            "bucket": SHARED, "role": "app", "actions": ["s3:GetObject", "s3:ListBucket"], "prefixes": ["public/"],
        }},
    })
}

/// Edits that cannot be made in place.
fn replacements() -> Value {
    json!({
        "policies.read.description": "Reads assets",
        "roles.app.namePrefix": "green-",
        "instances.web.userData": "#!/bin/bash\n",
    })
}

async fn deploy_every_kind(sim: &Sim) -> Value {
    let spec = every_kind(sim);
    apply(sim, &spec).await;
    make_repeatable(sim).await;
    spec
}

fn damage_every_kind(sim: &Sim) {
    let outputs = sim.probe(async |env| query::deployment(&env, NAME).await).unwrap().outputs;
    let (role, policy) = (&outputs.roles["app"].name, &outputs.policies["read"].arn);
    let aws = &mut sim.world().aws;
    aws.create_policy_version(policy, &settle_spec::PolicyDocument(allow("*"))).unwrap();
    aws.update_trust(role, &trust(&["ec2", "lambda", "glue"])).unwrap();
    aws.attach_policy(&Principal::role(role), &aws_policy(9)).unwrap();
    aws.detach_policy(&settle_sim::account::shared(settle_spec::PrincipalKind::User), policy).unwrap();
    aws.remove_role_from_profile(&outputs.instance_profiles["app"].name, role).unwrap();
    aws.terminate(&outputs.instances["web"].ids[..1]).unwrap();
    aws.set_role("fn-a", LEGACY_ROLE, None).unwrap();
    aws.buckets.set(SHARED.into(), 0, Some(None));
}

/// A run's id seeds the next plan's names, and holds the time. With a fixed seed, they do not depend on timing.
async fn make_repeatable(sim: &Sim) {
    sleep(u64::from(RECENT + 60) * 1000).await;
    let item = find_item(sim, "deployments", NAME);
    let body = with(&body(&item), json!({"seed": format!("after {} runs", sim.world().audit.ended.len())}));
    let write = Write::Put(Item { body: body.to_string(), ..item }, Expect::Anything);
    assert_eq!(sim.world().table.write(&[write]), Ok(true));
}

/// Runs the order, and describes its plan: both what users were shown and what the run stored.
async fn carry_out(sim: &Sim, order: Order) -> String {
    let shown = sim.plan(NAME, &order).await.unwrap();
    let run = ends(sim, NAME, order, Status::Succeeded).await;
    let text = describe(&shown, stored_plan(sim, &run));
    make_repeatable(sim).await;
    text
}

fn stored_plan(sim: &Sim, run: &RunView) -> Value {
    let run = body(&find_item(sim, "deployment#a", &format!("run#{}", run.id)));
    body(&find_item(sim, "deployment#a", &format!("blob#{}", run["plan"]["name"].as_str().unwrap())))
}

fn describe(shown: &PlanView, mut stored: Value) -> String {
    assert_eq!(stored["digest"], shown.digest);
    let (steps, holdings) = (stored["steps"].take(), stored["holdings"].take());
    let mut text = String::from("plan\n");
    stored["warnings"] = json!(shown.warnings);
    fields(&mut text, &stored);
    // A change of options is shown first, and is no step of the run.
    let (options, shown_steps) = shown.steps.split_at(shown.steps.len() - steps.as_array().unwrap().len());
    for change in options {
        writeln!(text, "{}: {}", change.resource, change.summary).unwrap();
    }
    for (id, shown) in shown_steps.iter().enumerate() {
        writeln!(text, "step {id}: {}: {}", shown.resource, shown.summary).unwrap();
        let explanation = json!({"before": shown.before, "after": shown.after, "reason": shown.reason});
        fields(&mut text, &with(&with(&steps[id], explanation), json!({"resource": null, "summary": null})));
    }
    for holding in holdings.as_array().unwrap() {
        writeln!(text, "holding {}", holding["address"].as_str().unwrap()).unwrap();
        fields(&mut text, &with(holding, json!({"address": null, "writtenAt": null})));
    }
    text
}

/// One line for each field that is not empty.
fn fields(text: &mut String, object: &Value) {
    let empty = [Value::Null, json!([]), json!({}), json!(0), json!(false)];
    for (name, value) in object.as_object().unwrap().iter().filter(|(_, value)| !empty.contains(value)) {
        field(text, name, value);
    }
}

fn field(text: &mut String, name: &str, value: &Value) {
    assert!(!value.is_null(), "there is no {name}");
    writeln!(text, "  {name}: {value}").unwrap();
}

fn find_item(sim: &Sim, partition: &str, prefix: &str) -> Item {
    let matches = |Key { partition: found, sort }: &Key| found == partition && sort.starts_with(prefix);
    let item = sim.world().table.items().find(|item| matches(&item.key)).cloned();
    item.unwrap_or_else(|| panic!("the table has no {partition} / {prefix}"))
}

fn body(item: &Item) -> Value {
    serde_json::from_str(&item.body).unwrap()
}

fn parsed(order: &Order) -> settle_spec::Spec {
    let Order::Apply(spec) = order else { panic!("{order:?} has no spec") };
    (**spec).clone()
}

/// Runs the story with no delays, so that its plans hold no repairs of stale reads.
fn assert_golden(name: &str, story: impl AsyncFnOnce(&Sim) -> String) {
    let text = simulate(1, true, story).unwrap_or_else(|broken| panic!("{broken}"));
    expect_file![format!("{}/../golden/{name}.txt", env!("CARGO_MANIFEST_DIR"))].assert_eq(&text);
}
