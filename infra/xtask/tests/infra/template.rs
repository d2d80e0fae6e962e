use regex_lite::Regex;
use serde_json::{Value, json};
use settle_core::limits::FUNCTION_TIMEOUT;

use crate::{TEMPLATE, all_under, read, yaml};

#[test]
fn every_function_has_the_timeout_that_leases_are_made_to_outlast() {
    assert_eq!(all_under(&yaml(TEMPLATE), "Timeout"), [&Value::from(FUNCTION_TIMEOUT)]);
}

#[test]
fn no_arn_names_its_partition() {
    for path in [TEMPLATE, "infra/iam-events.yaml", "infra/member.yaml"] {
        assert!(!yaml(path)["Resources"].to_string().contains("arn:aws"), "{path}");
    }
}

#[test]
fn the_apis_log_group_shares_the_entry_for_vended_logs_and_is_new_for_each_install() {
    let logs = &yaml(TEMPLATE)["Resources"]["ApiLogs"];
    let name = logs["Properties"]["LogGroupName"]["!Sub"].as_str().unwrap_or_default();
    assert!(name.starts_with("/aws/vendedlogs/") && name.contains("${Api}"), "{name:?}");
    // An upgrade from a release that generated the name replaces the group, and must not delete its logs.
    assert_eq!([&logs["UpdateReplacePolicy"], &logs["DeletionPolicy"]], ["Retain", "Delete"]);
}

#[test]
fn the_boundary_guards_each_of_our_tags_in_any_case() {
    let source = read("shared/core/src/model/tags.rs");
    let declared = Regex::new(r#"_TAG: &str = "(.*)";"#).unwrap();
    let ours: Vec<_> = declared.captures_iter(&source).map(|found| found[1].to_owned()).collect();
    let template = yaml(TEMPLATE);
    let guarded = all_under(&template["Resources"]["Boundary"], "ForAnyValue:StringEqualsIgnoreCase");
    assert_eq!(guarded, [&json!({"aws:TagKeys": ours})]);
}
