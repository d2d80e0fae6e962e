//! Most fields have defaults, so a renamed one would be read without an error, and lost.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use settle_spec::Spec;

use super::{claims::SoleClaim, line::Ticket, reminders::Reminder};
use crate::model::{AttachmentClaim, Deployment, Entry, Inventory, Observed, Plan, Run, Watch};

const FORMAT_1: &str = include_str!("../../../../tests/fixtures/format-1/items.jsonl");

#[test]
fn reading_and_writing_an_item_of_format_1_loses_no_field() {
    let items: Vec<Value> = FORMAT_1.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let kind = |key: &Value| key.as_str().unwrap().split('#').next().unwrap().to_owned();
    for item in &items {
        let rewrite = match (kind(&item["pk"]).as_str(), kind(&item["sk"]).as_str()) {
            ("deployments", _) => rewrite::<Deployment>,
            ("deployment", "run") => rewrite::<Run>,
            ("deployment", "blob") => match field_that_names(item, &items) {
                Some("spec") => rewrite::<Spec>,
                Some("plan") => rewrite::<Plan>,
                Some("inventory") => rewrite::<Inventory>,
                _ => rewrite::<Observed>,
            },
            ("journal", _) => rewrite::<Entry>,
            ("target", "claimant") => rewrite::<SoleClaim>,
            ("target", "policy") => rewrite::<AttachmentClaim>,
            ("target", "watch") => rewrite::<Watch>,
            ("line", _) => rewrite::<Ticket>,
            ("reminders", _) => rewrite::<Reminder>,
            // These types are private to their modules. The end-to-end test reads them.
            ("deployment", "key" | "drift") | ("target", "lease" | "bucket") | ("drift", _) => continue,
            other => panic!("unknown kind of item {other:?}"),
        };
        assert_keeps(&rewrite(body(item)), &body(item), &format!("{} {}", item["pk"], item["sk"]));
    }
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
