//! Holds the OpenAPI document against the routes that the HTTP door serves.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use settle_functions::doors::http::ROUTES;
use settle_xtask::yaml;

fn resolve<'a>(document: &'a Value, value: &'a Value) -> &'a Value {
    value["$ref"].as_str().map_or(value, |to| document.pointer(&to[1..]).unwrap_or_else(|| panic!("{to} is missing")))
}

#[test]
fn the_document_has_exactly_the_routes_with_their_query_parameters() {
    let document = yaml::parse(include_str!("../../infra/openapi.yaml")).unwrap();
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
