//! A request to the API, before it is signed.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;

/// What SigV4 escapes. A form's `+` for a space would be signed one way and read another.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone)]
pub struct Call {
    pub(super) method: Method,
    /// Below `/v1`.
    pub(super) path_and_query: String,
    pub(super) body: Option<String>,
    pub(super) content_type: &'static str,
    pub(super) idempotency_key: Option<String>,
}

impl Call {
    pub fn new(method: Method, path: &[&str]) -> Self {
        let path_and_query = path.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, ESCAPED))).collect();
        Self { method, path_and_query, body: None, content_type: "application/yaml", idempotency_key: None }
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
    pub fn with_query(mut self, name: &str, value: Option<&str>) -> Self {
        if let Some(value) = value {
            let separator = if self.path_and_query.contains('?') { '&' } else { '?' };
            self.path_and_query += &format!("{separator}{name}={}", utf8_percent_encode(value, ESCAPED));
        }
        self
    }

    /// A spec in YAML or JSON.
    pub fn with_text(self, text: String) -> Self {
        Self { body: Some(text), ..self }
    }

    pub fn with_json(self, body: &serde_json::Value) -> Self {
        Self { body: Some(body.to_string()), content_type: "application/json", ..self }
    }

    pub fn with_idempotency_key(self, key: String) -> Self {
        Self { idempotency_key: Some(key), ..self }
    }
}
