use serde_json::Value;
use settle_core::limits::FUNCTION_TIMEOUT;

use crate::{TEMPLATE, all_under, yaml};

#[test]
fn every_function_has_the_timeout_that_leases_are_made_to_outlast() {
    assert_eq!(all_under(&yaml(TEMPLATE), "Timeout"), [&Value::from(FUNCTION_TIMEOUT)]);
}

#[test]
fn no_arn_names_its_partition() {
    for path in [TEMPLATE, "infra/iam-events.yaml"] {
        assert!(!yaml(path)["Resources"].to_string().contains("arn:aws"), "{path}");
    }
}
