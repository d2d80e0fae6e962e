use std::collections::BTreeSet;

use serde_json::Value;
use settle_core::{limits::FUNCTION_TIMEOUT, protocol::Operation};

use crate::{all_under, keys, logical_id, read, yaml};

const TEMPLATE: &str = "infra/template.yaml";
const OTHER_FUNCTIONS: [&str; 8] = ["advance", "plan", "finish", "http", "events", "cloudformation", "reaper", "drift"];

fn function_names() -> impl Iterator<Item = &'static str> {
    Operation::ALL.iter().map(|operation| operation.name()).chain(OTHER_FUNCTIONS)
}

#[test]
fn the_template_and_the_manifest_have_each_function_and_no_other() {
    let (template, manifest) = (yaml(TEMPLATE), read("functions/Cargo.toml"));
    let mut functions = keys(&template["Resources"]);
    functions.retain(|id| template["Resources"][id]["Type"] == "AWS::Serverless::Function");
    assert_eq!(functions, function_names().map(logical_id).collect());
    assert_eq!(manifest.matches("\"settle-fn-").count(), functions.len());
    for name in function_names() {
        assert!(manifest.contains(&format!(r#""settle-fn-{name}", path = "src/bin/{name}.rs""#)), "{name}");
        let properties = &template["Resources"][logical_id(name)]["Properties"];
        assert_eq!(properties["FunctionName"], format!("${{AWS::StackName}}-fn-{name}"));
        assert_eq!(properties["Policies"][0], "BasePolicy", "{name}");
    }
}

#[test]
fn each_binary_links_the_services_that_its_role_may_call() {
    let template = yaml(TEMPLATE);
    for name in function_names() {
        let granted = granted_actions(&template["Resources"], name);
        let source = read(&format!("functions/src/bin/{name}.rs"));
        let prefixes = [
            ("iam", "iam"),
            ("ec2", "ec2"),
            ("lambda", "lambda"),
            ("s3", "s3"),
            ("workflow", "states"),
            ("events", "events"),
        ];
        for (index, (service, prefix)) in prefixes.into_iter().enumerate() {
            let linked =
                source.contains(&format!("services::{service}")) || index < 4 && source.contains("services::readers");
            let actions: Vec<_> = granted.iter().filter_map(|it| it.strip_prefix(prefix)?.strip_prefix(':')).collect();
            assert_eq!(linked, !actions.is_empty(), "{name} and {service}");
            let is_read = |action: &&str| ["Get", "List", "Describe"].iter().any(|verb| action.starts_with(verb));
            let links_writer = [",", "]"].iter().any(|end| source.contains(&format!("services::{service}{end}")));
            assert!(links_writer || actions.iter().all(is_read), "{name} may write to {service}, but has its reader");
        }
    }
}

/// Leaves out what AWS does on the caller's behalf, for which there is no client.
fn granted_actions<'a>(resources: &'a Value, name: &str) -> BTreeSet<&'a str> {
    let implied = [
        "iam:PassRole",
        "ec2:DescribeSecurityGroups",
        "ec2:DescribeSubnets",
        "ec2:DescribeVpcs",
        "ec2:GetSecurityGroupsForVpc",
    ];
    let policies = resources[logical_id(name)]["Properties"]["Policies"].as_array().unwrap();
    // The first is BasePolicy: the table, and denials.
    let policies = policies[1..].iter().map(|policy| policy.as_str().map_or(policy, |shared| &resources[shared]));
    (policies.flat_map(|policy| all_under(policy, "Action")))
        .flat_map(|actions| actions.as_array().map_or(std::slice::from_ref(actions), Vec::as_slice))
        .filter_map(|action| action.as_str().filter(|action| !implied.contains(action)))
        .collect()
}

#[test]
fn the_template_sets_each_variable_that_the_functions_read_but_the_sandboxs() {
    let source = read("functions/src/settings.rs");
    let mut read: BTreeSet<_> =
        source.split('"').filter(|text| text.starts_with("SETTLE_") && !text.contains(' ')).map(String::from).collect();
    assert!(read.remove("SETTLE_EXTRA_REPLY_ORIGINS"));
    assert_eq!(read, keys(&yaml(TEMPLATE)["Globals"]["Function"]["Environment"]["Variables"]));
}

#[test]
fn every_function_has_the_timeout_that_leases_are_made_to_outlast() {
    assert_eq!(all_under(&yaml(TEMPLATE), "Timeout"), [&Value::from(FUNCTION_TIMEOUT.to_string())]);
}

#[test]
fn no_arn_names_its_partition() {
    for path in [TEMPLATE, "infra/iam-events.yaml"] {
        assert!(!yaml(path)["Resources"].to_string().contains("arn:aws"), "{path}");
    }
}
