//! This release reads what earlier ones stored. `tests/fixtures/format-1/README.md` describes the fixtures.

mod account;
mod record;

use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_sdk_dynamodb::types::AttributeValue;
use futures::future::join_all;
use regex_lite::{Captures, Regex};
use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{ACCOUNT, Deployment, REGION, Sandbox, eventually, repository};

use crate::doors::support::{
    Listener, Resource, Response, call, colours, ended, invoke, route, runs, set_variable, succeeds, text,
};
use crate::members::{DEV, IRELAND};

/// The format that this release writes, and records.
const NEWEST_FORMAT: u32 = 4;
/// Stand in the files for what differs from one sandbox to the next.
const BOUNDARY: &str = "arn:aws:iam::123456789012:policy/settle-system/settle/us-east-1/settle-Boundary-EXAMPLE";
const MEMBERS_BOUNDARY: &str =
    "arn:aws:iam::222222222222:policy/settle-boundary/settle/us-east-1/settle-member-Boundary-EXAMPLE";
const REPLY_ORIGIN: &str = "https://replies.example";
/// Past every lease, and past the time for which the inventory outranks a read. Short of every deadline.
const AGE: Duration = Duration::from_secs(600);

#[tokio::test]
async fn the_items_of_format_1_are_read_whole_and_their_runs_finished() {
    read_and_finish(1).await;
}

#[tokio::test]
async fn the_items_of_format_2_are_read_whole_and_their_runs_finished() {
    read_and_finish(2).await;
}

#[tokio::test]
async fn the_items_of_format_3_are_read_whole_and_their_runs_finished() {
    read_and_finish(3).await;
}

#[tokio::test]
async fn the_items_of_format_4_are_read_whole_and_their_runs_finished() {
    let shop = read_and_finish(4).await;
    let fleets = shop.child("fleets");
    assert_eq!(call(&fleets, Method::GET, "/drift").await.is(200)["steps"], json!([]));

    succeeds(&fleets, call(&fleets, Method::DELETE, "").await).await;

    let left = json!(fleets.snapshot().await).to_string();
    assert!(left.contains("service/shop-fleets-web") && !left.contains("/settle/"), "{left}");

    let abroad = in_member(&shop);
    assert_eq!(call(&abroad, Method::GET, "/drift").await.is(200)["steps"], json!([]));
    assert_eq!(colours(&abroad).await, ["blue"]);
    succeeds(&abroad, call(&abroad, Method::DELETE, "").await).await;
    assert!(abroad.snapshot().await.is_empty());
}

/// The deployment that lives in a member, in another region.
fn in_member(shop: &Deployment) -> Deployment {
    shop.sandbox.in_scope(DEV, IRELAND).deployment_named("shop-abroad")
}

/// Empty in a sandbox without members.
async fn members_boundary(shop: &Deployment) -> String {
    let stacks = shop.sandbox.in_scope(DEV, REGION).direct.cloudformation.describe_stacks().send().await.unwrap();
    let mut outputs = stacks.stacks().iter().flat_map(|stack| stack.outputs());
    outputs.find(|it| it.output_key() == Some("BoundaryArn")).and_then(|it| it.output_value.clone()).unwrap_or_default()
}

fn fixture(format: u32, file: &str) -> PathBuf {
    repository(&format!("tests/fixtures/format-{format}/{file}"))
}

async fn read_and_finish(format: u32) -> Deployment {
    let shop = installation(if format >= 4 { &["--member", DEV] } else { &[] }).await;
    let (mut listener, resource) = (Listener::new(&shop.child("untold")).await, Resource::new(&shop).await);
    let answers = load(&shop, format, &resource.origin).await;

    for (path, recorded) in answers.as_object().unwrap() {
        assert_covers(&Response::to(shop.sandbox.http(Method::GET, path)).await.is(200), recorded, path);
    }
    for idle in [&shop, &shop.child("stack"), &shop.child("untold")] {
        assert_eq!(call(idle, Method::GET, "/drift").await.is(200)["steps"], json!([]), "{}", idle.name);
    }
    assert_eq!(
        call(&shop, Method::GET, "/spec?run=previous").await.is(200)["spec"]["roles"]["app"]["namePrefix"],
        "shop-app4-"
    );
    assert!(shop.writes().await.is_empty());
    let repeat = route(&shop, Method::PUT, "").header("Idempotency-Key", "first");
    let repeat = Response::to(repeat.json(&json!({}))).await.fails(409, "conflict");
    assert!(text(&repeat["message"]).contains("idempotency key"));

    invoke(&shop.sandbox, "reaper", &json!({"schedule": "sweep"})).await.unwrap();
    invoke(&shop.sandbox, "drift", &json!({"schedule": "due"})).await.unwrap();
    listener.success().await;
    for busy in [shop.child("busy"), shop.child("planning")] {
        for run in runs(&busy).await {
            assert_eq!(ended(&busy, &run).await["status"], "succeeded", "{}", busy.name);
        }
    }
    assert_eq!(colours(&shop.child("busy")).await, ["red"]);
    // The first request of any `Resource` has the path of the recorded one.
    let waiting = resource.create(&Value::Null);
    let reply = eventually("the stack is answered", async || waiting.replies().pop()).await;
    assert!(reply.contains("SUCCESS") && reply.contains("roles.app.arn"), "{reply}");

    for deployment in [&shop, &shop.child("stuck")] {
        succeeds(deployment, call(deployment, Method::DELETE, "").await).await;
    }
    let left = shop.snapshot().await;
    let mut instances =
        left.iter().filter(|(key, thing)| key.starts_with("instance/") && !account::is_in_a_group(thing));
    assert!(instances.all(|(_, instance)| instance["profile"].is_null()));
    assert_eq!(left["bucket/shop-assets"]["policy"], Value::Null);
    assert_eq!(left["user/shop-ci"]["policies"], json!([]));
    assert_eq!(left["function/shop-api"]["aliases"]["live"], left["role/shop-api-role"]["arn"]);
    assert!(left.values().all(|thing| thing["tags"]["settle:deployment"] != "shop"), "{left:#?}");
    assert_eq!(shop.sandbox.logs("UnreadableItem").await, [""; 0]);
    shop
}

