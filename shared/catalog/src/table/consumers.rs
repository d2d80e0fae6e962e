//! The operations on what runs as a role: instances, functions, services and Auto Scaling groups.

use settle_core::protocol::Operation::*;

use crate::{
    function::{Function, Program::*, Service::*, SharedPolicy::*},
    guardrails::Guardrail::*,
    permission::{
        Condition::*,
        OWN_ROLES,
        Resource::{self, *},
        allow,
    },
};

const INSTANCES: Resource = Arn("ec2:*:${AWS::AccountId}:instance/*");
const ASSOCIATION: [&str; 3] = [
    "ec2:AssociateIamInstanceProfile",
    "ec2:ReplaceIamInstanceProfileAssociation",
    "ec2:DisassociateIamInstanceProfile",
];
const PUBLIC_IMAGES: Resource = Arn("ssm:*:*:parameter/aws/service/*");
/// To tell a role that lacks a permission from one that is only new.
const ROLE_READS: [&str; 6] = [
    "iam:GetRole",
    "iam:ListAttachedRolePolicies",
    "iam:GetPolicy",
    "iam:GetPolicyVersion",
    "iam:ListRolePolicies",
    "iam:GetRolePolicy",
];

pub fn instance_operations() -> Vec<Function> {
    let encryption = [
        "kms:CreateGrant",
        "kms:Decrypt",
        "kms:DescribeKey",
        "kms:GenerateDataKeyWithoutPlaintext",
        "kms:ReEncryptFrom",
        "kms:ReEncryptTo",
    ];

    vec![
        Function::operation(LaunchInstance, Ec2).connects([Ec2Writer, IamReader]).attaches([PassToEc2]).policy([
            allow(["ec2:RunInstances"], [INSTANCES]).when(SetsOwnTag),
            allow(["ec2:RunInstances"], [NotArn("ec2:*:*:instance/*")])
                .because("Images, subnets, security groups, and whatever else a launch template names."),
            allow(["ec2:CreateTags"], [Arn("ec2:*:${AWS::AccountId}:*")])
                .when(Equals("ec2:CreateAction", "RunInstances")),
            allow(["ssm:GetParameters"], [PUBLIC_IMAGES, Listed(ImageParameters)])
                .because("EC2 resolves `resolve:ssm:` images with the caller's rights."),
            allow(encryption, [Anywhere]).when(KmsVia("ec2")).because("EC2 encrypts volumes with the caller's rights."),
            allow(["ec2:DescribeImages", "ec2:DescribeInstances", "iam:GetInstanceProfile"], [Anywhere]),
        ]),
        Function::operation(ConfirmInstances, Ec2).connects([Ec2Writer, IamReader]).attaches([PassToEc2]).policy([
            allow(["ec2:AssociateIamInstanceProfile"], [INSTANCES]).when(HasOwnTag),
            allow(
                [
                    "ec2:DescribeInstances",
                    "ec2:DescribeInstanceStatus",
                    "ec2:DescribeIamInstanceProfileAssociations",
                    "iam:GetInstanceProfile",
                ],
                [Anywhere],
            ),
        ]),
        Function::operation(UpdateInstance, Ec2).connects([Ec2Writer]).policy([
            allow(["ec2:ModifyInstanceAttribute", "ec2:ModifyInstanceMetadataOptions"], [INSTANCES]).when(HasOwnTag),
            allow(["ec2:CreateTags", "ec2:DeleteTags"], [INSTANCES, Arn("ec2:*:${AWS::AccountId}:volume/*")])
                .when(HasOwnTag),
            allow(
                ["ec2:ModifyInstanceAttribute", "ec2:ModifyNetworkInterfaceAttribute"],
                [Arn("ec2:*:*:security-group/*")],
            ),
            allow(["ec2:ModifyNetworkInterfaceAttribute"], [INSTANCES]).when(HasOwnTag),
            allow(["ec2:ModifyNetworkInterfaceAttribute"], [Arn("ec2:*:${AWS::AccountId}:network-interface/*")])
                .because("For an instance with several interfaces. Those carry no tag of ours."),
            allow(["ec2:DescribeInstances", "ec2:DescribeVolumes"], [Anywhere]),
        ]),
        Function::operation(AssociateProfile, Ec2).connects([Ec2Writer, IamReader]).attaches([PassToEc2]).policy([
            allow(ASSOCIATION, [INSTANCES]).when(HasOwnTag),
            allow(ASSOCIATION, [Listed(ManagedInstances)]),
            allow(
                ["ec2:DescribeInstances", "ec2:DescribeIamInstanceProfileAssociations", "iam:GetInstanceProfile"],
                [Anywhere],
            ),
        ]),
        Function::operation(TerminateInstances, Ec2).connects([Ec2Writer]).policy([
            allow(["ec2:TerminateInstances"], [INSTANCES]).when(HasOwnTag),
            allow(["ec2:DescribeInstances"], [Anywhere]),
        ]),
    ]
}

