//! The operations on roles, policies and instance profiles.

use settle_core::protocol::Operation::*;

use crate::{
    function::{Function, Program::*, Service::*, SharedPolicy::*},
    guardrails::Guardrail::*,
    permission::{
        Condition::*,
        Entity, OWN_ROLES,
        Resource::{self, *},
        allow,
    },
};

const OWN_POLICIES: Resource = Own(&[Entity::Policy]);
const OWN_PROFILES: Resource = Own(&[Entity::Profile]);

pub fn role_operations() -> Vec<Function> {
    let edits = ["iam:UpdateRole", "iam:UpdateAssumeRolePolicy", "iam:PutRolePermissionsBoundary"];
    let reads =
        ["iam:GetRole", "iam:ListAttachedRolePolicies", "iam:ListRolePolicies", "iam:ListInstanceProfilesForRole"];
    vec![
        Function::operation(CreateRole, Iam).connects([IamWriter]).policy([
            allow(["iam:CreateRole"], [OWN_ROLES]).when(HasBoundary),
            allow(["iam:TagRole"], [OWN_ROLES]).because("Implied by creating with tags."),
            allow(["iam:CreateRole"], [Listed(Adoptable)])
                .when(HasBoundary)
                .because("What was adopted and then deleted by somebody else is made again where it was."),
            allow(["iam:TagRole"], [Listed(Adoptable)]),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(UpdateRole, Iam).connects([IamWriter]).policy([
            allow(edits, [OWN_ROLES, Listed(Adoptable)]).when(HasBoundary),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(DeleteRole, Iam).connects([IamWriter]).policy([
            allow(["iam:DeleteRole"], [OWN_ROLES]),
            allow(["iam:DeleteRole"], [Listed(Adoptable)]).when(HasBoundary),
            allow(reads, [Anywhere]),
        ]),
    ]
}

pub fn policy_operations() -> Vec<Function> {
    let policies = [OWN_POLICIES, Listed(Adoptable)];
    vec![
        Function::operation(CreatePolicy, Iam)
            .connects([IamWriter])
            .policy([allow(["iam:CreatePolicy", "iam:TagPolicy"], policies), allow(["iam:GetPolicy"], [Anywhere])]),
        Function::operation(UpdatePolicy, Iam).connects([IamWriter]).policy([
            allow(["iam:CreatePolicyVersion", "iam:SetDefaultPolicyVersion", "iam:DeletePolicyVersion"], policies),
            allow(["iam:ListPolicyVersions", "iam:GetPolicyVersion"], [Anywhere]),
        ]),
        Function::operation(DeletePolicy, Iam).connects([IamWriter]).policy([
            allow(["iam:DeletePolicy", "iam:DeletePolicyVersion"], policies),
            allow(["iam:GetPolicy", "iam:ListPolicyVersions", "iam:ListEntitiesForPolicy"], [Anywhere]),
        ]),
    ]
}

pub fn profile_operations() -> Vec<Function> {
    let profiles = [OWN_PROFILES, Listed(Adoptable)];
    vec![
        Function::operation(CreateProfile, Iam).connects([IamWriter]).policy([
            allow(["iam:CreateInstanceProfile", "iam:TagInstanceProfile"], profiles),
            allow(["iam:GetInstanceProfile"], [Anywhere]),
        ]),
        Function::operation(AddRoleToProfile, Iam).connects([IamWriter]).attaches([PassToEc2]).policy([
            allow(["iam:AddRoleToInstanceProfile"], profiles),
            allow(["iam:GetInstanceProfile", "iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(RemoveRoleFromProfile, Iam).connects([IamWriter]).policy([
            allow(["iam:RemoveRoleFromInstanceProfile"], profiles),
            allow(["iam:GetInstanceProfile"], [Anywhere]),
        ]),
        Function::operation(DeleteProfile, Iam)
            .connects([IamWriter])
            .policy([allow(["iam:DeleteInstanceProfile"], profiles), allow(["iam:GetInstanceProfile"], [Anywhere])]),
    ]
}

pub fn attachment_operations() -> Vec<Function> {
    let targets = [Listed(AttachableTargets)];
    let without_boundary = "A target without the boundary takes only the listed policies.";
    vec![
        Function::operation(AttachPolicy, Iam).connects([IamWriter]).policy([
            allow(["iam:AttachRolePolicy"], [OWN_ROLES, Listed(Adoptable)]).when(HasBoundary),
            allow(["iam:AttachRolePolicy", "iam:AttachUserPolicy"], targets).when(HasBoundary),
            allow(["iam:AttachRolePolicy", "iam:AttachUserPolicy", "iam:AttachGroupPolicy"], targets)
                .when(PolicyIsAttachable)
                .because(without_boundary),
            allow(
                [
                    "iam:GetRole",
                    "iam:GetUser",
                    "iam:GetGroup",
                    "iam:ListAttachedRolePolicies",
                    "iam:ListAttachedUserPolicies",
                    "iam:ListAttachedGroupPolicies",
                ],
                [Anywhere],
            ),
        ]),
        Function::operation(DetachPolicy, Iam).connects([IamWriter]).policy([
            allow(["iam:DetachRolePolicy"], [OWN_ROLES]),
            allow(["iam:DetachRolePolicy"], [Listed(Adoptable)]).when(HasBoundary),
            allow(["iam:DetachRolePolicy", "iam:DetachUserPolicy"], targets).when(HasBoundary),
            allow(["iam:DetachRolePolicy", "iam:DetachUserPolicy", "iam:DetachGroupPolicy"], targets)
                .when(PolicyIsAttachable)
                .because(without_boundary),
            allow(["iam:GetRole", "iam:GetUser", "iam:GetGroup"], [Anywhere]),
        ]),
        Function::operation(PutInlinePolicy, Iam).connects([IamWriter]).policy([
            allow(["iam:PutRolePolicy"], [OWN_ROLES, Listed(Adoptable)]).when(HasBoundary),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(DeleteInlinePolicy, Iam).connects([IamWriter]).policy([
            allow(["iam:DeleteRolePolicy"], [OWN_ROLES]),
            allow(["iam:DeleteRolePolicy"], [Listed(Adoptable)]).when(HasBoundary),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
    ]
}

pub fn tag_operations() -> Vec<Function> {
    let tagging = [
        "iam:TagRole",
        "iam:UntagRole",
        "iam:TagPolicy",
        "iam:UntagPolicy",
        "iam:TagInstanceProfile",
        "iam:UntagInstanceProfile",
    ];
    vec![Function::operation(TagEntity, Iam).connects([IamWriter]).policy([
        allow(tagging, [Own(&[Entity::Role, Entity::Policy, Entity::Profile]), Listed(Adoptable)]),
        allow(["iam:GetRole", "iam:GetInstanceProfile"], [Anywhere]),
    ])]
}
