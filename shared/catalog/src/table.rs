//! Every function of an installation.
//!
//! IAM reads are allowed `Anywhere`, because a missing name has no path and would read as a denial.

use settle_core::protocol::Operation::*;

use crate::{
    function::{
        Function,
        Program::*,
        Service::{self, *},
        SharedPolicy::*,
    },
    guardrails::Guardrail::*,
    permission::{
        Condition::*,
        Entity,
        Resource::{self, *},
        allow,
    },
};

const OWN_ROLES: Resource = Own(&[Entity::Role]);
const OWN_POLICIES: Resource = Own(&[Entity::Policy]);
const OWN_PROFILES: Resource = Own(&[Entity::Profile]);
const INSTANCES: Resource = Arn("ec2:*:${AWS::AccountId}:instance/*");

const PLANNER_READERS: [Service; 9] =
    [IamReader, Ec2Reader, LambdaReader, S3Reader, SqsReader, SnsReader, KmsReader, EcsReader, AutoScalingReader];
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
/// For the functions that read or plan a whole spec.
const WHOLE_SPEC_MB: u32 = 1024;

pub fn functions() -> Vec<Function> {
    [
        tasks(),
        role_operations(),
        policy_operations(),
        profile_operations(),
        attachment_operations(),
        tag_operations(),
        instance_operations(),
        function_operations(),
        grant_operations(),
        service_operations(),
        group_operations(),
        usage_operations(),
        doors(),
        watchers(),
    ]
    .concat()
}

fn tasks() -> Vec<Function> {
    vec![
        Function::task("advance", Control).connects([Workflow, Alarms]).attaches([StartRuns, ReadAlarms]),
        Function::task("plan", Control)
            .memory(WHOLE_SPEC_MB)
            .connects(PLANNER_READERS)
            .connects([Alarms])
            .attaches([Planner, FindUsers, ReadAlarms]),
        Function::task("finish", Control).connects([Workflow, Events, StackReplies]).attaches([StartRuns, Publish]),
    ]
}

fn role_operations() -> Vec<Function> {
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

fn policy_operations() -> Vec<Function> {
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

fn profile_operations() -> Vec<Function> {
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

fn attachment_operations() -> Vec<Function> {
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

fn tag_operations() -> Vec<Function> {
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

fn instance_operations() -> Vec<Function> {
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

fn function_operations() -> Vec<Function> {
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

fn grant_operations() -> Vec<Function> {
    vec![
        Function::operation(EditBucketPolicy, S3).connects([S3Writer, IamReader]).policy([
            allow(["s3:GetBucketPolicy", "s3:PutBucketPolicy", "s3:DeleteBucketPolicy"], [Listed(ManagedBuckets)]),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(EditQueuePolicy, Sqs).connects([SqsWriter, IamReader]).policy([
            allow(["sqs:GetQueueUrl", "sqs:GetQueueAttributes", "sqs:SetQueueAttributes"], [Listed(ManagedQueues)]),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(EditTopicPolicy, Sns).connects([SnsWriter, IamReader]).policy([
            allow(["sns:GetTopicAttributes", "sns:SetTopicAttributes"], [Listed(ManagedTopics)]),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(CreateKeyGrant, Kms).connects([KmsWriter, IamReader]).policy([
            allow(["kms:CreateGrant"], [Listed(ManagedKeys)]).when(GrantsOnlyKnownOperations),
            allow(["iam:GetRole"], [Anywhere]),
        ]),
        Function::operation(RevokeKeyGrant, Kms)
            .connects([KmsWriter])
            .policy([allow(["kms:ListGrants", "kms:RevokeGrant"], [Listed(ManagedKeys)])]),
    ]
}

fn service_operations() -> Vec<Function> {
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

fn group_operations() -> Vec<Function> {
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

/// It reads every service that can use a role and writes to none, so it runs in the planner's program.
fn usage_operations() -> Vec<Function> {
    vec![
        Function::operation(ConfirmUnused, Control)
            .connects([IamReader, Ec2Reader, LambdaReader, EcsReader, AutoScalingReader])
            .attaches([FindUsers])
            .policy([
                allow(["lambda:ListVersionsByFunction", "lambda:ListAliases"], [Listed(ManagedFunctions)]),
                allow(["ecs:ListTasks", "ecs:DescribeTasks"], [Anywhere]).needs(ManagedServices),
                allow(["iam:GetRolePolicy"], [Arn("iam::${AWS::AccountId}:role/settle-system/*")])
                    .because("In a member account, the guardrails are read from a role's policy."),
                allow(
                    [
                        "iam:ListAttachedRolePolicies",
                        "iam:ListRolePolicies",
                        "iam:GetRole",
                        "iam:ListInstanceProfilesForRole",
                        "ec2:DescribeInstances",
                    ],
                    [Anywhere],
                ),
            ]),
    ]
}

fn doors() -> Vec<Function> {
    let door = |name| Function::triggered(name, Door).memory(WHOLE_SPEC_MB).connects([Workflow]).attaches([StartRuns]);
    vec![
        door("http")
            .connects(PLANNER_READERS)
            .connects([Alarms, Logs])
            .attaches([Planner, FindUsers, ReadAlarms, ReadLogs]),
        door("events").connects([Events, IamReader]).attaches([Publish, ReadMembership]),
        door("cloudformation").connects([StackReplies, IamReader]).attaches([ReadMembership]),
    ]
}

fn watchers() -> Vec<Function> {
    let watcher = |name| Function::triggered(name, Control).connects([Workflow, Events]).attaches([StartRuns, Publish]);
    let executions = Arn("states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}:*");
    vec![
        watcher("reaper").connects([StackReplies, IamReader, Ec2Reader]).policy([
            allow(["states:DescribeExecution"], [executions]),
            allow(["iam:GetRole", "iam:GetPolicy", "iam:GetInstanceProfile", "ec2:DescribeInstances"], [Anywhere]),
        ]),
        watcher("drift").memory(WHOLE_SPEC_MB).connects(PLANNER_READERS).attaches([Planner, FindUsers]),
    ]
}
