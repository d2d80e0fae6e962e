//! Holds the files in `infra/` against the code, and against what has been released.

mod catalog;
mod codegen;
mod imports;
mod openapi;
mod pins;
mod state_machine;
mod template;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};

const TEMPLATE: &str = "infra/template.yaml";
const STATE_MACHINE: &str = "infra/state-machine.asl.json";

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn yaml(path: &str) -> Value {
    settle_xtask::yaml::parse(&read(path)).unwrap()
}

fn state_machine() -> Value {
    serde_json::from_str(&read(STATE_MACHINE)).unwrap()
}

fn fields(object: &Value) -> &Map<String, Value> {
    object.as_object().unwrap()
}

fn keys(object: &Value) -> BTreeSet<String> {
    fields(object).keys().cloned().collect()
}

/// The value of each field called `key`, at any depth.
fn all_under<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| all_under(item, key)).collect(),
        Value::Object(fields) => {
            fields.values().flat_map(|field| all_under(field, key)).chain(fields.get(key)).collect()
        }
        _ => Vec::new(),
    }
}
