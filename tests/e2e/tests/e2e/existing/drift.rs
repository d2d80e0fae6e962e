//! `settle drift` reports each kind of change, and `apply` repairs it.

use serde_json::{Value, json};
use settle_e2e::{Deployment, READ_POLICY, quick, trust};

use super::{output, state_of};
use crate::faults::assert_says;

const IDENTITY: &str = "
policies:
  read:
    document:
      Statement:
        - {Effect: Allow, Action: ['s3:GetObject', 's3:ListBucket'], Resource: '*'}
        - {Effect: Allow, Action: 'sns:ListTopics', Resource: '*'}
roles:
  app: {trust: [ec2.amazonaws.com, ssm.amazonaws.com], policies: [read]}
instanceProfiles:
  app: {role: app}";

/// Asserts that the report says all of `texts` and writes nothing, and that an apply empties it. Gives that run.
async fn report_and_repair(deployment: &Deployment, spec: &str, texts: &[&str]) -> Value {
    deployment.forget_calls().await;
    assert_says(&deployment.command("drift", &[]).await.exits(4), texts);
    assert!(deployment.writes().await.is_empty());
    let run = deployment.apply(spec).await.succeeds();
    assert_eq!(deployment.command("drift", &[]).await.succeeds()["steps"], json!([]));
    run
}

#[tokio::test]
async fn edits_to_a_role_its_policies_and_its_profile_are_reported_and_repaired() {
    let (shop, spec) = (Deployment::new("drift"), quick(IDENTITY));
    let run = shop.apply(&spec).await.succeeds();
    let (role, policy) = (output(&run, "roles", "app", "name"), output(&run, "policies", "read", "arn"));
    let (iam, before) = (&shop.direct().iam, shop.snapshot().await);

    iam.detach_role_policy().role_name(role).policy_arn(policy).send().await.unwrap();
    iam.attach_role_policy().role_name(role).policy_arn("arn:aws:iam::aws:policy/Extra").send().await.unwrap();
    iam.put_role_policy().role_name(role).policy_name("extra").policy_document(READ_POLICY).send().await.unwrap();
    let edit = iam.create_policy_version().policy_arn(policy).policy_document(READ_POLICY);
    edit.set_as_default(true).send().await.unwrap();
    iam.update_assume_role_policy().role_name(role).policy_document(trust("sqs.amazonaws.com")).send().await.unwrap();
    let profile = output(&run, "instanceProfiles", "app", "name");
    iam.remove_role_from_instance_profile().instance_profile_name(profile).role_name(role).send().await.unwrap();

    let findings = [
        "it was detached outside settle",
        "detach policy Extra",
        "delete inline policy extra",
        "sqs:ListQueues",
        "sqs.amazonaws.com",
        &format!("add role {role}"),
    ];
    report_and_repair(&shop, &spec, &findings).await;
    assert_eq!(shop.snapshot().await, before);
}

#[tokio::test]
async fn a_reordered_document_is_not_drift() {
    let shop = Deployment::new("reorder");
    let run = shop.apply(&quick(IDENTITY)).await.succeeds();
    let (iam, before) = (&shop.direct().iam, shop.snapshot().await);
    let document = r#"{"Statement": [
        {"Resource": ["*"], "Action": ["sns:ListTopics"], "Effect": "Allow"},
        {"Resource": "*", "Action": ["s3:ListBucket", "s3:GetObject"], "Effect": "Allow"}], "Version": "2012-10-17"}"#;
    let trust = r#"{"Version": "2012-10-17", "Statement": {"Action": ["sts:AssumeRole"], "Effect": "Allow",
        "Principal": {"Service": ["ssm.amazonaws.com", "ec2.amazonaws.com"]}}}"#;

    let edit = iam.create_policy_version().policy_arn(output(&run, "policies", "read", "arn"));
    edit.policy_document(document).set_as_default(true).send().await.unwrap();
    let edit = iam.update_assume_role_policy().role_name(output(&run, "roles", "app", "name"));
    edit.policy_document(trust).send().await.unwrap();

    assert_ne!(shop.snapshot().await, before);
    assert_eq!(shop.command("drift", &[]).await.succeeds()["steps"], json!([]));
}

async fn recreate_role(shop: &Deployment, name: &str) {
    let iam = &shop.direct().iam;
    let path = iam.get_role().role_name(name).send().await.unwrap().role.unwrap().path;
    iam.delete_role().role_name(name).send().await.unwrap();
    let create = iam.create_role().role_name(name).path(path);
    create.assume_role_policy_document(trust("ec2.amazonaws.com")).send().await.unwrap();
}

#[tokio::test]
async fn a_role_recreated_under_its_name_is_replaced_and_the_newcomer_left_alone() {
    let (shop, spec) = (Deployment::new("usurped"), quick("roles: {app: {trust: [ec2.amazonaws.com]}}"));
    let first = shop.apply(&spec).await.succeeds();
    let name = output(&first, "roles", "app", "name");
    recreate_role(&shop, name).await;
    let newcomer = shop.snapshot().await;

    let run = report_and_repair(&shop, &spec, &["deleted and made again under its name"]).await;

    assert_ne!(output(&run, "roles", "app", "name"), name);
    shop.destroy().await.succeeds();
    shop.assert_back_to(&newcomer).await;
}

