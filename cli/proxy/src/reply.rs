//! An answer to a call, and errors in each service's wire format.

use std::borrow::Cow;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::{aws_error::AwsError, xml};

pub const FUNCTION_ERROR_HEADER: &str = "x-amz-function-error";

#[derive(Debug, Clone)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Reply {
    pub fn error(service: &str, error: &AwsError) -> Self {
        let request_id = uuid::Uuid::new_v4().to_string();
        let fields =
            format!("<Code>{}</Code><Message>{}</Message>", xml::escape(&error.code), xml::escape(&error.message));
        let side = if error.status < 500 { "Sender" } else { "Receiver" };
        let (content_type, body) = match service {
            "iam" | "sts" | "cloudformation" | "autoscaling" | "sns" => (
                "text/xml",
                format!(
                    "<ErrorResponse><Error><Type>{side}</Type>{fields}</Error>\
                     <RequestId>{request_id}</RequestId></ErrorResponse>"
                ),
            ),
            "ec2" => (
                "text/xml",
                format!(
                    "<Response><Errors><Error>{fields}</Error></Errors><RequestID>{request_id}</RequestID></Response>"
                ),
            ),
            "s3" => ("application/xml", format!("<Error>{fields}<RequestId>{request_id}</RequestId></Error>")),
            _ => ("application/json", json!({"__type": error.code, "message": error.message}).to_string()),
        };
        let headers = [
            ("content-type", content_type),
            ("x-amzn-requestid", &request_id),
            ("x-amz-request-id", &request_id),
            ("x-amzn-errortype", &error.code),
        ];
        let status = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_REQUEST);
        let mut reply = Self { status, headers: HeaderMap::new(), body: body.into() };
        for (name, value) in headers {
            reply.set_header(name, value);
        }
        reply
    }

    pub fn ok_json(body: &Value) -> Self {
        let mut reply = Self { status: StatusCode::OK, headers: HeaderMap::new(), body: body.to_string().into() };
        reply.set_header("content-type", "application/json");
        reply
    }

    pub fn is_success(&self) -> bool {
        self.status.is_success()
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The text of the first XML element named `tag`.
    pub fn field(&self, tag: &str) -> Option<String> {
        self.fields(tag).into_iter().next()
    }

    pub fn fields(&self, tag: &str) -> Vec<String> {
        xml::texts(&self.text(), tag)
    }

    pub fn with_body(mut self, body: String) -> Self {
        self.headers.remove("content-length");
        Self { body: body.into(), ..self }
    }

    pub fn set_header(&mut self, name: &'static str, value: &str) {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.headers.insert(name, value);
        }
    }

    /// The error in this reply. A failed invocation counts as one, though its status is 200.
    pub fn failure(&self) -> Option<AwsError> {
        if self.is_success() && !self.headers.contains_key(FUNCTION_ERROR_HEADER) {
            return None;
        }
        let json = self.json();
        let first_of = |names: &[&str]| names.iter().find_map(|name| json[name].as_str()).map(str::to_owned);
        let code = first_of(&["__type", "errorType"]).or_else(|| self.field("Code"));
        let code = code.unwrap_or_else(|| self.status.as_str().to_owned());
        let without_namespace = code.rsplit('#').next().unwrap_or_default();
        let message = first_of(&["message", "Message", "errorMessage"]).or_else(|| self.field("Message"));
        Some(AwsError::new(self.status.as_u16(), without_namespace, message.unwrap_or_default()))
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let mut response = Response::new(Body::from(self.body));
        *response.status_mut() = self.status;
        *response.headers_mut() = self.headers;
        response
    }
}
