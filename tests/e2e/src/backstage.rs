//! The installation as its operator sees it: its table, executions, rules and functions.

use std::collections::{BTreeMap, HashMap};
use std::time::{SystemTime, UNIX_EPOCH};

use aws_sdk_dynamodb::types::AttributeValue::{self, S};
use serde_json::Value;
use settle_sandbox::STACK;

use crate::{Deployment, Sandbox};

type Item = HashMap<String, AttributeValue>;

/// How long a lease's item outlives the lease.
const LEASE_RETENTION_SECONDS: u64 = 3600;

#[derive(Debug, Clone, Copy)]
pub struct Backstage<'a>(&'a Sandbox);

impl Sandbox {
    pub fn backstage(&self) -> Backstage<'_> {
        Backstage(self)
    }
}

impl Backstage<'_> {
    /// Invokes a function such as `reaper`, and gives its reply or its error.
    pub async fn invoke(self, function: &str, event: Value) -> Result<Value, Value> {
        let invoke = self.0.direct.lambda.invoke().function_name(format!("{STACK}-fn-{function}"));
        let reply = invoke.payload(event.to_string().into_bytes().into()).send().await.expect(function);
        let payload = serde_json::from_slice(reply.payload().expect("a payload").as_ref()).expect("JSON");
        if reply.function_error().is_some() { Err(payload) } else { Ok(payload) }
    }

    /// Turns off a rule of the default bus, such as `on-sweep`. For a private sandbox.
    pub async fn disable_rule(self, rule: &str) {
        self.0.direct.events.disable_rule().name(format!("{STACK}-{rule}")).send().await.expect(rule);
    }

    /// The ARN of a run's first execution, with `epoch` 0, or of a successor.
    pub fn execution_arn(self, run: &Value, epoch: u32) -> String {
        let machine = self.0.output("StateMachineArn").replacen(":stateMachine:", ":execution:", 1);
        let text = |field: &str| run[field].as_str().expect("a run");
        format!("{machine}:{}_{}_{epoch}", text("deployment"), text("id"))
    }

    /// Such as `RUNNING`, or `None` if it was never started.
    pub async fn execution_status(self, arn: &str) -> Option<String> {
        match self.0.direct.sfn.describe_execution().execution_arn(arn).send().await {
            Ok(execution) => Some(execution.status.to_string()),
            Err(error) if error.as_service_error().is_some_and(|error| error.is_execution_does_not_exist()) => None,
            Err(error) => panic!("cannot describe {arn}: {error:?}"),
        }
    }

    /// Stands in for the passing of time: moves `field` into the distant past in each of the partition's records
    /// whose sort key contains `text`. Gives their number.
    pub async fn backdate(self, partition: &str, text: &str, field: &str) -> usize {
        let (table, mut count) = (self.0.output("TableName"), 0);
        for mut item in self.items_mentioning(text).await {
            if attribute(&item, "pk") == partition && attribute(&item, "sk").contains(text) {
                let mut body = body(&item);
                body[field] = "2001-01-01T00:00:00.000Z".into();
                item.insert("body".into(), S(body.to_string()));
                self.0.direct.dynamodb.put_item().table_name(table).set_item(Some(item)).send().await.expect(table);
                count += 1;
            }
        }
        count
    }

    /// The items with `text` in their keys or body. The emulator is ten times slower when it does the filtering.
    async fn items_mentioning(self, text: &str) -> Vec<Item> {
        let scan = self.0.direct.dynamodb.scan().table_name(self.0.output("TableName"));
        let mut items = scan.into_paginator().items().send().try_collect().await.expect("the table's items");
        items.retain(|item| describe(item).contains(text));
        items
    }
}

impl Deployment {
    /// The deployment locks, places in line and live leases that mention this name.
    pub async fn locks(&self) -> Vec<String> {
        self.records(is_lock).await
    }

    /// Asserts that the account is as in `before`, with no lock, claim or entry of the drift index left.
    pub async fn assert_back_to(&self, before: &crate::Snapshot) {
        assert_eq!(self.records(|item| is_lock(item) || is_claim(item)).await, [""; 0]);
        assert_eq!(&self.snapshot().await, before, "the account differs for {}", self.name);
    }

    /// How many of each kind the snapshot holds, such as `1 policy, 2 role`. A twin or an orphan shows in it.
    pub async fn census(&self) -> String {
        let mut counts = BTreeMap::new();
        for key in self.snapshot().await.into_keys() {
            *counts.entry(key.split('/').next().unwrap_or_default().to_owned()).or_insert(0) += 1;
        }
        counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect::<Vec<_>>().join(", ")
    }

    async fn records(&self, select: impl Fn(&Item) -> bool) -> Vec<String> {
        let items = self.sandbox.backstage().items_mentioning(&self.name).await;
        items.iter().filter(|item| select(item)).map(describe).collect()
    }
}

fn is_lock(item: &Item) -> bool {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("a sane clock").as_secs();
    let expires_at = || item["expiresAt"].as_n().expect("a number").parse::<u64>().expect("seconds");
    match (attribute(item, "pk"), attribute(item, "sk")) {
        ("deployments", _) => !(body(item)["holder"].is_null() && body(item)["queued"].is_null()),
        ("line", _) => true,
        (_, "lease") => expires_at() > now + LEASE_RETENTION_SECONDS,
        _ => false,
    }
}

fn is_claim(item: &Item) -> bool {
    match attribute(item, "sk").split('#').next() {
        Some("claimant" | "watch") => true,
        Some("policy") => body(item)["claimants"].as_array().is_some_and(|claimants| !claimants.is_empty()),
        _ => false,
    }
}

fn describe(item: &Item) -> String {
    ["pk", "sk", "body"].map(|name| attribute(item, name)).join(" ")
}

fn attribute<'a>(item: &'a Item, name: &str) -> &'a str {
    item[name].as_s().expect(name)
}

fn body(item: &Item) -> Value {
    serde_json::from_str(attribute(item, "body")).expect("a record in JSON")
}
