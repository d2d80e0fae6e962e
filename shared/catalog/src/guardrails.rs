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
    Adoptable,
    ImageParameters,
}

impl Guardrail {
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// The environment variable that brings the list to the functions.
    pub fn variable(self) -> String {
        format!("SETTLE_{}", self.name().to_shouty_snake_case())
    }
}

pub struct Parameter {
    pub guardrail: Guardrail,
    pub enforced_by: &'static [Enforcer],
    pub description: &'static str,
    pub constraint: Option<Constraint>,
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

pub const GUARDRAILS: &[Parameter] = &[
    list(
        AllowedBoundaries,
        &[Code, Iam],
        "ARNs of policies that a role may have as its boundary in place of the default. settle can then not create, \
         edit or delete them, so the patterns must not cover the policies of deployments.",
    ),
    list(
        AllowedPrincipals,
        &[Code],
        "Outside principals that trusts and grants may name, as account ids, ARNs or federated provider ARNs.",
    ),
    list(AllowedOidcSubjects, &[Code], "Subjects that a trust in an OIDC provider may name, such as repo:my-org/*."),
    list(AttachableTargets, &[Code, Iam], "ARNs of existing roles, users and groups that `attachments` may name."),
    list(AttachablePolicies, &[Code, Iam], "ARNs of policies that a target without the boundary may get."),
    list(
        PassableRoles,
        &[Code, Iam],
        "ARNs of roles outside settle's path, adopted ones included, that may be put on functions and instances, or \
         put back.",
    ),
    list(
        ManagedFunctions,
        &[Code, Iam],
        "ARNs of Lambda functions whose role may be changed, without a version or alias.",
    )
    .constrained(Constraint {
        pattern: "(arn:[^:]+:lambda:[^:]*:[^:]*:function:[^:]+)?",
        description: "must be function ARNs, such as arn:aws:lambda:*:*:function:orders-*",
    }),
    list(ManagedInstances, &[Code, Iam], "ARNs of existing instances whose profile may be changed."),
    list(ManagedBuckets, &[Code, Iam], "ARNs of buckets whose policy may get grants."),
    list(
        Adoptable,
        &[Code, Iam],
        "ARNs of roles, policies and instance profiles outside settle's path that may be adopted.",
    ),
    list(
        ImageParameters,
        &[Iam],
        "ARNs of SSM parameters that `resolve:ssm:` images may name, besides AWS's public ones.",
    ),
];

const fn list(guardrail: Guardrail, enforced_by: &'static [Enforcer], description: &'static str) -> Parameter {
    Parameter { guardrail, enforced_by, description, constraint: None }
}

impl Parameter {
    const fn constrained(self, constraint: Constraint) -> Self {
        Self { constraint: Some(constraint), ..self }
    }
}
