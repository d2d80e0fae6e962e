//! Every function of an installation.
//!
//! IAM reads are allowed `Anywhere`, because a missing name has no path and would read as a denial.

mod consumers;
mod control;
mod grants;
mod iam;

use crate::function::Function;

/// In the order in which the templates list them.
pub fn functions() -> Vec<Function> {
    [
        control::tasks(),
        iam::role_operations(),
        iam::policy_operations(),
        iam::profile_operations(),
        iam::attachment_operations(),
        iam::tag_operations(),
        consumers::instance_operations(),
        consumers::function_operations(),
        grants::grant_operations(),
        consumers::service_operations(),
        consumers::group_operations(),
        control::usage_operations(),
        control::doors(),
        control::watchers(),
    ]
    .concat()
}
