//! A file gives the same result however it was saved, and whichever door it comes through.

use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{Deployment, Outcome, settle_binary};

use super::support::{Listener, Resource, Response, call, put, put_event, route, succeeds, text};

const CLEAN: &str = r#"{
"options": {"settle": "0s", "deadline": "1m30s", "allowGap": true},
"tags": {"account": "012345678901", "public": "no"},
"roles": {"app": {"trust": ["ec2.amazonaws.com"], "maxSessionDuration": 7200, "inlinePolicies": {"read":
  {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": ["sqs:ListQueues"], "Resource": ["*"]}]}}}}
}"#;

const LOOSE: &str = r#"---
options: {settle: 0, deadline: 90, allowGap: "true"}
tags:
  account: 012345678901
  <<: &shared {public: no}
policies:
roles:
  app:
    trust: ec2.amazonaws.com
    maxSessionDuration: "7200"
    inlinePolicies:
      read:
        Version: 2012-10-17
        Statement: {Effect: Allow, Action: sqs:ListQueues, Resource: "*"}
"#;

/// As strings, which every door takes.
fn forms() -> [String; 2] {
    [format!("\u{feff}{}", LOOSE.replace('\n', "\r\n")), CLEAN.replace('\n', "\n\t")]
}

async fn stored_spec(shop: &Deployment) -> Value {
    let mut spec = call(shop, Method::GET, "").await.is(200)["spec"].take();
    spec.as_object_mut().unwrap().remove("name");
    spec
}

#[tokio::test]
async fn loose_yaml_from_windows_and_json_with_tabs_are_the_same_spec_at_every_door() {
    let shop = Deployment::new("forms");
    let mut listener = Listener::new(&shop).await;
    succeeds(&shop, put(&shop, &serde_json::from_str(CLEAN).unwrap()).await).await;
    listener.success().await;
    let clean = stored_spec(&shop).await;
    assert_eq!(clean["tags"], json!({"account": "012345678901", "public": "no"}));
    shop.forget_calls().await;

    let utf16 = forms()[0].encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in forms().map(String::into_bytes).into_iter().chain([utf16]) {
        succeeds(&shop, Response::to(route(&shop, Method::PUT, "").body(bytes.clone())).await).await;
        listener.success().await;
        assert_eq!(stored_spec(&shop).await, clean);

        let mut plan = shop.sandbox.command(settle_binary());
        plan.args(["plan", "-", "--detailed-exitcode", "--name", &shop.name]);
        Outcome::of(plan, &bytes).await.succeeds();
    }
    for form in forms() {
        put_event(&shop.sandbox, "Apply Requested", &json!({"name": shop.name, "spec": form})).await;
        listener.success().await;
        assert_eq!(stored_spec(&shop).await, clean);
    }
    assert!(shop.writes().await.is_empty());

    for form in forms() {
        let made = Resource::new(&shop).await.create(&form.into()).succeeds().await;
        let mut stacks = shop.child("");
        stacks.name = text(&made["PhysicalResourceId"]).split('/').nth(1).unwrap().into();
        assert_eq!(stored_spec(&stacks).await, clean);
    }
}