pub fn function_operations() -> Vec<Function> {
    let functions = Listed(ManagedFunctions);
    let versions = VersionsOf(ManagedFunctions);
    let network_reads =
        ["ec2:DescribeSecurityGroups", "ec2:DescribeSubnets", "ec2:DescribeVpcs", "ec2:GetSecurityGroupsForVpc"];

    vec![
        Function::operation(SwitchFunctionRole, Lambda).connects([LambdaWriter, IamReader]).policy([
            allow(["lambda:GetFunction", "lambda:UpdateFunctionConfiguration"], [functions]),
            allow(["lambda:GetFunction"], [versions]),
            allow(["iam:PassRole"], [OWN_ROLES, Listed(PassableRoles)])
                .when(Equals("iam:PassedToService", "lambda.amazonaws.com")),
            allow(["kms:CreateGrant", "kms:Decrypt", "kms:DescribeKey", "kms:Encrypt"], [Anywhere])
                .when(KmsVia("lambda"))
                .needs(ManagedFunctions)
                .because("Lambda grants the new role the environment's key with the caller's rights."),
            allow(network_reads, [Anywhere])
                .needs(ManagedFunctions)
                .because("Lambda checks a function's network with the caller's rights."),
            allow(ROLE_READS, [Anywhere]),
        ]),
        Function::operation(PublishVersion, Lambda).connects([LambdaWriter]).policy([
            allow(
                ["lambda:GetFunction", "lambda:ListVersionsByFunction", "lambda:ListAliases", "lambda:PublishVersion"],
                [functions],
            ),
            allow(["lambda:GetFunction", "lambda:DeleteFunction"], [versions])
                .because("Versions only: never the function itself."),
            allow(["kms:Decrypt"], [Anywhere])
                .when(KmsVia("lambda"))
                .needs(ManagedFunctions)
                .because("To compare the environments of two versions."),
        ]),
        Function::operation(CheckFunction, Lambda)
            .connects([LambdaWriter])
            .policy([allow(["lambda:InvokeFunction"], [versions, functions])]),
        Function::operation(MoveAlias, Lambda).connects([LambdaWriter]).policy([
            allow(["lambda:ListAliases", "lambda:UpdateAlias"], [functions]),
            allow(["lambda:UpdateAlias"], [versions]),
            allow(["lambda:GetProvisionedConcurrencyConfig"], [functions, versions]),
        ]),
    ]
}

pub fn service_operations() -> Vec<Function> {
    let services = [Listed(ManagedServices)];
    let revisions = [Arn("ecs:*:${AWS::AccountId}:task-definition/*")];
    let register = [
        allow(["ecs:RegisterTaskDefinition"], revisions).needs(ManagedServices),
        allow(["ecs:TagResource"], revisions)
            .when(Equals("ecs:CreateAction", "RegisterTaskDefinition"))
            .needs(ManagedServices),
        allow(["iam:PassRole"], [OWN_ROLES, Listed(PassableRoles)])
            .when(Equals("iam:PassedToService", "ecs-tasks.amazonaws.com")),
    ];
    vec![
        Function::operation(RegisterTaskDefinition, Ecs).connects([EcsWriter]).policy(register.clone()).policy([
            allow(["ecs:DescribeServices"], services),
            allow(["ecs:DescribeTaskDefinition", "ecs:DeregisterTaskDefinition"], [Anywhere])
                .needs(ManagedServices)
                .because("IAM cannot limit these two to some task definitions."),
        ]),
        // It registers too, when a rollback has to copy a release that was made during the run.
        Function::operation(RollOutService, Ecs).connects([EcsWriter, IamReader]).policy(register).policy([
            allow(["ecs:DescribeServices", "ecs:UpdateService"], services),
            allow(["ecs:DescribeTaskDefinition", "ecs:ListTasks", "ecs:DescribeTasks"], [Anywhere])
                .needs(ManagedServices),
            allow(ROLE_READS, [Anywhere]),
        ]),
    ]
}

pub fn group_operations() -> Vec<Function> {
    let versions = ["ec2:CreateLaunchTemplateVersion", "ec2:DeleteLaunchTemplateVersions", "ec2:ModifyLaunchTemplate"];
    let member_reads = [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeScalingActivities",
        "ec2:DescribeInstances",
        "ec2:DescribeIamInstanceProfileAssociations",
        "iam:GetInstanceProfile",
    ];
    vec![
        Function::operation(SwitchLaunchTemplate, AutoScaling)
            .connects([AutoScalingWriter, IamReader])
            .attaches([PassToEc2])
            .policy([
                allow(["autoscaling:UpdateAutoScalingGroup"], [Listed(ManagedGroups)]),
                allow(versions, [Arn("ec2:*:${AWS::AccountId}:launch-template/*")])
                    .needs(ManagedGroups)
                    .because("IAM cannot tell which templates a group uses."),
                allow(["ec2:RunInstances"], [Anywhere])
                    .needs(ManagedGroups)
                    .because("Auto Scaling takes a template only from a caller who could launch from it."),
                allow(["ec2:CreateTags"], [Arn("ec2:*:${AWS::AccountId}:*")])
                    .when(Equals("ec2:CreateAction", "RunInstances"))
                    .needs(ManagedGroups),
                allow(["ssm:GetParameters"], [PUBLIC_IMAGES, Listed(ImageParameters)]),
                allow(
                    [
                        "autoscaling:DescribeAutoScalingGroups",
                        "ec2:DescribeLaunchTemplateVersions",
                        "iam:GetInstanceProfile",
                    ],
                    [Anywhere],
                ),
            ]),
        Function::operation(MoveGroupMembers, AutoScaling)
            .connects([AutoScalingReader, Ec2Writer, IamReader])
            .attaches([PassToEc2])
            .policy([
                allow(ASSOCIATION, [INSTANCES]).when(InListedGroup).needs(ManagedGroups),
                allow(member_reads, [Anywhere]),
            ]),
    ]
}
