//! Records the fixture from real runs.

use std::time::SystemTime;

use regex_lite::Regex;
use reqwest::Method;
use serde_json::{Map, Value, json};
use settle_e2e::{CLUSTER, Deployment, Effect, IMAGE, Rule, Sandbox, eventually, repository};

use super::{
    BOUNDARY, MEMBERS_BOUNDARY, NEWEST_FORMAT, REPLY_ORIGIN, fixture, in_member, installation, members_boundary,
};
use crate::doors::support::{
    Resource, Response, call, ended, invoke, put, put_event, role_spec, route, runs, succeeds, text,
};
use crate::members::{DEV, IRELAND, placed};

/// The start of the partition key, and a part of the rest of the item, for each kind of record.
const RECORDS: [(&str, &str); 39] = [
    ("deployments", r#"\"member\":\"222222222222\""#),
    ("target#222222222222#role/", ""),
    ("deployment#", "retiresThrough"),
    ("deployment#", r#"\"generation\":1"#),
    ("deployment#", "formerKeys"),
    ("deployment#", "isPutOff"),
    ("deployment#", "bakeStartedAt"),
    ("deployment#", "skipsBake"),
    ("deployment#", r#"\"cannot\":"#),
    ("reminders", "#retire"),
    ("deployments", r#"\"queued\":\""#),
    ("deployments", r#"\"previousId\":\""#),
    ("deployments", r#"\"abandoned\":{"#),
    ("deployments", r#"\"sequence\":7"#),
    ("deployment#", r#"\"verdict\":\"stuck\""#),
    ("deployment#", r#"\"observed\":{"#),
    ("deployment#", r#""sk":"key#"#),
    ("deployment#", r#""sk":"blob#"#),
    ("deployment#", r#""sk":"drift""#),
    ("journal#", r#""sk":"do#"#),
    ("journal#", r#""sk":"undo#"#),
    ("target#", r#""sk":"lease""#),
    ("target#", r#""sk":"claimant""#),
    ("target#", r#""sk":"policy#"#),
    ("target#", r#""sk":"watch#"#),
    ("target#", r#""sk":"bucket""#),
    ("target#", r#""sk":"use#"#),
    ("target#", r#""sk":"removal#"#),
    ("target#", r#""sk":"removed#"#),
    ("target#", r#""sk":"grant#"#),
    ("deployment#", r#""sk":"use#"#),
    ("deployment#", r#""sk":"reads#"#),
    ("deployment#", "possibleWrites"),
    ("installation", ""),
    ("line", ""),
    ("reminders", "#announce"),
    ("reminders", "#stack"),
    ("reminders", "#tombstone"),
    ("drift", ""),
];

#[tokio::test]
#[ignore = "overwrites the fixture"]
async fn record_the_fixture() {
    let shop = installation(&["--log-all-calls", "--member", DEV]).await;
    let abroad = in_member(&shop);
    succeeds(&abroad, put(&abroad, &placed(role_spec(&abroad, "blue"), DEV, IRELAND)).await).await;
    let (member, members_boundary) = (abroad.snapshot().await, members_boundary(&shop).await);
    let resource = Resource::new(&shop).await;
    let (_, origin, ()) = tokio::join!(every_change(&shop), stacks(&shop), failures(&shop));
    later_features(&shop.child("moved")).await;
    fleets_and_grants(&shop.child("fleets")).await;
    leave_work_undone(&shop, &resource).await;

    let (items, resources) = tokio::join!(scan(&shop.sandbox), shop.snapshot());
    let recorded_at = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let items: String = items.iter().map(|item| format!("{item}\n")).collect();
    assert_complete(&items);
    for (file, content) in [
        ("items.jsonl", items),
        (
            "account.json",
            format!("{:#}\n", json!({"recordedAt": recorded_at, "resources": resources, "member": member})),
        ),
        ("answers.json", format!("{:#}\n", answers(&shop).await)),
    ] {
        let content =
            content.replace(shop.sandbox.output("BoundaryArn"), BOUNDARY).replace(&members_boundary, MEMBERS_BOUNDARY);
        let content = content.replace(&resource.origin, REPLY_ORIGIN).replace(&origin, REPLY_ORIGIN);
        std::fs::write(fixture(NEWEST_FORMAT, file), content).unwrap();
    }
}

/// One deployment with every section, through changes in place and then two replacements.
async fn every_change(shop: &Deployment) {
    let (function, user) = (shop.existing_function("api").await, shop.existing_user("ci").await);
    let (instance, bucket) = (shop.existing_instance("old", None).await, shop.existing_bucket("assets").await);
    let (adopted, boundary) = (shop.existing_policy("adopted").await, shop.existing_policy("boundary").await);
    let allow = |action: &str| json!({"Statement": {"Effect": "Allow", "Action": action, "Resource": "*"}});
    let mut spec = json!({
        "options": {"settle": 0, "drain": 0},
        "policies": {
            "read": {"document": allow("sqs:ListQueues")},
            "adopted": {"name": adopted.name, "adopt": true, "document": allow("sqs:ListQueues")},
        },
        "roles": {"app": {
            "trust": ["ec2.amazonaws.com", "lambda.amazonaws.com"],
            "policies": ["read", "adopted"],
            "inlinePolicies": {"topics": allow("sns:ListTopics")},
        }},
        "instanceProfiles": {"app": {"role": "app"}},
        "instances": {"web": {
            "count": 2, "instanceProfile": "app", "imageId": IMAGE, "instanceType": "t3.micro",
            "securityGroupIds": ["sg-0a1b2c3d"], "userData": "#!/bin/sh\n",
        }},
        "functions": {"api": {
            "functionName": function.name, "role": "app", "aliases": ["live"], "check": {"payload": {}},
        }},
        "attachments": {"ci": {"user": user.name, "policies": ["read"]}},
        "associations": {"old": {"instanceIds": [instance], "instanceProfile": "app"}},
        "bucketGrants": {"assets": {"bucket": bucket, "role": "app", "actions": ["s3:GetObject"]}},
    });
    let first = route(shop, Method::PUT, "").header("Idempotency-Key", "first").json(&spec);
    succeeds(shop, Response::to(first).await).await;

    spec["tags"] = json!({"team": "storefront"});
    spec["roles"]["app"] = json!({
        "trust": ["ec2.amazonaws.com", "lambda.amazonaws.com", "ecs-tasks.amazonaws.com"],
        "policies": ["read"],
        "inlinePolicies": {"tables": allow("dynamodb:ListTables")},
        "description": "Serves the shop",
        "permissionsBoundary": boundary.arn,
    });
    spec["instances"]["web"]["count"] = 1.into();
    spec["instances"]["web"]["securityGroupIds"] = json!(["sg-1a2b3c4d"]);
    spec["instances"]["web"]["metadataOptions"] = json!({"hopLimit": 2});
    // The fifth version of a policy is the first to be pruned.
    for version in 2..=5 {
        spec["policies"]["read"]["document"] = allow(&format!("sqs:Get{version}*"));
        if version > 3 {
            spec["roles"]["app"]["namePrefix"] = format!("shop-app{version}-").into();
            spec["options"]["retire"] = if version == 5 { "manual" } else { "auto" }.into();
        }
        succeeds(shop, put(shop, &spec).await).await;
    }
    let detail = json!({
        "eventSource": "iam.amazonaws.com", "eventName": "AttachUserPolicy",
        "requestParameters": {"userName": user.name},
    });
    let event = json!({"source": "aws.iam", "detail-type": "AWS API Call via CloudTrail", "detail": detail});
    invoke(&shop.sandbox, "drift", &event).await.unwrap();
}

/// An assertion, a bake, a move, and a role that is kept for a day.
async fn later_features(moved: &Deployment) {
    let with_options = |colour| {
        let mut spec = role_spec(moved, colour);
        spec["options"]["bake"] = json!({"time": "1s"});
        spec["options"]["retire"] = "1d".into();
        spec["roles"]["app"]["cannot"] = json!({"action": "s3:Delete*"});
        spec
    };
    succeeds(moved, put(moved, &with_options("blue")).await).await;
    let mut spec = with_options("green");
    spec["roles"] = json!({"api": spec["roles"]["app"]});
    spec["roles"]["api"]["movedFrom"] = "app".into();
    succeeds(moved, Response::to(route(moved, Method::PUT, "?skipBake=true").json(&spec)).await).await;
}

/// A service, a group, and grants on a queue, a topic and a key, through a replacement of their role.
async fn fleets_and_grants(fleets: &Deployment) {
    let template = fleets.existing_launch_template("workers", None).await;
    let group = fleets.existing_scaling_group("workers", &template, "1").await;
    let (service, key) = (fleets.existing_service("web", json!({})).await, fleets.existing_key("data").await);
    let queue = fleets.existing_queue("jobs", &Value::Null).await;
    let topic = fleets.existing_topic("news", &Value::Null).await.name;
    let mut spec = json!({
        "options": {"settle": 1, "drain": 0},
        "roles": {"app": {"trust": ["ec2.amazonaws.com", "ecs-tasks.amazonaws.com"]}},
        "instanceProfiles": {"app": {"role": "app"}},
        "services": {"web": {"cluster": CLUSTER, "serviceName": service, "taskRole": "app"}},
        "autoScalingGroups": {"workers": {"groupName": group, "instanceProfile": "app"}},
        "queueGrants": {"jobs": {"queue": queue, "role": "app", "actions": ["sqs:SendMessage"]}},
        "topicGrants": {"news": {"topic": topic, "role": "app", "actions": ["sns:Publish"]}},
        "keyGrants": {"data": {"key": key, "role": "app", "operations": ["Decrypt"]}},
    });
    succeeds(fleets, put(fleets, &spec).await).await;
    spec["roles"]["app"]["namePrefix"] = "shop-fleets-green-".into();
    succeeds(fleets, put(fleets, &spec).await).await;
    // The role `spare` stays in place under `hold`, and its generation is not retired.
    spec["roles"]["spare"] = json!({"trust": ["ec2.amazonaws.com"]});
    succeeds(fleets, Response::to(route(fleets, Method::PUT, "?hold=true").json(&spec)).await).await;
    succeeds(fleets, call(fleets, Method::POST, "/retire?through=0").await).await;
    spec["roles"].as_object_mut().unwrap().remove("spare");
    succeeds(fleets, put(fleets, &spec).await).await;
}

/// A stack in the middle of a replacement, and one that gave up. Gives the origin of their response URLs.
async fn stacks(shop: &Deployment) -> String {
    let (replacing, resource) = (shop.child("stack"), Resource::new(shop).await);
    let made = resource.create(&role_spec(&replacing, "blue")).succeeds().await;
    resource.update(&made, &role_spec(&replacing, "green")).succeeds().await;
    resource.delete_made_up_id(&role_spec(&shop.child("abandoned"), "blue")).succeeds().await;
    resource.origin
}

/// A destroy that is stuck, and a rollback that cannot be sure of a call.
async fn failures(shop: &Deployment) {
    let (stuck, unsure) = (shop.child("stuck"), shop.child("unsure"));
    let mut spec = role_spec(&stuck, "blue");
    spec["roles"]["app"]["inlinePolicies"] = json!({"queues": settle_e2e::READ_POLICY});
    succeeds(&stuck, put(&stuck, &spec).await).await;
    stuck.rule(Rule::new(Effect::Deny).action("DeleteRole")).await;
    assert_eq!(ended(&stuck, &call(&stuck, Method::DELETE, "").await.is(202)).await["status"], "stuck");

    let dropped = unsure.rule(Rule::new(Effect::Drop).action("CreateRole")).await;
    let run = put(&unsure, &role_spec(&unsure, "blue")).await.is(202);
    dropped.wait_until_fired().await;
    call(&unsure, Method::POST, &format!("/runs/{}/cancel", text(&run["id"]))).await.is(202);
    assert_eq!(ended(&unsure, &run).await["status"], "cancelled");
}

/// A run that is not announced, one that is planning, and one in mid-step with another behind it.
async fn leave_work_undone(shop: &Deployment, resource: &Resource) {
    let (untold, planning, busy) = (shop.child("untold"), shop.child("planning"), shop.child("busy"));
    let patient = |deployment, colour| {
        let mut spec = role_spec(deployment, colour);
        spec["options"]["deadline"] = "1h".into();
        spec
    };
    succeeds(&busy, put(&busy, &patient(&busy, "blue")).await).await;

    let silenced = untold.rule(Rule::new(Effect::Throttle).service("events")).await;
    put_event(&shop.sandbox, "Apply Requested", &json!({"spec": patient(&untold, "blue"), "sequence": 7})).await;
    silenced.wait_until_fired().await;

    let mut spec = patient(&planning, "blue");
    spec["roles"]["app"] = json!({"name": planning.name, "trust": ["ec2.amazonaws.com"]});
    planning.rule(Rule::new(Effect::Throttle).action("GetRole")).await;
    Response::to(route(&planning, Method::POST, "/plan").json(&spec)).await.is(503);
    resource.create(&spec).send().await;
    eventually("what was read is stored", async || {
        let items = scan(&shop.sandbox).await;
        items
            .iter()
            .any(|item| text(&item["sk"]).starts_with("run#") && text(&item["body"]).contains(r#""observed":{"#))
            .then_some(())
    })
    .await;

    let held = busy.rule(Rule::new(Effect::Hold).action("PutRolePolicy")).await;
    let mut spec = patient(&busy, "green");
    spec["roles"]["app"]["inlinePolicies"] = json!({"queues": settle_e2e::READ_POLICY});
    put(&busy, &spec).await.is(202);
    put(&busy, &patient(&busy, "red")).await.is(202);
    held.wait_until_fired().await;
}

/// By path, what the API says of everything that is at rest.
async fn answers(shop: &Deployment) -> Value {
    let mut paths = vec!["/v1/deployments".to_owned()];
    for deployment in ["abroad", "fleets", "moved", "stack", "stuck", "unsure", "untold"]
        .map(|name| shop.child(name))
        .iter()
        .chain([shop])
    {
        let path = format!("/v1/deployments/{}", deployment.name);
        // The latest comes with the deployment.
        paths.extend(runs(deployment).await[1..].iter().map(|run| format!("{path}/runs/{}", text(&run["id"]))));
        paths.push(path);
    }
    let mut answers = Map::new();
    for path in paths {
        answers.insert(path.clone(), Response::to(shop.sandbox.http(Method::GET, &path)).await.is(200));
    }
    answers.into()
}

pub async fn scan(sandbox: &Sandbox) -> Vec<Value> {
    let scan = sandbox.direct.dynamodb.scan().table_name(sandbox.output("TableName"));
    let items = scan.into_paginator().items().send().try_collect().await.unwrap();
    let plain = |(name, value): (String, aws_sdk_dynamodb::types::AttributeValue)| match value.as_s() {
        Ok(text) => (name, json!(text)),
        Err(number) => (name, json!(number.as_n().unwrap().parse::<u64>().unwrap())),
    };
    let mut items: Vec<Value> = items.into_iter().map(|item| item.into_iter().map(plain).collect()).collect();
    items.sort_by_key(|item| (item["pk"].to_string(), item["sk"].to_string()));
    items
}

/// The variants come from the source, so that a new one fails the recording until a run above uses it.
fn assert_complete(items: &str) {
    let has = |(partition, part): &&(&str, &str)| {
        items.lines().any(|item| item.contains(&format!(r#""pk":"{partition}"#)) && item.contains(part))
    };
    let mut missing: Vec<_> = RECORDS.iter().filter(|record| !has(record)).map(|it| format!("{it:?}")).collect();
    for (file, name) in [("op.rs", "Op"), ("holding.rs", "HeldResource"), ("holding.rs", "Standing")] {
        let source = std::fs::read_to_string(repository(&format!("shared/core/src/model/{file}"))).unwrap();
        let body = source.split_once(&format!("pub enum {name} {{")).unwrap().1.split_once("\n}").unwrap().0;
        for variant in Regex::new(r"(?m)^    ([A-Z])(\w+)").unwrap().captures_iter(body) {
            let stored = format!(r#"\"{}{}\""#, variant[1].to_lowercase(), &variant[2]);
            missing.extend((!items.contains(&stored)).then_some(stored));
        }
    }
    assert_eq!(missing, [""; 0], "no run stored these");
}
