use std::collections::BTreeSet;

use serde_json::Value;
use settle_core::protocol::{Operation, Signal};

use crate::{all_under, keys, logical_id, read, yaml};

const DEFINITION: &str = "infra/state-machine.asl.json";

fn definition() -> Value {
    serde_json::from_str(&read(DEFINITION)).unwrap()
}

#[test]
fn retry_and_catch_match_exactly_the_names_of_the_signals() {
    let definition = definition();
    let names = all_under(&definition, "ErrorEquals").into_iter().flat_map(|names| names.as_array().unwrap());
    let is_awss = |name: &&str| name.starts_with("States.") || name.starts_with("Lambda.");
    let matched: BTreeSet<_> = names.map(|name| name.as_str().unwrap()).filter(|name| !is_awss(name)).collect();
    assert_eq!(matched, Signal::ALL.map(Signal::name).into());
}

#[test]
fn each_operation_goes_to_the_function_of_its_name() {
    let entry = |operation: &Operation| (operation.name(), format!("${{{}}}", logical_id(operation.name())));
    assert_eq!(
        definition()["States"]["Start"]["Assign"]["functions"],
        Operation::ALL.iter().map(entry).collect::<Value>()
    );
}

#[test]
fn the_template_fills_each_placeholder_and_lets_the_machine_invoke_those_functions() {
    let template = yaml("infra/template.yaml");
    let machine = &template["Resources"]["StateMachine"]["Properties"];
    let mut placeholders: BTreeSet<_> =
        read(DEFINITION).split("${").skip(1).map(|rest| rest.split_once('}').unwrap().0.to_owned()).collect();
    assert_eq!(placeholders, keys(&machine["DefinitionSubstitutions"]));

    placeholders.remove("Partition");
    let invokable = all_under(&machine["Policies"], "Resource")[0].as_array().unwrap();
    assert_eq!(invokable.len(), placeholders.len());
    for function in placeholders {
        let arn = Value::from(format!("{function}.Arn"));
        assert_eq!(machine["DefinitionSubstitutions"][&function], arn);
        assert!(invokable.contains(&arn), "{function}");
    }
}
