//! The answers of the API, and the status that each error gets.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::json;
use settle_core::{
    Fault, Kind,
    api::{Reason, Rejection, RunView},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HttpResponse {
    pub status_code: u16,
    headers: BTreeMap<&'static str, String>,
    body: String,
}

impl HttpResponse {
    pub fn ok(body: &impl Serialize) -> Self {
        Self::new(200, body, None)
    }

    /// `account` is the one that the request's path named. The caller may be allowed no other path.
    pub fn accepted(run: &RunView, account: Option<&str>) -> Self {
        let account = account.map(|id| format!("/accounts/{id}")).unwrap_or_default();
        Self::new(202, run, Some(("location", format!("/v1{account}/deployments/{}/runs/{}", run.deployment, run.id))))
    }

    fn new(status_code: u16, body: &impl Serialize, header: Option<Header>) -> Self {
        let always = [("content-type", "application/json".into()), ("cache-control", "no-store".into())];
        let body = serde_json::to_string(body).expect("the API's types have only strings as keys");
        Self { status_code, headers: always.into_iter().chain(header).collect(), body }
    }
}

type Header = (&'static str, String);

/// Always sent as `{"error": Fault}`.
pub(super) struct HttpError {
    status: u16,
    fault: Fault,
    header: Option<Header>,
}

impl HttpError {
    pub fn new(status: u16, fault: Fault) -> Self {
        Self { status, fault, header: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, Kind::Invalid.fault(message))
    }

    pub fn no_route(path: &str) -> Self {
        let fault = Kind::Invalid.fault(format!("there is no route {path:?}"));
        Self::new(404, fault.hint("the routes are /v1/info and those from /v1/deployments on, without a final slash"))
    }

    pub fn wrong_method(method: &str, allowed: Vec<&str>) -> Self {
        let allowed = allowed.join(", ");
        let fault = Kind::Invalid.fault(format!("this route takes {allowed}, not {method}"));
        Self { status: 405, fault, header: Some(("allow", allowed)) }
    }
}

impl From<Rejection> for HttpError {
    fn from(Rejection { reason, fault }: Rejection) -> Self {
        let status = match reason {
            Reason::NotFound => 404,
            // Not a 5xx, because clients retry those, and a pause lasts until an administrator ends it.
            Reason::Paused => 423,
            Reason::Unavailable => 503,
            Reason::Refused => status_of(fault.kind),
        };
        // A denial with a code is AWS's, of this function's own role. One without is a guardrail's.
        let is_own_denial = fault.kind == Kind::Denied && fault.aws_code.is_some();
        if (status >= 500 && fault.progress.is_none()) || is_own_denial {
            tracing::error!(awsRequestId = fault.aws_request_id, "{fault}");
        }
        Self { status, fault, header: (status == 503).then(|| ("retry-after", "1".into())) }
    }
}

fn status_of(kind: Kind) -> u16 {
    match kind {
        Kind::Invalid => 400,
        Kind::Denied => 403,
        Kind::Conflict | Kind::Cancelled | Kind::Quota | Kind::Alarm => 409,
        // These credentials are the function's own: the caller's have passed the gateway.
        Kind::Credentials | Kind::Internal => 500,
        Kind::Capacity | Kind::Deadline => 503,
    }
}

impl From<HttpError> for HttpResponse {
    fn from(error: HttpError) -> Self {
        Self::new(error.status, &json!({"error": error.fault}), error.header)
    }
}
