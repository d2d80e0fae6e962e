//! A request from CloudFormation, and the custom resource's properties in it. Every scalar arrives as a string.

use serde_json::Value;
use settle_spec::{Context, Inputs, Seconds, Spec};

use crate::{
    desk,
    env::Env,
    model::{Fault, Kind, RequestKind, SecretUrl, StackCall, Time, digest},
};

const KNOWN: [&str; 5] = ["ServiceToken", "ServiceTimeout", "Spec", "Vars", "Outputs"];
const DEFAULT_TIMEOUT: Seconds = 3600;
/// How long before the timeout the reaper answers for a slow run. It runs only once a minute.
const MARGIN: Seconds = 120;

#[derive(Clone, Debug)]
pub struct StackRequest {
    pub kind: RequestKind,
    pub stack_id: String,
    pub logical_id: String,
    pub request_id: String,
    pub response_url: SecretUrl,
    /// `ResourceProperties` as they came, or null.
    pub properties: Value,
}

impl StackRequest {
    pub(super) fn call(&self, now: Time) -> StackCall {
        let Self { kind, stack_id, logical_id, request_id, response_url: url, .. } = self.clone();
        let answer_by = now.plus(self.seconds_to_answer());
        StackCall { kind, stack_id, logical_id, request_id, url, answer_by, outputs: None, new_id: None }
    }

    pub(super) fn spec(&self, env: &Env) -> Result<Spec, Fault> {
        let mut properties = self.properties.as_object().into_iter().flatten();
        if let Some((unknown, _)) = properties.find(|(name, _)| !KNOWN.contains(&name.as_str())) {
            return Err(Kind::Invalid
                .fault(format!("unknown property {unknown:?}"))
                .hint("The properties are Spec, Vars and Outputs."));
        }
        let Some(spec) = self.properties.get("Spec") else {
            return Err(Kind::Invalid
                .fault("the property Spec is missing")
                .hint("Give it a map, or a YAML or JSON string."));
        };
        let context = Context { default_name: Some(self.default_name()), ..desk::context(env, None) };
        let inputs = Inputs { vars: settle_spec::vars_from_value(&self.properties["Vars"])?, read_file: None };
        Ok(settle_spec::parse_value_with(spec, &context, &inputs)?)
    }

    /// It stays the same for the life of the resource, and no other resource gets it.
    fn default_name(&self) -> String {
        let stack = self.stack_id.split('/').nth(1).unwrap_or("stack");
        let stem: String = format!("{stack:.15}-{}", self.logical_id)
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '-')
            .collect();
        format!("{stem:.31}-{}", digest(&(&self.stack_id, &self.logical_id), 8))
    }

    /// The names in the property `Outputs`, if it is there.
    pub(super) fn outputs(&self, spec: &Spec) -> Result<Option<Vec<String>>, Fault> {
        let names: Vec<String> = match &self.properties["Outputs"] {
            Value::Null => return Ok(None),
            Value::String(list) => {
                list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect()
            }
            other @ (Value::Array(_) | Value::Object(_) | Value::Bool(_) | Value::Number(_)) => {
                serde_json::from_value(other.clone())
                    .map_err(|_| Kind::Invalid.fault("Outputs must be a list of names"))?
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
    fn seconds_to_answer(&self) -> Seconds {
        let given = &self.properties["ServiceTimeout"];
        let given = given.as_str().map_or(given.as_u64(), |text| text.trim().parse().ok());
        let timeout = given.map_or(DEFAULT_TIMEOUT, |seconds| seconds.min(DEFAULT_TIMEOUT.into()) as Seconds);
        timeout - MARGIN.min(timeout / 2)
    }
}
