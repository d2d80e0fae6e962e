//! What a release stores must stay readable, and what a newer release stores must not be misread.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use futures::executor::block_on;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use settle_spec::{Account, Guardrails};

use super::{
    claims::SoleClaim,
    keys::key,
    line::Ticket,
    record::{Record, Stored, get},
    reminders::Reminder,
    removals::RemovalMark,
    uses::IndexedUse,
};
use crate::{
    env::{Env, Installation},
    model::{
        AttachmentClaim, AwsResult, Blob, Deployment, Entry, Format, Inventory, NEWEST_FORMAT, Observed, Plan,
        RequestedSpec, Run, Time, Watch,
    },
    ports::{Host, Item, Key, Metric, Query, Table, Write},
};

const FORMAT_1: &str = include_str!("../../../../tests/fixtures/format-1/items.jsonl");

const FORMAT_2: &str = include_str!("../../../../tests/fixtures/format-2/items.jsonl");

const FORMAT_3: &str = include_str!("../../../../tests/fixtures/format-3/items.jsonl");

const FORMAT_4: &str = include_str!("../../../../tests/fixtures/format-4/items.jsonl");

/// Most fields have defaults, so a renamed one would be read without an error, and lost.
#[test]
fn reading_and_writing_an_item_of_any_format_loses_no_field() {
    assert_no_field_is_lost(FORMAT_1);
    assert_no_field_is_lost(FORMAT_2);
    assert_no_field_is_lost(FORMAT_3);
    assert_no_field_is_lost(FORMAT_4);
}

fn assert_no_field_is_lost(fixture: &str) {
    let items: Vec<Value> = fixture.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let kind = |key: &Value| key.as_str().unwrap().split('#').next().unwrap().to_owned();
    for item in &items {
        let rewrite = match (kind(&item["pk"]).as_str(), kind(&item["sk"]).as_str()) {
            ("deployments", _) => rewrite::<Deployment>,
            ("deployment", "run") => rewrite::<Run>,
            ("deployment", "blob") => match field_that_names(item, &items) {
                Some("spec") => rewrite::<RequestedSpec>,
                Some("plan") => rewrite::<Plan>,
                Some("inventory") => rewrite::<Inventory>,
                _ => rewrite::<Observed>,
            },
            ("journal", _) => rewrite::<Entry>,
            ("target", "claimant") => rewrite::<SoleClaim>,
            ("target", "policy") => rewrite::<AttachmentClaim>,
            ("target", "watch") => rewrite::<Watch>,
            ("target" | "deployment", "use") => rewrite::<IndexedUse>,
            ("target", "removal") => rewrite::<RemovalMark>,
            ("line", _) => rewrite::<Ticket>,
            ("reminders", _) => rewrite::<Reminder>,
            // These types are private to their modules. The end-to-end test reads them.
            ("deployment", "key" | "drift" | "reads")
            | ("target", "lease" | "bucket" | "queue" | "topic" | "removed" | "grant")
            | ("drift" | "installation", _) => continue,
            other => panic!("unknown kind of item {other:?}"),
        };
        assert_keeps(&rewrite(body(item)), &body(item), &format!("{} {}", item["pk"], item["sk"]));
    }
}

#[test]
fn items_and_blobs_are_stamped_with_their_own_format_and_a_newer_one_is_refused() {
    for format in [1, NEWEST_FORMAT + 1] {
        let table = Arc::new(MemoryTable::default());
        let (env, value) = (table.env(), Versioned { format, text: "x".repeat(400_000) });
        block_on(Stored::new(key("p", "s"), value.clone()).save(&env)).unwrap();
        let blob = block_on(Blob::write(&env, "shop", "run", &value, None)).unwrap();

        let stamps: Vec<_> = table.0.lock().unwrap().values().map(|item| item.format).collect();
        assert_eq!(stamps, [format; 3], "one item, and a blob of two chunks");
        let item_error = block_on(get::<Versioned>(&env, &key("p", "s"))).err();
        for error in [item_error, block_on(blob.read(&env)).err()] {
            assert_eq!(error.is_some_and(|error| error.to_string().contains("newer release")), format > NEWEST_FORMAT);
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Versioned {
    format: Format,
    text: String,
}

impl Record for Versioned {
    fn format(&self) -> Format {
        self.format
    }
}

#[derive(Default)]
struct MemoryTable(Mutex<BTreeMap<Key, Item>>);

impl MemoryTable {
    fn env(self: &Arc<Self>) -> Env {
        let installation = Installation {
            id: "id".into(),
            name: "settle".into(),
            account: Account { id: "123456789012".into(), region: "us-east-1".into(), partition: "aws".into() },
            guardrails: Guardrails::default(),
            paused: false,
            max_concurrent_runs: 1,
        };
        Env::new(installation, self.clone(), self.clone())
    }
}

#[async_trait::async_trait]
impl Table for MemoryTable {
    async fn get(&self, key: &Key) -> AwsResult<Option<Item>> {
        Ok(self.0.lock().unwrap().get(key).cloned())
    }

    async fn query(&self, _: &Query<'_>) -> AwsResult<Vec<Item>> {
        unreachable!("these tests read by key")
    }

    async fn write(&self, writes: &[Write]) -> AwsResult<bool> {
        let [Write::Put(item, _)] = writes else { unreachable!("these tests put one item at a time") };
        self.0.lock().unwrap().insert(item.key.clone(), item.clone());
        Ok(true)
    }
}

impl Host for MemoryTable {
    fn now(&self) -> Time {
        Time::default()
    }

    fn unique(&self) -> String {
        "0123456789abcdef".into()
    }

    fn metric(&self, _: Metric, _: f64) {}
}

fn body(item: &Value) -> Value {
    serde_json::from_str(item["body"].as_str().unwrap()).unwrap()
}

fn rewrite<T: Serialize + DeserializeOwned>(body: Value) -> Value {
    serde_json::to_value(serde_json::from_value::<T>(body).unwrap()).unwrap()
}

fn field_that_names(blob: &Value, items: &[Value]) -> Option<&'static str> {
    let name = blob["sk"].as_str()?.split('#').nth(1)?;
    let owner = body(items.iter().find(|item| item["body"].as_str().is_some_and(|body| body.contains(name)))?);
    ["spec", "plan", "inventory"].into_iter().find(|field| owner[field]["name"] == name)
}

fn assert_keeps(new: &Value, old: &Value, place: &str) {
    match (new, old) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(name, old)| assert_keeps(&new[name], old, &format!("{place}.{name}")));
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter().zip(old).for_each(|(new, old)| assert_keeps(new, old, &format!("{place}[]")));
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}
