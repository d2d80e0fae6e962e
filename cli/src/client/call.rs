//! A request to the API, before it is signed.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;

use crate::check::Checked;

/// What SigV4 escapes. A form's `+` for a space would be signed one way and read another.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone)]
pub struct Call {
    pub(super) method: Method,
    /// The path below `/v1`, and the query.
    pub(super) target: String,
    pub(super) body: Option<String>,
    pub(super) idempotency_key: Option<String>,
}

impl Call {
    pub fn new(method: Method, path: &[&str]) -> Self {
        let target = path.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, ESCAPED))).collect();
        Self { method, target, body: None, idempotency_key: None }
    }

    pub fn get(path: &[&str]) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn post(path: &[&str]) -> Self {
        Self::new(Method::POST, path)
    }

    pub fn run(deployment: &str, id: &str) -> Self {
        Self::get(&["deployments", deployment, "runs", id])
    }

    pub fn cancel(deployment: &str, id: &str) -> Self {
        Self::post(&["deployments", deployment, "runs", id, "cancel"])
    }

    pub fn plan(deployment: &str) -> Self {
        Self::post(&["deployments", deployment, "plan"])
    }

    /// Adds a query parameter, if there is a value.
    pub fn with(mut self, name: &str, value: Option<&str>) -> Self {
        if let Some(value) = value {
            let separator = if self.target.contains('?') { '&' } else { '?' };
            self.target += &format!("{separator}{name}={}", utf8_percent_encode(value, ESCAPED));
        }
        self
    }

    /// The spec as it was written: the server resolves its vars, the built-in ones included.
    pub fn carrying(self, checked: &Checked) -> Self {
        let call = Self { body: Some(checked.source.text.to_string()), ..self };
        checked.vars.iter().fold(call, |call, (key, value)| call.with("var", Some(&format!("{key}={value}"))))
    }

    pub fn once_only(self, key: String) -> Self {
        Self { idempotency_key: Some(key), ..self }
    }
}
