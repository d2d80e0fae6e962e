//! The arguments and attributes of the provider and of its two resources.

use serde_json::{Value, json};

use crate::protocol::{Attribute, Block, Schema, Schemas};

pub const DEPLOYMENT: &str = "settle_deployment";
pub const GENERATION: &str = "settle_generation";

pub fn schemas() -> Schemas {
    let text = || json!("string");
    let named = || json!(["map", ["object", {"name": "string", "arn": "string"}]]);
    let fleets = json!(["map", ["object", {"ids": ["list", "string"], "private_ips": ["list", "string"]}]]);
    let provider = [
        optional("endpoint", "The API's address. Default: SETTLE_ENDPOINT, or else the stack's."),
        optional("stack", "The installation's CloudFormation stack. Default: settle."),
        optional("region", "The installation's AWS region."),
        optional("profile", "The AWS profile to use."),
        optional("account", "Confines the provider to this account's deployments, as IAM may confine its caller."),
    ];
    let deployment = [
        required("name", text(), "The deployment's name. Another name is another deployment."),
        required("spec", json!("dynamic"), "The spec, as an object or as text in YAML or JSON."),
        computed("account", text(), "The account that it lives in, which the spec may choose."),
        computed("region", text(), "The region that it lives in, which the spec may choose."),
        computed("roles", named(), "The name and ARN of each role, by its key."),
        computed("policies", named(), "The name and ARN of each policy, by its key."),
        computed("instance_profiles", named(), "The name and ARN of each instance profile, by its key."),
        computed("instances", fleets, "The ids and private addresses of each group of instances, by its key."),
        computed("generation", json!("number"), "Rises with each apply that takes something out of service."),
        computed("run_id", text(), "The last run that Terraform started."),
    ];
    let generation = [
        required("deployment", text(), "The deployment's name."),
        required("generation", json!("number"), "The deployment's generation."),
    ];
    let resources = [
        (
            DEPLOYMENT.into(),
            schema("A deployment. It keeps what it replaces until that generation is destroyed.", deployment),
        ),
        (
            GENERATION.into(),
            schema("Destroying it retires what the deployment has kept of this generation.", generation),
        ),
    ];
    Schemas { provider: Some(schema("An installation of settle.", provider)), resources: resources.into() }
}

fn schema(description: &str, attributes: impl Into<Vec<Attribute>>) -> Schema {
    Schema { block: Some(Block { attributes: attributes.into(), description: description.into() }) }
}

fn attribute(name: &str, kind: Value, description: &str) -> Attribute {
    Attribute {
        name: name.into(),
        type_json: kind.to_string().into(),
        description: description.into(),
        ..Attribute::default()
    }
}

fn required(name: &str, kind: Value, description: &str) -> Attribute {
    Attribute { required: true, ..attribute(name, kind, description) }
}

fn computed(name: &str, kind: Value, description: &str) -> Attribute {
    Attribute { computed: true, ..attribute(name, kind, description) }
}

fn optional(name: &str, description: &str) -> Attribute {
    Attribute { optional: true, ..attribute(name, json!("string"), description) }
}
