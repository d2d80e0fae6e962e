//! The names of the table's partitions.

use crate::{
    model::{Scope, Target},
    ports::Key,
};

pub const DEPLOYMENTS: &str = "deployments";
pub const LINE: &str = "line";
pub const MEMBERS_LINE: &str = "line#members";
pub const REMINDERS: &str = "reminders";
pub const RUN_PREFIX: &str = "run#";

pub fn key(partition: impl Into<String>, sort: impl Into<String>) -> Key {
    Key { partition: partition.into(), sort: sort.into() }
}

pub fn deployment_partition(name: &str) -> String {
    format!("deployment#{name}")
}

pub fn target_partition(scope: &Scope, target: &Target) -> String {
    let owner = if target.is_bucket() {
        Scope::default()
    } else if target.is_in_iam() {
        Scope { region: None, ..scope.clone() }
    } else {
        scope.clone()
    };
    format!("target#{}{target}", scope_prefix(&owner))
}

/// Empty at home, whose keys are those of the first release. No target has a `#` before its kind.
pub fn scope_prefix(scope: &Scope) -> String {
    [&scope.member, &scope.region].into_iter().flatten().map(|part| format!("{part}#")).collect()
}
