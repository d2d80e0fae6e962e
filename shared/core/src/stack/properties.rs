//! The custom resource's properties. Every leaf arrives as a string.

use serde_json::Value;
use settle_spec::{Context, Seconds, Spec};

use super::StackRequest;
use crate::{Env, Fault, Kind, desk, digest::digest};

const KNOWN: [&str; 4] = ["ServiceToken", "ServiceTimeout", "Spec", "Outputs"];
const DEFAULT_TIMEOUT: Seconds = 3600;
/// The reaper comes once a minute.
const MARGIN: Seconds = 120;

pub fn spec(env: &Env, request: &StackRequest) -> Result<Spec, Fault> {
    let properties = request.properties.as_object().into_iter().flatten();
    if let Some((unknown, _)) = properties.into_iter().find(|(name, _)| !KNOWN.contains(&name.as_str())) {
        return Err(Kind::Invalid
            .fault(format!("unknown property {unknown:?}"))
            .hint("The properties are Spec and Outputs."));
    }
    let Some(spec) = request.properties.get("Spec") else {
        return Err(Kind::Invalid
            .fault("the property Spec is missing")
            .hint("Give it a map, or a YAML or JSON string."));
    };
    let context = Context { default_name: Some(default_name(request)), ..desk::context(env, None) };
    Ok(settle_spec::parse_value(spec, &context)?)
}

/// The same for the life of the resource, and for no other.
fn default_name(request: &StackRequest) -> String {
    let stack = request.stack_id.split('/').nth(1).unwrap_or("stack");
    let stem: String = format!("{stack:.15}-{}", request.logical_id)
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
        .collect();
    format!("{stem:.31}-{}", digest(&(&request.stack_id, &request.logical_id), 8))
}

pub fn outputs(properties: &Value, spec: &Spec) -> Result<Option<Vec<String>>, Fault> {
    let names: Vec<String> = match &properties["Outputs"] {
        Value::Null => return Ok(None),
        Value::String(list) => list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect(),
        other => {
            serde_json::from_value(other.clone()).map_err(|_| Kind::Invalid.fault("Outputs must be a list of names"))?
        }
    };
    let exists = |name: &str| match name.split('.').collect::<Vec<_>>()[..] {
        ["roles", key, "name" | "arn"] => spec.roles.contains_key(key),
        ["policies", key, "name" | "arn"] => spec.policies.contains_key(key),
        ["instanceProfiles", key, "name" | "arn"] => spec.instance_profiles.contains_key(key),
        ["instances", key, "ids" | "privateIps"] => spec.instances.contains_key(key),
        _ => false,
    };
    match names.iter().find(|name| !exists(name)) {
        Some(unknown) => Err(Kind::Invalid
            .fault(format!("Outputs lists {unknown:?}, which this spec does not have"))
            .hint("An output looks like roles.app.arn or instances.web.ids.")),
        None => Ok(Some(names)),
    }
}

/// From now until the stack must have its answer.
pub fn seconds_to_answer(properties: &Value) -> Seconds {
    let given = &properties["ServiceTimeout"];
    let given = given.as_str().map_or(given.as_u64(), |text| text.trim().parse().ok());
    let timeout = given.map_or(DEFAULT_TIMEOUT, |seconds| seconds.min(DEFAULT_TIMEOUT.into()) as Seconds);
    timeout - MARGIN.min(timeout / 2)
}
