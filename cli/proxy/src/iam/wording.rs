//! IAM's own words for the errors that the emulator words differently. Clients match on them.

use super::entity::{Entity, Kind};
use crate::{aws_error::AwsError, reply::Reply, request::Request};

pub const MUST_DETACH: &str = "Cannot delete entity, must detach all policies first.";
pub const MUST_REMOVE_ROLES: &str = "Cannot delete entity, must remove roles from instance profile first.";
pub const POLICY_ATTACHED: &str = "Cannot delete a policy attached to entities.";
pub const POLICY_HAS_VERSIONS: &str = "This policy has more than one version. Before you delete a policy, you must \
    delete the policy's versions. The default version is deleted with the policy.";
const TOO_MANY_VERSIONS: &str = "A managed policy can have up to 5 versions. Before you create a new version, you \
    must delete an existing version.";

pub fn as_on_aws(request: &Request, reply: Reply) -> Result<Reply, AwsError> {
    let Some(AwsError { status, code, message }) = reply.failure() else { return Ok(reply) };
    let not_found = |kind: Kind| Entity { kind, name: request.text(kind.parameter()) }.not_found().message;
    let message = match (code.as_str(), request.action.as_str()) {
        ("NoSuchEntity", _) if message.contains("is not attached") => {
            format!("Policy {} was not found.", request.text("PolicyArn"))
        }
        ("NoSuchEntity", _) if message.starts_with("Role ") => not_found(Kind::Role),
        ("NoSuchEntity", _) if message.starts_with("Instance profile ") => not_found(Kind::Profile),
        ("NoSuchEntity", _) if message.starts_with("Policy ") && !message.starts_with("Policy version") => {
            not_found(Kind::Policy)
        }
        ("EntityAlreadyExists", "CreatePolicy") => format!("{message} Duplicate names are not allowed."),
        ("EntityAlreadyExists", "CreateInstanceProfile") => message.replace("Instance profile", "Instance Profile"),
        ("LimitExceeded", "AddRoleToInstanceProfile") => {
            "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1".into()
        }
        ("LimitExceeded", "CreatePolicyVersion") => TOO_MANY_VERSIONS.into(),
        ("DeleteConflict", _) if message.contains("inline") => {
            "Cannot delete entity, must delete policies first.".into()
        }
        ("DeleteConflict", "DeleteRole" | "DeleteInstanceProfile") if message.contains("must remove") => {
            MUST_REMOVE_ROLES.into()
        }
        _ => message,
    };
    Err(AwsError { status, code, message })
}
