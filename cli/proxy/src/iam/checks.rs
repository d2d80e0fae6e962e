//! The writes that IAM refuses and the emulator would accept.

use super::entity::{Entity, Kind};
use super::wording::{MUST_DETACH, MUST_REMOVE_ROLES, POLICY_ATTACHED, POLICY_HAS_VERSIONS};
use crate::aws_error::AwsError;
use crate::exchange::Exchange;
use crate::lag::Fact;
use crate::principals;
use crate::request::Request;

const MANAGED_POLICY_SIZE: usize = 6144;
const INLINE_POLICY_SIZE: usize = 10_240;
/// AWS has over a thousand policies and the sandbox has no list of them, so it has all but those named like this.
const MISSING_POLICY_MARKS: [&str; 3] = ["DoesNotExist", "NoSuch", "Missing"];

pub fn aws_policy_exists(request: &Request) -> Result<(), AwsError> {
    let policy = Entity { kind: Kind::Policy, name: request.text("PolicyArn") };
    match policy.is_aws_policy() && MISSING_POLICY_MARKS.iter().any(|mark| policy.name.contains(mark)) {
        true => Err(policy.not_found()),
        false => Ok(()),
    }
}

pub async fn before_write(exchange: &Exchange, target: &Entity<'_>) -> Result<(), AwsError> {
    let request = &exchange.request;
    let (action, noun) = (request.action.as_str(), target.kind.noun());
    if action != format!("Create{noun}") {
        let is_new = |entity: &Entity| exchange.is_news(Fact::Exists(entity.key()), |faults| faults.iam_writes);
        if let Some(entity) = Entity::all_in(request).into_iter().find(is_new) {
            return Err(entity.not_found());
        }
    }
    if let Some(boundary) = request.param("PermissionsBoundary") {
        policy_exists(exchange, boundary).await?;
    }
    let document = request.text("PolicyDocument");
    match action {
        "CreateRole" => trust_policy(exchange, request.text("AssumeRolePolicyDocument")).await,
        "UpdateAssumeRolePolicy" => trust_policy(exchange, document).await,
        "CreatePolicy" | "CreatePolicyVersion" if size(document) > MANAGED_POLICY_SIZE => {
            Err(over_quota("PolicySize", MANAGED_POLICY_SIZE))
        }
        "PutRolePolicy" if size(document) > INLINE_POLICY_SIZE => Err(AwsError::new(
            409,
            "LimitExceeded",
            format!("Maximum policy size of {INLINE_POLICY_SIZE} bytes exceeded for role {}", target.name),
        )),
        _ if action == format!("Attach{noun}Policy") => attachment(exchange, target).await,
        _ if action == format!("Delete{noun}") => deletion(exchange, target).await,
        _ => Ok(()),
    }
}

async fn trust_policy(exchange: &Exchange, document: &str) -> Result<(), AwsError> {
    let malformed = |message: String| Err(AwsError::new(400, "MalformedPolicyDocument", message));
    if serde_json::from_str::<serde_json::Value>(document).is_err() {
        return malformed("This policy contains invalid Json".into());
    }
    if size(document) > exchange.faults.trust_policy_size {
        return Err(over_quota("ACLSizePerRole", exchange.faults.trust_policy_size));
    }
    match principals::first_invalid(exchange, document).await? {
        Some(principal) => malformed(format!("Invalid principal in policy: \"AWS\":\"{principal}\"")),
        None => Ok(()),
    }
}

async fn attachment(exchange: &Exchange, target: &Entity<'_>) -> Result<(), AwsError> {
    let (policy, noun) = (exchange.request.text("PolicyArn"), target.kind.noun());
    policy_exists(exchange, policy).await?;
    let quota = match target.kind {
        Kind::User => exchange.faults.policies_per_user,
        Kind::Group => exchange.faults.policies_per_group,
        _ => exchange.faults.policies_per_role,
    };
    let (list, named) = (format!("ListAttached{noun}Policies"), [(target.kind.parameter(), target.name)]);
    let attached = exchange.proxy.upstream.iam(&list, &named).await?.fields("PolicyArn");
    if attached.len() >= quota && !attached.iter().any(|arn| arn == policy) {
        return Err(over_quota(&format!("PoliciesPer{noun}"), quota));
    }
    Ok(())
}

async fn deletion(exchange: &Exchange, target: &Entity<'_>) -> Result<(), AwsError> {
    let conflict = |message| Err(AwsError::new(409, "DeleteConflict", message));
    if exchange.is_news(Fact::Freed(target.key()), |faults| faults.iam_deletes) {
        return conflict(match target.kind {
            Kind::Policy => POLICY_ATTACHED,
            Kind::Profile => MUST_REMOVE_ROLES,
            _ => MUST_DETACH,
        });
    }
    if target.kind == Kind::Policy {
        let (upstream, named) = (&exchange.proxy.upstream, [("PolicyArn", target.name)]);
        if !upstream.iam("ListEntitiesForPolicy", &named).await?.fields("member").is_empty() {
            return conflict(POLICY_ATTACHED);
        }
        if upstream.iam("ListPolicyVersions", &named).await?.fields("VersionId").len() > 1 {
            return conflict(POLICY_HAS_VERSIONS);
        }
    }
    Ok(())
}

async fn policy_exists(exchange: &Exchange, arn: &str) -> Result<(), AwsError> {
    match exchange.proxy.upstream.iam("GetPolicy", &[("PolicyArn", arn)]).await?.is_success() {
        true => Ok(()),
        false => Err(Entity { kind: Kind::Policy, name: arn }.not_found()),
    }
}

fn over_quota(name: &str, quota: usize) -> AwsError {
    AwsError::new(409, "LimitExceeded", format!("Cannot exceed quota for {name}: {quota}"))
}

/// IAM does not count white space.
fn size(document: &str) -> usize {
    document.chars().filter(|character| !character.is_whitespace()).count()
}