#[tokio::test]
async fn an_item_from_a_newer_release_is_refused_and_left_alone() {
    let sandbox = Sandbox::private(&[]);
    let shop = sandbox.deployment("newer");
    let item =
        json!({"pk": "deployments", "sk": shop.name, "format": NEWEST_FORMAT + 1, "revision": "r", "body": "{}"});
    put_item(&sandbox, &item).await;

    let refusal = Response::to(route(&shop, Method::PUT, "").body("{}")).await;

    assert!(text(&refusal.body["error"]["message"]).contains("newer release"), "{refusal:?}");
    assert_eq!(record::scan(&sandbox).await, [item]);
}

/// The deployment `shop` in an empty installation with a fixed id, from which the planner derives names.
async fn installation(flags: &[&str]) -> Deployment {
    let mut shop = Sandbox::private(flags).deployment("");
    shop.name = "shop".into();
    let stack = format!("arn:aws:cloudformation:{REGION}:{ACCOUNT}:stack/settle/example");
    join_all(["http", "plan", "drift"].map(|function| set_variable(&shop, function, "SETTLE_STACK_ID", &stack))).await;
    // The reaper comes when a test says so.
    for rule in ["settle-on-sweep", "settle-on-drift-due"] {
        shop.direct().events.disable_rule().name(rule).send().await.unwrap();
    }
    shop
}

/// Puts the account and the table back as they were [`AGE`] ago, and gives what the API answered then.
async fn load(shop: &Deployment, format: u32, reply_origin: &str) -> Value {
    let members_boundary = members_boundary(shop).await;
    let read = |file: &str| {
        let text = std::fs::read_to_string(fixture(format, file)).unwrap();
        let text = text.replace(MEMBERS_BOUNDARY, &members_boundary);
        text.replace(BOUNDARY, shop.sandbox.output("BoundaryArn")).replace(REPLY_ORIGIN, reply_origin)
    };
    let account: Value = serde_json::from_str(&read("account.json")).unwrap();
    let mut new_ids = account::restore(shop, &account["resources"]).await;
    for (key, role) in account["member"].as_object().into_iter().flatten() {
        let id = account::restore_role(&in_member(shop), key.trim_start_matches("role/"), role).await;
        new_ids.push((text(&role["id"]).into(), id));
    }
    let (then, now) = (humantime::parse_rfc3339(text(&account["recordedAt"])).unwrap(), SystemTime::now() - AGE);
    let shift =
        |time: SystemTime| now - then.duration_since(UNIX_EPOCH).unwrap() + time.duration_since(UNIX_EPOCH).unwrap();
    let times = Regex::new(r"2\d{3}-\d\d-\d\dT[\d:]{8}\.\d{3}Z").unwrap();
    let moved = |file: &str| {
        let text = new_ids.iter().fold(read(file), |text, (old, new)| text.replace(old, new));
        let time = |found: &Captures| {
            humantime::format_rfc3339_millis(shift(humantime::parse_rfc3339(&found[0]).unwrap())).to_string()
        };
        times.replace_all(&text, time).into_owned()
    };
    for line in moved("items.jsonl").lines() {
        let mut item: Value = serde_json::from_str(line).unwrap();
        if let Some(seconds) = item["expiresAt"].as_u64() {
            let expiry = shift(UNIX_EPOCH + Duration::from_secs(seconds));
            item["expiresAt"] = expiry.duration_since(UNIX_EPOCH).unwrap().as_secs().into();
        }
        put_item(&shop.sandbox, &item).await;
    }
    serde_json::from_str(&moved("answers.json")).unwrap()
}

async fn put_item(sandbox: &Sandbox, item: &Value) {
    let attribute = |(name, value): (&String, &Value)| match value {
        Value::String(text) => (name.clone(), AttributeValue::S(text.clone())),
        number => (name.clone(), AttributeValue::N(number.to_string())),
    };
    let put = sandbox.direct.dynamodb.put_item().table_name(sandbox.output("TableName"));
    put.set_item(Some(item.as_object().unwrap().iter().map(attribute).collect())).send().await.unwrap();
}

/// A later release may add fields, and must keep the rest.
fn assert_covers(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (_, Value::Object(fields)) if now.is_object() => {
            fields.iter().for_each(|(name, then)| assert_covers(&now[name], then, &format!("{place}.{name}")));
        }
        // The first release left this empty in lists, whatever was retiring.
        (_, Value::Array(then)) if then.is_empty() && place.contains(".items[") && place.ends_with(".retiring") => {}
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            (0..now.len()).for_each(|index| assert_covers(&now[index], &then[index], &format!("{place}[{index}]")));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}
