//! The table of functions, against the core's operations and the template's policies.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use settle_catalog::{Function, Service, functions};
use settle_core::protocol::Operation;

use crate::{TEMPLATE, all_under, fields, yaml};

/// AWS checks or makes these calls on the function's behalf, so they need no client. Every function has one for STS.
const IMPLIED: [&str; 7] = [
    "sts:AssumeRole",
    "iam:PassRole",
    "ec2:DescribeSecurityGroups",
    "ec2:DescribeSubnets",
    "ec2:DescribeVpcs",
    "ec2:GetSecurityGroupsForVpc",
    "ssm:",
];

#[test]
fn each_operation_has_exactly_one_row() {
    let mut performed: Vec<Operation> = functions().iter().filter_map(|function| function.operation).collect();
    performed.sort();
    assert_eq!(performed, Operation::ALL);
}

#[test]
fn the_template_has_one_function_for_each_row_and_no_other() {
    let template = yaml(TEMPLATE);
    let resources = fields(&template["Resources"]);
    let deployed = resources.keys().filter(|id| resources[*id]["Type"] == "AWS::Serverless::Function");
    let mut rows: Vec<String> = functions().iter().map(Function::logical_id).collect();
    rows.sort();
    assert_eq!(Vec::from_iter(deployed.cloned()), rows);
}

#[test]
fn each_row_connects_exactly_the_services_that_its_role_may_call() {
    let template = yaml(TEMPLATE);
    for function in functions() {
        let mut needed: BTreeSet<Service> = granted_actions(&template["Resources"], &function)
            .into_iter()
            .map(|action| service_for(&function, action))
            .collect();
        for writer in needed.clone() {
            if let Some(reader) = included_reader(writer) {
                needed.remove(&reader);
            }
        }
        let connected = function.services.iter().copied().filter(|service| *service != Service::StackReplies);
        assert_eq!(BTreeSet::from_iter(connected), needed, "{}", function.name);
    }
}

fn granted_actions<'a>(resources: &'a Value, function: &Function) -> Vec<&'a str> {
    let policies = resources[function.logical_id()]["Properties"]["Policies"].as_array().unwrap();
    // It holds only denials and the table, which every function connects.
    assert_eq!(policies[0], json!({"!Ref": "BasePolicy"}), "{}", function.name);
    let mut granted = Vec::new();
    for policy in &policies[1..] {
        let policy = policy["!Ref"].as_str().map_or(policy, |shared| &resources[shared]);
        for statement in all_under(policy, "Statement").into_iter().flat_map(|list| list.as_array().unwrap()) {
            // Another service calls KMS on the function's behalf.
            if !all_under(statement, "kms:ViaService").is_empty() {
                continue;
            }
            for actions in all_under(statement, "Action") {
                let actions = actions.as_array().map_or(std::slice::from_ref(actions), Vec::as_slice);
                granted.extend(actions.iter().map(|action| action.as_str().unwrap()));
            }
        }
    }
    granted.retain(|action| !IMPLIED.iter().any(|implied| action.starts_with(implied)));
    granted
}

fn service_for(function: &Function, action: &str) -> Service {
    let (prefix, call) = action.split_once(':').unwrap();
    let is_read = ["Get", "List", "Describe"].iter().any(|verb| call.starts_with(verb));
    match prefix {
        "iam" if is_read => Service::IamReader,
        "iam" => Service::IamWriter,
        // The port of Auto Scaling covers a group's launch templates, and its trial launch.
        "ec2" if function.operation == Some(Operation::SwitchLaunchTemplate) => Service::AutoScalingWriter,
        "ec2" if is_read => Service::Ec2Reader,
        "ec2" => Service::Ec2Writer,
        "lambda" if is_read => Service::LambdaReader,
        "lambda" => Service::LambdaWriter,
        "s3" if is_read => Service::S3Reader,
        "s3" => Service::S3Writer,
        "sqs" if is_read => Service::SqsReader,
        "sqs" => Service::SqsWriter,
        "sns" if is_read => Service::SnsReader,
        "sns" => Service::SnsWriter,
        "kms" if is_read => Service::KmsReader,
        "kms" => Service::KmsWriter,
        "ecs" if is_read => Service::EcsReader,
        "ecs" => Service::EcsWriter,
        "autoscaling" if is_read => Service::AutoScalingReader,
        "autoscaling" => Service::AutoScalingWriter,
        "states" => Service::Workflow,
        "events" => Service::Events,
        "cloudwatch" if is_read => Service::Alarms,
        "logs" if call == "FilterLogEvents" => Service::Logs,
        _ => panic!("no service makes the call {action}"),
    }
}

fn included_reader(service: Service) -> Option<Service> {
    use Service::*;
    match service {
        IamWriter => Some(IamReader),
        Ec2Writer => Some(Ec2Reader),
        LambdaWriter => Some(LambdaReader),
        S3Writer => Some(S3Reader),
        SqsWriter => Some(SqsReader),
        SnsWriter => Some(SnsReader),
        KmsWriter => Some(KmsReader),
        EcsWriter => Some(EcsReader),
        AutoScalingWriter => Some(AutoScalingReader),
        SqsReader | SnsReader | KmsReader | EcsReader | AutoScalingReader => None,
        IamReader | Ec2Reader | LambdaReader | S3Reader | Workflow | Events | StackReplies | Alarms | Logs => None,
    }
}
