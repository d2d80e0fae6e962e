//! Holds the files in `infra/` against the code, and against what has been released.

mod pins;

use std::{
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
