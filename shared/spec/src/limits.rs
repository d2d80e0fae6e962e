//! How much a spec may hold. Past any of these it is refused before anything is written.

use serde_json::{Value, json};

pub type Seconds = u32;

/// A spec with the files that it includes. Its variables may have as much again.
pub const MAX_SPEC_BYTES: usize = 2 * 1024 * 1024;
/// Maps and lists inside one another.
pub const MAX_DEPTH: usize = 32;
/// Variables defined by other variables.
pub const MAX_VARIABLE_DEPTH: usize = 16;
/// Keys and values, with every alias and variable written out.
pub const MAX_VALUES: usize = 250_000;
/// Text, with every alias and variable written out.
pub const MAX_EXPANDED_BYTES: usize = 4 * 1024 * 1024;
/// Entries of all sections together.
pub const MAX_RESOURCES: usize = 300;
/// Every `count`, and the instance ids of associations.
pub const MAX_INSTANCES: usize = 300;
/// Under one role's `can`, and again under its `cannot`.
pub const MAX_ASSERTIONS: usize = 100;
pub const MAX_DEADLINE: Seconds = 3600;
pub const MAX_DRAIN: Seconds = 3600;
pub const MAX_BAKE: Seconds = 3600;
/// As many as one DescribeAlarms call takes.
pub const MAX_ALARMS: usize = 100;
pub const MAX_RETIRE: Seconds = 30 * 86_400;
/// A deployment's name, and each key.
pub const MAX_NAME_LENGTH: usize = 40;
/// AWS allows 50 on a resource, and `settle` adds four of its own.
pub const MAX_TAGS: usize = 46;
/// A longer list of problems ends with a count of the rest.
pub const MAX_PROBLEMS: usize = 100;

pub const MAX_ROLE_NAME_LENGTH: usize = 64;
/// Policies, inline policies and instance profiles.
pub const MAX_IAM_NAME_LENGTH: usize = 128;
pub const MAX_PATH_LENGTH: usize = 512;
pub const MAX_POLICY_SIZE: usize = 6144;
/// All of one role's inline policies together.
pub const MAX_INLINE_SIZE: usize = 10_240;
/// The largest quota that AWS grants; an account's own may be lower.
pub const MAX_TRUST_SIZE: usize = 8192;
pub const MAX_USER_DATA_BYTES: usize = 16_384;
pub const MAX_CHECK_BYTES: usize = 65_536;

/// The limits as the API reports them.
pub fn all() -> Value {
    json!({
        "specBytes": MAX_SPEC_BYTES,
        "depth": MAX_DEPTH,
        "variableDepth": MAX_VARIABLE_DEPTH,
        "values": MAX_VALUES,
        "expandedBytes": MAX_EXPANDED_BYTES,
        "resources": MAX_RESOURCES,
        "instances": MAX_INSTANCES,
        "assertions": MAX_ASSERTIONS,
        "deadlineSeconds": MAX_DEADLINE,
        "bakeSeconds": MAX_BAKE,
        "alarms": MAX_ALARMS,
        "retireSeconds": MAX_RETIRE,
        "drainSeconds": MAX_DRAIN,
        "nameLength": MAX_NAME_LENGTH,
        "tags": MAX_TAGS,
        "policySize": MAX_POLICY_SIZE,
        "inlinePolicySize": MAX_INLINE_SIZE,
        "trustPolicySize": MAX_TRUST_SIZE,
        "userDataBytes": MAX_USER_DATA_BYTES,
        "checkPayloadBytes": MAX_CHECK_BYTES,
    })
}
