use std::collections::BTreeSet;

use serde_json::json;
use settle_core::protocol::{Operation, Signal};

use crate::{STATE_MACHINE, TEMPLATE, all_under, keys, read, state_machine, yaml};

#[test]
fn retry_and_catch_match_exactly_the_names_of_the_signals() {
    let definition = state_machine();
    let names = all_under(&definition, "ErrorEquals").into_iter().flat_map(|names| names.as_array().unwrap());
    let is_built_in = |name: &&str| name.starts_with("States.") || name.starts_with("Lambda.");
    let matched: BTreeSet<_> = names.map(|name| name.as_str().unwrap()).filter(|name| !is_built_in(name)).collect();
    assert_eq!(matched, Signal::ALL.map(Signal::name).into());
}

#[test]
fn each_operation_goes_to_the_function_of_its_name() {
    let template = yaml(TEMPLATE);
    let functions = &state_machine()["States"]["Start"]["Assign"]["functions"];
    assert_eq!(keys(functions).len(), Operation::ALL.len());
    for operation in Operation::ALL {
        let logical_id = functions[operation.name()].as_str().unwrap().trim_matches(['$', '{', '}']);
        let expected = json!({"!Sub": format!("${{AWS::StackName}}-fn-{}", operation.name())});
        assert_eq!(template["Resources"][logical_id]["Properties"]["FunctionName"], expected);
    }
}

#[test]
fn the_template_fills_each_placeholder_and_lets_the_machine_invoke_those_functions() {
    let template = yaml(TEMPLATE);
    let machine = &template["Resources"]["StateMachine"]["Properties"];
    let mut placeholders: BTreeSet<_> =
        read(STATE_MACHINE).split("${").skip(1).map(|rest| rest.split_once('}').unwrap().0.to_owned()).collect();
    assert_eq!(placeholders, keys(&machine["DefinitionSubstitutions"]));

    placeholders.remove("Partition");
    let invokable = all_under(&machine["Policies"], "Resource")[0].as_array().unwrap();
    assert_eq!(invokable.len(), placeholders.len());
    for function in placeholders {
        let arn = json!({"!GetAtt": format!("{function}.Arn")});
        assert_eq!(machine["DefinitionSubstitutions"][&function], arn);
        assert!(invokable.contains(&arn), "{function}");
    }
}