#[tokio::test]
async fn a_role_recreated_under_a_fixed_name_is_repaired_only_by_adopting_it() {
    let shop = Deployment::new("usurped");
    let spec =
        |adopt| quick(&format!("roles: {{app: {{name: $NAME-app, adopt: {adopt}, trust: [ec2.amazonaws.com]}}}}"));
    shop.apply(&spec(false)).await.succeeds();
    recreate_role(&shop, &shop.name_for("app")).await;

    assert_eq!(shop.apply(&spec(false)).await.exits(2)["error"]["kind"], "conflict");
    report_and_repair(&shop, &spec(true), &["deleted and made again under its name", "adopt: true"]).await;

    assert_eq!(state_of(&shop, "role", "app").await["boundary"], shop.sandbox.output("BoundaryArn"));
}

#[tokio::test]
async fn a_principal_that_turned_into_a_dead_id_is_reported_and_repaired() {
    let shop = Deployment::new("dead");
    let (caller, _) = tokio::join!(shop.existing_role("caller", "ec2.amazonaws.com"), shop.existing_bucket("bucket"));
    let spec = quick(&format!(
        "
        roles: {{app: {{name: $NAME-app, trust: ['{0}']}}}}
        bucketGrants: {{read: {{bucket: $NAME-bucket, role: '{0}', actions: ['s3:GetObject']}}}}",
        caller.arn
    ));
    shop.apply(&spec).await.succeeds();
    let holders = async || [state_of(&shop, "role", "app").await, state_of(&shop, "bucket", "bucket").await];
    let (before, dead_id) = (holders().await, state_of(&shop, "role", "caller").await["id"].clone());

    recreate_role(&shop, &caller.name).await;

    let reason = format!("dead id {}", dead_id.as_str().unwrap());
    report_and_repair(&shop, &spec, &[&reason, "roles.app", "bucketGrants.read"]).await;
    assert_eq!(holders().await, before);
}

#[tokio::test]
async fn our_own_dead_grants_block_neither_a_repair_nor_a_destroy() {
    let shop = Deployment::new("dead-grants");
    shop.existing_bucket("bucket").await;
    let untouched = state_of(&shop, "bucket", "bucket").await;
    let spec = quick(
        "
        roles: {app: {trust: [ec2.amazonaws.com]}}
        bucketGrants:
          read: {bucket: $NAME-bucket, role: app, actions: ['s3:GetObject']}
          write: {bucket: $NAME-bucket, role: app, actions: ['s3:PutObject']}",
    );
    let first = shop.apply(&spec).await.succeeds();
    recreate_role(&shop, output(&first, "roles", "app", "name")).await;

    let second = report_and_repair(&shop, &spec, &["bucketGrants.read", "bucketGrants.write"]).await;

    let policy = state_of(&shop, "bucket", "bucket").await.to_string();
    assert_eq!(policy.matches(output(&second, "roles", "app", "arn")).count(), 2, "{policy}");
    shop.direct().iam.delete_role().role_name(output(&second, "roles", "app", "name")).send().await.unwrap();
    shop.destroy().await.succeeds();
    assert_eq!(state_of(&shop, "bucket", "bucket").await, untouched);
}

#[tokio::test]
async fn a_terminated_instance_is_reported_and_launched_again() {
    let fleet = Deployment::new("gone");
    let spec = quick("instances: {web: {count: 2, imageId: ami-0123456789abcdef0, instanceType: t3.micro}}");
    let ids = fleet.apply(&spec).await.succeeds()["outputs"]["instances"]["web"]["ids"].clone();

    fleet.direct().ec2.terminate_instances().instance_ids(ids[0].as_str().unwrap()).send().await.unwrap();

    let run = report_and_repair(&fleet, &spec, &["instances.web", "terminated"]).await;
    let now = &run["outputs"]["instances"]["web"]["ids"];
    assert!(now[0] != ids[0] && now[1] == ids[1], "{ids} became {now}");
    assert_eq!(fleet.census().await, "2 instance");
}

#[tokio::test]
async fn a_function_moved_to_another_role_is_reported_and_moved_back() {
    let orders = Deployment::new("moved");
    let (function, other) =
        tokio::join!(orders.existing_function("api"), orders.existing_role("other", "lambda.amazonaws.com"));
    let spec = quick(&orders.example("function-role-blue"));
    orders.apply(&spec).await.succeeds();
    let before = orders.snapshot().await;

    let update = orders.direct().lambda.update_function_configuration().function_name(&function.name);
    update.role(&other.arn).send().await.unwrap();
    orders.wait_for_function(&function.name).await;

    report_and_repair(&orders, &spec, &["functions.api", &other.arn]).await;
    assert_eq!(orders.snapshot().await, before);
}
