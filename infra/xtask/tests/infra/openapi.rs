//! The routes are checked in `functions/tests`, beside the door that serves them.

use serde_json::json;
use settle_core::{
    Kind,
    api::{DeploymentView, DriftCheck, PlanView, RunView},
};

use crate::{all_under, keys, yaml};

const DOCUMENT: &str = "infra/openapi.yaml";

#[test]
fn every_reference_resolves() {
    let document = yaml(DOCUMENT);
    for reference in all_under(&document, "$ref") {
        assert!(document.pointer(&reference.as_str().unwrap()[1..]).is_some(), "{reference}");
    }
}

#[test]
fn the_schemas_have_the_fields_that_the_api_sends() {
    let mut error = json!(Kind::Invalid.of_problems(vec![settle_spec::check_name("").unwrap_err()]));
    error["refused"] = true.into();
    error["progress"] = json!({"reads": 1, "remaining": 1});
    let step = json!({"resource": "", "action": "create", "summary": "", "status": "done", "attempts": 1});
    let run = json!({
        "id": "", "deployment": "", "action": "apply", "status": "failed", "phase": "over", "door": "api", "requestedBy": "",
        "requestedAt": "2026-03-01T10:00:00Z", "error": error, "warnings": [], "steps": [step], "outputs": {},
    });
    let planned =
        json!({"resource": "", "action": "create", "summary": "", "before": null, "after": null, "reason": ""});
    let plan = json!({"digest": "", "warnings": [], "steps": [planned], "outputs": {}});
    let deployment = json!({"name": "", "spec": null, "outputs": {}, "retiring": []});
    let run = json!(serde_json::from_value::<RunView>(run).unwrap());
    let plan = json!(serde_json::from_value::<PlanView>(plan).unwrap());
    let mut deployment = json!(serde_json::from_value::<DeploymentView>(deployment).unwrap());
    // The HTTP door adds this.
    let check = json!({"at": "2026-03-01T10:00:00Z", "result": "clean"});
    deployment["lastDriftCheck"] = json!(serde_json::from_value::<DriftCheck>(check).unwrap());

    let schemas = &yaml(DOCUMENT)["components"]["schemas"];
    for (schema, sent) in [
        ("Run", &run),
        ("Step", &run["steps"][0]),
        ("Outputs", &run["outputs"]),
        ("Fault", &run["error"]),
        ("Plan", &plan),
        ("PlannedStep", &plan["steps"][0]),
        ("Deployment", &deployment),
        ("DriftCheck", &deployment["lastDriftCheck"]),
    ] {
        assert_eq!(keys(&schemas[schema]["properties"]), keys(sent), "{schema}");
    }
}
