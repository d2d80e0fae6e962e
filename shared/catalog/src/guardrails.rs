//! The template's parameters that list what specs may name.

use heck::ToShoutySnakeCase;

use self::{Enforcer::*, Guardrail::*};

/// Each variant has the name of its parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guardrail {
    AllowedBoundaries,
    AllowedPrincipals,
    AllowedOidcSubjects,
    AttachableTargets,
    AttachablePolicies,
    PassableRoles,
    ManagedFunctions,
    ManagedInstances,
    ManagedBuckets,
    ManagedQueues,
    ManagedTopics,
    ManagedKeys,
    ManagedServices,
    ManagedGroups,
    Adoptable,
    ImageParameters,
    AssumableRoles,
    ServiceLinkedRoles,
}

impl Guardrail {
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// The environment variable that brings the list to the functions.
    pub fn variable(self) -> String {
        variable_for(&self.name())
    }
}

/// `SETTLE_MANAGED_KEYS` for `ManagedKeys`.
pub fn variable_for(list: &str) -> String {
    format!("SETTLE_{}", list.to_shouty_snake_case())
}

pub struct Parameter {
    pub guardrail: Guardrail,
    pub enforced_by: &'static [Enforcer],
    pub description: &'static str,
    pub constraint: Option<Constraint>,
    /// Policies have the list as their `Resource`, where IAM refuses an empty item.
    pub is_resource_list: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Enforcer {
    /// The functions check specs against the list, so they get it in their environment.
    Code,
    /// The functions' policies name the list, so the template has a condition for its being empty.
    Iam,
}

/// What CloudFormation demands of each item of a list.
pub struct Constraint {
    pub pattern: &'static str,
    pub description: &'static str,
}

/// What IAM takes as a resource.
const ARN: &str = " *(arn:.+|[*])? *";
/// What a condition can match an ARN with.
const ARN_PATTERN: &str = " *(arn:.+|.*[*?].*)? *";

pub const GUARDRAILS: &[Parameter] = &[
    list(
        AllowedBoundaries,
        &[Code, Iam],
        "ARNs of policies that a role may have as its boundary in place of the default. settle can then not create, \
         edit or delete them, so the patterns must not cover the policies of deployments.",
    )
    .of_resources(ARN, "must be ARNs, such as arn:aws:iam::*:policy/team-boundary"),
    list(
        AllowedPrincipals,
        &[Code],
        "Outside principals that trusts and grants may name, as account ids, ARNs or federated provider ARNs.",
    ),
    list(AllowedOidcSubjects, &[Code], "Subjects that a trust in an OIDC provider may name, such as repo:my-org/*."),
    list(AttachableTargets, &[Code, Iam], "ARNs of existing roles, users and groups that `attachments` may name.")
        .of_resources(ARN, "must be ARNs, such as arn:aws:iam::*:role/staff-*"),
    list(AttachablePolicies, &[Code, Iam], "ARNs of policies that a target without the boundary may get.")
        .constrained(ARN_PATTERN, "must be policy ARNs, such as arn:aws:iam::aws:policy/*ReadOnly*"),
    list(
        PassableRoles,
        &[Code, Iam],
        "ARNs of roles outside settle's path, adopted ones included, that may be put on functions and instances, or \
         put back.",
    )
    .of_resources(ARN, "must be ARNs, such as arn:aws:iam::*:role/orders-*"),
    list(
        ManagedFunctions,
        &[Code, Iam],
        "ARNs of Lambda functions whose role may be changed, without a version or alias.",
    )
    .of_resources(
        "(arn:[^:]+:lambda:[^:]*:[^:]*:function:[^:]+)?",
        "must be function ARNs, such as arn:aws:lambda:*:*:function:orders-*",
    ),
    list(ManagedInstances, &[Code, Iam], "ARNs of existing instances whose profile may be changed.")
        .of_resources(ARN, "must be ARNs, such as arn:aws:ec2:*:*:instance/*"),
    list(ManagedBuckets, &[Code, Iam], "ARNs of buckets whose policy may get grants.")
        .of_resources(ARN, "must be ARNs, such as arn:aws:s3:::shop-*"),
    list(ManagedQueues, &[Code, Iam], "ARNs of SQS queues whose policy may get grants.")
        .of_resources(ARN, "must be ARNs, such as arn:aws:sqs:*:*:shop-*"),
    list(ManagedTopics, &[Code, Iam], "ARNs of SNS topics whose policy may get grants.")
        .of_resources(ARN, "must be ARNs, such as arn:aws:sns:*:*:shop-*"),
    list(ManagedKeys, &[Code, Iam], "ARNs of KMS keys on which grants may be made.")
        .of_resources(ARN, "must be ARNs of keys, such as arn:aws:kms:*:*:key/1234abcd-12ab-34cd-56ef-1234567890ab"),
    list(
        ManagedServices,
        &[Code, Iam],
        "ARNs of ECS services whose roles may be changed. A role is deleted only once none of them uses it.",
    )
    .of_resources(ARN, "must be ARNs, such as arn:aws:ecs:*:*:service/prod/*"),
    list(
        ManagedGroups,
        &[Code, Iam],
        "ARNs of Auto Scaling groups whose instance profile may be changed. Write each with its \
         autoScalingGroupName/ part, which IAM also holds the group's instances to.",
    )
    .of_resources(ARN, "must be ARNs, such as arn:aws:autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/shop-*"),
    list(
        Adoptable,
        &[Code, Iam],
        "ARNs of roles, policies and instance profiles outside settle's path that may be adopted.",
    )
    .of_resources(ARN, "must be ARNs, such as arn:aws:iam::*:role/legacy-*"),
    list(
        ImageParameters,
        &[Iam],
        "ARNs of SSM parameters that `resolve:ssm:` images may name, besides AWS's public ones.",
    )
    .of_resources(ARN, "must be ARNs, such as arn:aws:ssm:*:*:parameter/images/*"),
    list(
        AssumableRoles,
        &[Iam],
        "ARNs of roles outside settle's path, in any account, that the default boundary lets roles assume. Every \
         caller can then act as those roles.",
    )
    .of_resources(ARN, "must be ARNs, such as arn:aws:iam::210987654321:role/reader-*"),
    list(
        ServiceLinkedRoles,
        &[Iam],
        "Services whose linked role the default boundary lets roles create, such as ecs.amazonaws.com.",
    )
    .constrained(" *([a-z0-9*?-]+([.][a-z0-9*?-]+)+|[*])? *", "must be service principals, such as ecs.amazonaws.com"),
];

const fn list(guardrail: Guardrail, enforced_by: &'static [Enforcer], description: &'static str) -> Parameter {
    Parameter { guardrail, enforced_by, description, constraint: None, is_resource_list: false }
}

impl Parameter {
    const fn constrained(self, pattern: &'static str, description: &'static str) -> Self {
        Self { constraint: Some(Constraint { pattern, description }), ..self }
    }

    const fn of_resources(self, pattern: &'static str, description: &'static str) -> Self {
        Self { is_resource_list: true, ..self.constrained(pattern, description) }
    }
}
