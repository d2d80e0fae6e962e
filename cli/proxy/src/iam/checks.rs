//! The writes that IAM refuses and the emulator would accept.

use super::{
    entity::{Entity, Kind},
    wording::{MUST_DETACH, MUST_REMOVE_ROLES, POLICY_ATTACHED, POLICY_HAS_VERSIONS},
};
use crate::{
    aws_error::AwsError,
    exchange::Exchange,
    lag::{Fact, Lag},
    principals,
    request::Request,
};

const MANAGED_POLICY_SIZE: usize = 6144;
const INLINE_POLICY_SIZE: usize = 10_240;
/// The sandbox has no list of AWS's policies, so every one exists unless its name contains one of these.
const MISSING_POLICY_MARKS: [&str; 3] = ["DoesNotExist", "NoSuch", "Missing"];

pub fn aws_policy_exists(request: &Request) -> Result<(), AwsError> {
    let policy = Entity { kind: Kind::Policy, name: request.text("PolicyArn") };
    let is_missing = policy.is_aws_policy() && MISSING_POLICY_MARKS.iter().any(|mark| policy.name.contains(mark));
    if is_missing { Err(policy.not_found()) } else { Ok(()) }
}

pub async fn before_write(exchange: &Exchange, target: &Entity<'_>) -> Result<(), AwsError> {
    let request = &exchange.request;
    let action = request.action.as_str();
    let noun = target.kind.noun();
    if action != format!("Create{noun}") {
        for entity in Entity::all_in(request) {
            if exchange.meets_lag(Lag::IamWrites, &Fact::Exists(entity.key())) {
                return Err(entity.not_found());
            }
        }
    }
    if let Some(boundary) = request.param("PermissionsBoundary") {
        policy_exists(exchange, boundary).await?;
    }
    let document = request.text("PolicyDocument");
    match action {
        "CreateRole" => check_trust_policy(exchange, request.text("AssumeRolePolicyDocument")).await,
        "UpdateAssumeRolePolicy" => check_trust_policy(exchange, document).await,
        "CreatePolicy" | "CreatePolicyVersion" if size(document) > MANAGED_POLICY_SIZE => {
            Err(over_quota("PolicySize", MANAGED_POLICY_SIZE))
        }
        "PutRolePolicy" if size(document) > INLINE_POLICY_SIZE => Err(AwsError::new(
            409,
            "LimitExceeded",
            format!("Maximum policy size of {INLINE_POLICY_SIZE} bytes exceeded for role {}", target.name),
        )),
        _ if action == format!("Attach{noun}Policy") => check_attachment(exchange, target).await,
        _ if action == format!("Delete{noun}") => check_deletion(exchange, target).await,
        _ => Ok(()),
    }
}

async fn check_trust_policy(exchange: &Exchange, document: &str) -> Result<(), AwsError> {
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

async fn check_attachment(exchange: &Exchange, target: &Entity<'_>) -> Result<(), AwsError> {
    let policy = exchange.request.text("PolicyArn");
    let noun = target.kind.noun();
    policy_exists(exchange, policy).await?;
    let quota = match target.kind {
        Kind::User => exchange.faults.policies_per_user,
        Kind::Group => exchange.faults.policies_per_group,
        Kind::Role => exchange.faults.policies_per_role,
        // IAM has no action that attaches a policy to these.
        Kind::Profile | Kind::Policy => return Ok(()),
    };
    let params = [(target.kind.parameter(), target.name)];
    let attached =
        exchange.proxy.upstream.iam(&format!("ListAttached{noun}Policies"), &params).await?.fields("PolicyArn");
    if attached.len() >= quota && !attached.iter().any(|arn| arn == policy) {
        return Err(over_quota(&format!("PoliciesPer{noun}"), quota));
    }
    Ok(())
}

async fn check_deletion(exchange: &Exchange, target: &Entity<'_>) -> Result<(), AwsError> {
    let conflict = |message| Err(AwsError::new(409, "DeleteConflict", message));
    if exchange.meets_lag(Lag::IamDeletes, &Fact::Deletable(target.key())) {
        return conflict(match target.kind {
            Kind::Policy => POLICY_ATTACHED,
            Kind::Profile => MUST_REMOVE_ROLES,
            Kind::Role | Kind::User | Kind::Group => MUST_DETACH,
        });
    }
    if target.kind == Kind::Policy {
        let upstream = &exchange.proxy.upstream;
        let params = [("PolicyArn", target.name)];
        if !upstream.iam("ListEntitiesForPolicy", &params).await?.fields("member").is_empty() {
            return conflict(POLICY_ATTACHED);
        }
        if upstream.iam("ListPolicyVersions", &params).await?.fields("VersionId").len() > 1 {
            return conflict(POLICY_HAS_VERSIONS);
        }
    }
    Ok(())
}

async fn policy_exists(exchange: &Exchange, arn: &str) -> Result<(), AwsError> {
    let exists = exchange.proxy.upstream.iam("GetPolicy", &[("PolicyArn", arn)]).await?.is_success();
    if exists { Ok(()) } else { Err(Entity { kind: Kind::Policy, name: arn }.not_found()) }
}

fn over_quota(name: &str, quota: usize) -> AwsError {
    AwsError::new(409, "LimitExceeded", format!("Cannot exceed quota for {name}: {quota}"))
}

/// IAM does not count white space.
fn size(document: &str) -> usize {
    document.chars().filter(|character| !character.is_whitespace()).count()
}
