//! The functions that accept, plan, steer and watch runs. None writes to the resources of a deployment.

use settle_core::protocol::Operation::*;

use crate::{
    function::{
        Function,
        Program::*,
        Service::{self, *},
        SharedPolicy::*,
    },
    guardrails::Guardrail::*,
    permission::{Resource::*, allow},
};

const PLANNER_READERS: [Service; 9] =
    [IamReader, Ec2Reader, LambdaReader, S3Reader, SqsReader, SnsReader, KmsReader, EcsReader, AutoScalingReader];
/// For the functions that read or plan a whole spec.
const WHOLE_SPEC_MB: u32 = 1024;

pub fn tasks() -> Vec<Function> {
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

/// It reads every service that can use a role and writes to none, so it runs in the planner's program.
pub fn usage_operations() -> Vec<Function> {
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

pub fn doors() -> Vec<Function> {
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

pub fn watchers() -> Vec<Function> {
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
