//! The spec in a request's body: alone, or in a JSON envelope with its variables and files.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use settle_core::{Kind, api::Rejection};
use settle_spec::{Context, Inputs, Spec, limits::MAX_SPEC_BYTES};

use super::response::HttpError;

/// The spec with its files, and its variables, are each held to their own limit when they are read.
const MAX_ENVELOPE_BYTES: usize = 2 * MAX_SPEC_BYTES;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope {
    spec: Value,
    #[serde(default)]
    vars: Value,
    /// Their text, by the paths that the spec has.
    #[serde(default)]
    files: Option<BTreeMap<String, String>>,
}

/// No spec has a field named `spec`.
#[derive(Deserialize)]
struct EnvelopeMark {
    #[serde(rename = "spec")]
    _spec: IgnoredAny,
}

pub(super) fn read_spec(body: &[u8], context: &Context) -> Result<Spec, HttpError> {
    let is_envelope = body.trim_ascii_start().starts_with(b"{") && serde_json::from_slice::<EnvelopeMark>(body).is_ok();
    let (what, limit) = if is_envelope { ("body", MAX_ENVELOPE_BYTES) } else { ("spec", MAX_SPEC_BYTES) };
    if body.len() > limit {
        let fault = Kind::Invalid.fault(format!("the {what} has {} bytes; the limit is {limit}", body.len()));
        return Err(HttpError::new(413, fault.hint("split it into several deployments")));
    }
    if !is_envelope {
        return Ok(settle_spec::parse(body, context).map_err(Rejection::from)?);
    }
    let Envelope { spec, vars, files } =
        serde_json::from_slice(body).map_err(|error| HttpError::invalid(format!("the body's envelope: {error}")))?;
    let read_file = |path: &str| {
        let text = files.as_ref().and_then(|files| files.get(path));
        text.map(|text| text.clone().into_bytes()).ok_or_else(|| "the body has no such entry under `files`".to_owned())
    };
    let vars = settle_spec::vars_from_value(&vars).map_err(Rejection::from)?;
    let inputs = Inputs { vars, read_file: if files.is_some() { Some(&read_file) } else { None } };
    Ok(settle_spec::parse_value_with(&spec, context, &inputs).map_err(Rejection::from)?)
}
