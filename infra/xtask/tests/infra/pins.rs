//! Guards against changing the template or the state machine by accident.

use expect_test::expect_file;
use serde_json::Value;
use settle_core::MEMBER_STACK_VERSION;
use sha2::{Digest, Sha256};

use crate::{TEMPLATE, fields, state_machine, yaml};

/// Installations, callers and executions under way depend on each line of `released.txt`, so it only ever grows.
#[test]
fn every_released_name_is_still_there() {
    let present = public_names();
    let released = include_str!("released.txt").lines();
    let missing: Vec<&str> = released.filter(|line| !present.iter().any(|name| name == line)).collect();
    assert!(missing.is_empty(), "released, and since changed or removed: {missing:#?}");
}

fn public_names() -> Vec<String> {
    let template = yaml(TEMPLATE);
    let mut names = Vec::new();
    for (name, parameter) in fields(&template["Parameters"]) {
        names.push(format!("parameter {name}: {}, default {}", parameter["Type"], parameter["Default"]));
    }
    for (name, output) in fields(&template["Outputs"]) {
        names.push(format!("output {name}"));
        if let Some(export) = output.get("Export") {
            names.push(format!("export {name}: {}", export["Name"]));
        }
    }
    for (logical_id, resource) in fields(&template["Resources"]) {
        names.push(format!("resource {logical_id}: {}", resource["Type"]));
    }
    for operation in fields(&state_machine()["States"]["Start"]["Assign"]["functions"]).keys() {
        names.push(format!("operation {operation}"));
    }
    names
}

/// The diff of `digests.txt` shows which parts a change has reached. Comments, key order and layout do not count.
#[test]
fn each_part_has_its_pinned_digest() {
    let pinned = digests("template", &yaml(TEMPLATE)) + &digests("machine", &state_machine());
    expect_file!["digests.txt"].assert_eq(&pinned);
}

/// An installation can tell a member that is behind only by its version.
#[test]
fn a_change_to_the_members_resources_is_weighed_against_its_version() {
    let pinned = format!("version {MEMBER_STACK_VERSION}: {}\n", digest(&yaml("infra/member.yaml")["Resources"]));
    // If a function now needs a role or a right that the last release's stack lacks, raise MEMBER_STACK_VERSION.
    expect_file!["member-version.txt"].assert_eq(&pinned);
}

/// One line for each entry of each section, such as `template.Resources.Table`.
fn digests(file: &str, document: &Value) -> String {
    let mut lines = String::new();
    for (section, contents) in fields(document) {
        match contents.as_object() {
            Some(entries) => {
                for (name, entry) in entries {
                    lines += &format!("{} {file}.{section}.{name}\n", digest(entry));
                }
            }
            None => lines += &format!("{} {file}.{section}\n", digest(contents)),
        }
    }
    lines
}

/// `serde_json` prints keys in sorted order.
fn digest(value: &Value) -> String {
    hex::encode(&Sha256::digest(value.to_string())[..6])
}
