//! The API's routes, and how a request finds its own.

use std::sync::LazyLock;

use matchit::Router;
use settle_core::api::Rejection;

use super::response::HttpError;

const MAX_RUN_ID_LENGTH: usize = 64;

pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    /// The query parameters that it takes.
    pub parameters: &'static [&'static str],
    pub(super) call: Call,
}

pub const ROUTES: &[Route] = &[
    route("GET", "/v1/info", &[], Call::Info),
    route("GET", "/v1/deployments", &["limit", "nextToken"], Call::Deployments),
    route("GET", "/v1/deployments/{name}", &[], Call::Deployment),
    route("PUT", "/v1/deployments/{name}", &["expect", "hold", "skipBake", "var"], Call::Apply),
    route("DELETE", "/v1/deployments/{name}", &["expect"], Call::Destroy),
    route("POST", "/v1/deployments/{name}/plan", &["action", "hold", "skipBake", "to", "var"], Call::Plan),
    route("POST", "/v1/deployments/{name}/can", &["role", "action", "resource", "context", "var"], Call::Can),
    route("GET", "/v1/deployments/{name}/drift", &[], Call::Drift),
    route("POST", "/v1/deployments/{name}/repair", &["expect"], Call::Repair),
    route("POST", "/v1/deployments/{name}/rollback", &["expect", "skipBake", "to"], Call::Rollback),
    route("GET", "/v1/deployments/{name}/spec", &["run"], Call::Spec),
    route("POST", "/v1/deployments/{name}/retire", &["expect", "through"], Call::Retire),
    route("POST", "/v1/deployments/{name}/release", &["force", "resource"], Call::Release),
    route("GET", "/v1/deployments/{name}/runs", &["limit", "nextToken"], Call::Runs),
    route("GET", "/v1/deployments/{name}/runs/{id}", &[], Call::Run),
    route("POST", "/v1/deployments/{name}/runs/{id}/cancel", &[], Call::Cancel),
    route("GET", "/v1/deployments/{name}/runs/{id}/logs", &["nextToken"], Call::Logs),
];

const fn route(method: &'static str, path: &'static str, parameters: &'static [&'static str], call: Call) -> Route {
    Route { method, path, parameters, call }
}

#[derive(Clone, Copy)]
pub(super) enum Call {
    Info,
    Deployments,
    Deployment,
    Apply,
    Destroy,
    Plan,
    Can,
    Drift,
    Retire,
    Release,
    Runs,
    Run,
    Cancel,
    Logs,
    Repair,
    Rollback,
    Spec,
}

/// `name` and `run` are empty where the route has none.
pub(super) struct Target<'a> {
    pub route: &'static Route,
    pub name: &'a str,
    pub run: &'a str,
}

/// Every route is also served below `/v1/accounts/ID`, for that account alone, so that IAM can confine a caller to it.
pub(super) fn without_account(path: &str) -> Result<(Option<&str>, String), HttpError> {
    let Some((account, rest)) = path.strip_prefix("/v1/accounts/").and_then(|rest| rest.split_once('/')) else {
        return Ok((None, path.into()));
    };
    if !settle_spec::is_account_id(account) {
        return Err(HttpError::invalid(format!("{account:?} is not an account id, which has 12 digits")));
    }
    Ok((Some(account), format!("/v1/{rest}")))
}

/// IAM authorized the path as it stands, so it is not decoded or normalized. `..` and `%2F` are refused as names.
pub(super) fn find<'a>(method: &str, path: &'a str) -> Result<Target<'a>, HttpError> {
    static PATHS: LazyLock<Router<&[Route]>> = LazyLock::new(|| {
        let mut router = Router::new();
        for routes in ROUTES.chunk_by(|one, other| one.path == other.path) {
            router.insert(routes[0].path, routes).expect("the routes of one path are listed together");
        }
        router
    });
    let found = PATHS.at(path).map_err(|_| HttpError::no_route(path))?;
    let Some(route) = found.value.iter().find(|route| route.method == method) else {
        return Err(HttpError::wrong_method(method, found.value.iter().map(|route| route.method).collect()));
    };
    let name = found.params.get("name");
    let run = found.params.get("id").unwrap_or_default();
    if let Some(name) = name {
        settle_spec::check_name(name).map_err(|problem| Rejection::from(vec![problem]))?;
    }
    if run.len() > MAX_RUN_ID_LENGTH || !run.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(HttpError::invalid(format!("{run:?} is not the id of a run")));
    }
    Ok(Target { route, name: name.unwrap_or_default(), run })
}
