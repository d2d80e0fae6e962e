//! The names of the table's partitions.

use crate::{
    model::{Scope, Target},
    ports::Key,
};

pub const DEPLOYMENTS: &str = "deployments";
pub const LINE: &str = "line";
pub const REMINDERS: &str = "reminders";
pub const RUN_PREFIX: &str = "run#";

pub fn key(partition: impl Into<String>, sort: impl Into<String>) -> Key {
    Key { partition: partition.into(), sort: sort.into() }
}

pub fn deployment_partition(name: &str) -> String {
    format!("deployment#{name}")
}

pub fn target_partition(scope: &Scope, target: &Target) -> String {
    match scope {
        Scope::Home => format!("target#{target}"),
    }
}
