use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use settle_core::{
    Kind,
    api::{DeploymentView, PlanView, RunView},
};
use settle_functions::doors::http::ROUTES;

use crate::{all_under, keys, yaml};

const DOCUMENT: &str = "infra/openapi.yaml";

fn resolve<'a>(document: &'a Value, value: &'a Value) -> &'a Value {
    value["$ref"].as_str().map_or(value, |to| document.pointer(&to[1..]).unwrap_or_else(|| panic!("{to} is missing")))
}

#[test]
fn the_document_has_exactly_the_routes_with_their_query_parameters() {
    let document = yaml(DOCUMENT);
    let mut documented = BTreeMap::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap().iter().filter(|(key, _)| *key != "parameters") {
            let parameters = operation["parameters"].as_array().into_iter().flatten().map(|it| resolve(&document, it));
            let in_query = parameters.filter(|it| it["in"] == "query").map(|it| it["name"].as_str().unwrap());
            documented.insert(format!("{} {path}", method.to_uppercase()), in_query.collect::<BTreeSet<_>>());
        }
    }
    let served =
        ROUTES.iter().map(|it| (format!("{} {}", it.method, it.path), it.parameters.iter().copied().collect()));
    assert_eq!(documented, served.collect());
}

#[test]
fn every_reference_resolves() {
    let document = yaml(DOCUMENT);
    for reference in all_under(&document, "$ref") {
        assert!(document.pointer(&reference.as_str().unwrap()[1..]).is_some(), "{reference}");
    }
}

#[test]
fn the_schemas_have_the_fields_that_the_api_sends() {
    let error = Kind::Invalid.of_problems(vec![settle_spec::check_name("").unwrap_err()]);
    let step = json!({"resource": "", "action": "create", "summary": "", "status": "done", "attempts": 1});
    let run = json!({
        "id": "", "deployment": "", "action": "apply", "status": "failed", "phase": "over", "door": "api", "requestedBy": "",
        "requestedAt": "2026-03-01T10:00:00Z", "error": error, "warnings": [], "steps": [step], "outputs": {},
    });
    let planned =
        json!({"resource": "", "action": "create", "summary": "", "before": null, "after": null, "reason": ""});
    let plan = json!({"digest": "", "warnings": [], "steps": [planned]});
    let deployment = json!({"name": "", "spec": null, "outputs": {}, "retiring": []});
    let run = json!(serde_json::from_value::<RunView>(run).unwrap());
    let plan = json!(serde_json::from_value::<PlanView>(plan).unwrap());
    let deployment = json!(serde_json::from_value::<DeploymentView>(deployment).unwrap());

    let schemas = &yaml(DOCUMENT)["components"]["schemas"];
    for (schema, sent) in [
        ("Run", &run),
        ("Step", &run["steps"][0]),
        ("Outputs", &run["outputs"]),
        ("Fault", &run["error"]),
        ("Plan", &plan),
        ("PlannedStep", &plan["steps"][0]),
        ("Deployment", &deployment),
    ] {
        assert_eq!(keys(&schemas[schema]["properties"]), keys(sent), "{schema}");
    }
}
