use futures::future::join_all;
use serde_json::{Value, json};
use settle_e2e::{Delay, Deployment, Effect, Faults, Rule, eventually, quick};

use super::{fail_once, output, state_of};
use crate::faults::assert_says;

fn granting(bucket: &str, role_path: &str) -> String {
    format!(
        "roles: {{app: {{path: {role_path}, trust: [lambda.amazonaws.com]}}}}
bucketGrants: {{read: {{bucket: {bucket}, role: app, actions: ['s3:GetObject']}}}}"
    )
}

/// A lone statement and not a list, with forms that a careless rewrite would change.
fn theirs(bucket: &str) -> Value {
    json!({
        "Sid": "OnlyTls", "Effect": "Deny", "Principal": "*", "NotAction": ["s3:GetBucketLocation"],
        "Resource": format!("arn:aws:s3:::{bucket}/home/${{aws:username}}/é*"),
        "Condition": {"Bool": {"aws:SecureTransport": false}, "NumericLessThan": {"s3:TlsVersion": 1.2}},
    })
}

async fn put_policy(owner: &Deployment, statements: Value) {
    let policy = json!({"Version": "2012-10-17", "Id": "Theirs", "Statement": statements}).to_string();
    owner.direct().s3.put_bucket_policy().bucket(owner.name_for("bucket")).policy(policy).send().await.unwrap();
}

async fn statements(owner: &Deployment) -> Vec<Value> {
    state_of(owner, "bucket", "bucket").await["policy"]["Statement"].as_array().cloned().unwrap_or_default()
}

async fn grantees(owner: &Deployment) -> Vec<String> {
    let statements = statements(owner).await;
    let mut arns: Vec<_> = statements.iter().filter_map(|own| Some(own["Principal"]["AWS"].as_str()?.into())).collect();
    arns.sort();
    arns
}

#[tokio::test]
async fn a_grant_waits_for_its_new_role_and_leaves_other_statements_as_they_are() {
    let reader = Deployment::new("grant");
    let bucket = reader.existing_bucket("bucket").await;
    put_policy(&reader, theirs(&bucket)).await;
    reader.faults(Faults::consumers_lag(Delay::seconds(3600.0))).await;
    reader.start(&quick(&reader.example("bucket-grant").replace("shop-assets", &bucket))).await;
    let refusal = eventually("S3 refuses", async || reader.calls_to("PutBucketPolicy").await.pop()?.message).await;
    assert!(refusal.contains("Invalid principal in policy"), "{refusal}");
    reader.faults(Faults::calm()).await;

    let run = reader.finish().await.succeeds();

    let now = statements(&reader).await;
    assert_eq!(now[0], theirs(&bucket));
    assert_eq!(grantees(&reader).await, [output(&run, "roles", "reader", "arn"); 2]);
    assert_eq!(now[1]["Resource"], json!([format!("arn:aws:s3:::{bucket}/public/*")]));
    assert_eq!(now[2]["Condition"], json!({"StringLike": {"s3:prefix": ["public/*"]}}));
    let last = reader.calls().await.into_iter().rfind(|call| call.service == "s3").unwrap();
    assert_eq!(last.action, "GetBucketPolicy", "it is read back");

    reader.destroy().await.succeeds();
    let policy = json!({"Version": "2012-10-17", "Id": "Theirs", "Statement": [theirs(&bucket)]});
    assert_eq!(state_of(&reader, "bucket", "bucket").await["policy"], policy);
}

#[tokio::test]
async fn deployments_that_edit_one_bucket_at_once_lose_none_of_each_others_statements() {
    let all = Deployment::new("bucket");
    let spec = quick(&granting(&all.existing_bucket("bucket").await, "/"));
    let before = all.snapshot().await;
    // Long enough for another deployment to read the policy meanwhile, were there no lease.
    let slow = all.rule(Rule::new(Effect::Slow(std::time::Duration::from_secs(1))).action("PutBucketPolicy")).await;
    let teams = ["a", "b", "c"].map(|team| all.child(team));

    let runs = join_all(teams.iter().map(async |team| team.apply(&spec).await.succeeds())).await;

    assert_eq!(grantees(&all).await, Vec::from_iter(runs.iter().map(|run| output(run, "roles", "app", "arn"))));
    assert_eq!(slow.fired().await, 3);
    join_all(teams.iter().map(async |team| team.destroy().await.succeeds())).await;
    all.assert_back_to(&before).await;
}

#[tokio::test]
async fn a_grant_that_an_outside_writer_overwrites_before_the_read_back_is_made_again() {
    let reader = Deployment::new("race");
    let bucket = reader.existing_bucket("bucket").await;
    let reply = reader.rule(Rule::new(Effect::HoldReply).action("PutBucketPolicy").times(1)).await;
    reader.start(&quick(&granting(&bucket, "/"))).await;
    eventually("the grant is written", async || reader.calls_to("PutBucketPolicy").await.pop()).await;

    put_policy(&reader, json!([theirs(&bucket)])).await;
    reply.release().await;

    let run = reader.finish().await.succeeds();
    assert_eq!(statements(&reader).await[0], theirs(&bucket));
    assert_eq!(grantees(&reader).await, [output(&run, "roles", "app", "arn")]);
}

#[tokio::test]
async fn a_grant_that_would_pass_the_size_limit_is_never_sent() {
    let reader = Deployment::new("full");
    let bucket = reader.existing_bucket("bucket").await;
    let mut large = theirs(&bucket);
    large["Sid"] = "x".repeat(20_050).into();
    put_policy(&reader, json!([large])).await;
    let before = reader.snapshot().await;

    let error = &reader.apply(&quick(&granting(&bucket, "/"))).await.exits(1)["error"];

    assert_eq!([&error["kind"], &error["resource"]], ["quota", "bucketGrants.read"]);
    assert_says(error, &[&bucket, "20480"]);
    assert!(reader.calls_to("PutBucketPolicy").await.is_empty());
    reader.assert_back_to(&before).await;
}

#[tokio::test]
async fn a_grant_holds_both_roles_until_the_old_one_retires() {
    let reader = Deployment::new("both");
    let bucket = reader.existing_bucket("bucket").await;
    let spec = |path| format!("{}\noptions: {{settle: 0s, retire: manual}}", granting(&bucket, path));
    let blue = reader.apply(&spec("/blue/")).await.succeeds();
    let green = reader.apply(&spec("/green/")).await.succeeds();
    let [blue, green] = [&blue, &green].map(|run| output(run, "roles", "app", "arn"));
    assert_eq!(grantees(&reader).await, [blue, green]);

    reader.command("retire", &["--yes"]).await.succeeds();

    assert_eq!(grantees(&reader).await, [green]);
    assert_eq!(reader.census().await, "1 bucket, 1 role");
}

#[tokio::test]
async fn a_rollback_takes_the_grant_out_again() {
    let reader = Deployment::new("undone");
    let bucket = reader.existing_bucket("bucket").await;
    put_policy(&reader, json!([theirs(&bucket)])).await;
    let before = reader.snapshot().await;

    fail_once(&reader, &granting(&bucket, "/"), async || grantees(&reader).await.len() == 1).await;

    reader.assert_back_to(&before).await;
}
