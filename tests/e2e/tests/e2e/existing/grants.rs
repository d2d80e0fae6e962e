//! Grants on queues, topics and keys.

use serde_json::{Value, json};
use settle_e2e::{ACCOUNT, Deployment, Faults, quick};

use super::{output, state_of};
use crate::evidence::*;

const SPEC: &str = "roles: {app: {trust: [lambda.amazonaws.com]}}
queueGrants:
  jobs: {queue: $NAME-jobs, role: app, actions: ['sqs:SendMessage']}
  bare: {queue: $NAME-bare, role: app, actions: ['sqs:SendMessage']}
topicGrants: {news: {topic: $NAME-news, role: app, actions: ['sns:Publish']}}
keyGrants: {data: {key: $KEY, role: app, operations: [Decrypt]}}";

fn owners_policy() -> Value {
    let statement = json!({
        "Sid": "Owner", "Effect": "Allow", "Principal": {"AWS": ACCOUNT}, "Action": "sqs:*", "Resource": "*",
        "Condition": {"Bool": {"aws:SecureTransport": true}},
    });
    json!({"Version": "2012-10-17", "Id": "Theirs", "Statement": [statement]})
}

#[tokio::test]
async fn each_service_refuses_the_new_role_at_first_and_a_destroy_leaves_what_the_owners_wrote() {
    let shop = Deployment::new("grants");
    let (owners, none) = (owners_policy(), Value::Null);
    let (key, ..) = tokio::join!(
        shop.existing_key("data"),
        shop.existing_queue("jobs", &owners),
        shop.existing_queue("bare", &none),
        shop.existing_topic("news", &none),
    );
    let (spec, before) = (quick(&SPEC.replace("$KEY", &key)), shop.snapshot().await);
    shop.faults(Faults::consumers_lag(never())).await;
    shop.start(&spec).await;
    refusal(&shop, "SetQueueAttributes", "Invalid value for the parameter Policy").await;
    refusal(&shop, "SetTopicAttributes", "PrincipalNotFound").await;
    refusal(&shop, "CreateGrant", "valid principal").await;
    shop.faults(Faults::calm()).await;

    let run = shop.finish().await.succeeds();

    let role = output(&run, "roles", "app", "arn");
    let statements = state_of(&shop, "queue", "jobs").await["policy"]["Statement"].take();
    assert_eq!([&statements[0], &statements[1]["Principal"]["AWS"]], [&owners["Statement"][0], &json!(role)]);
    assert_eq!(state_of(&shop, "topic", "news").await["policy"]["Statement"][1]["Principal"]["AWS"], role);
    let grants = state_of(&shop, "key", "data").await["grants"].take();
    assert_eq!((items(&grants).len(), text(&grants[0]["role"])), (1, role));
    assert_converged(&shop, &spec).await;
    shop.destroy().await.succeeds();
    shop.assert_back_to(&before).await;
}
