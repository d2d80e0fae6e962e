//! API Gateway's HTTP API, in payload format 2.0.

mod request;
mod response;
mod routes;

use request::{HttpRequest, Parameters};
use response::{HttpError, HttpResponse};
use routes::{Call, Target};
pub use routes::{ROUTES, Route};
use settle_core::{
    Env,
    api::{Door, Rejection},
    desk::{self, Order, Request},
    drift, query,
};
use settle_spec::Spec;

use crate::{
    logs,
    runtime::{Failure, Function, Reply, catch_panic, parse},
};

pub fn handle<'a>(function: &'a Function, event: &'a str) -> Reply<'a> {
    Box::pin(async move {
        let request: HttpRequest = parse(event).map_err(Failure::unreadable)?;
        let response = match catch_panic(answer(&function.env, &request)).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => error.into(),
            Err(crash) => HttpError::from(Rejection::from(crash)).into(),
        };
        tracing::info!(
            method = request.method(),
            path = request.raw_path.as_str(),
            caller = request.caller().ok(),
            status = response.status_code,
            "answered"
        );
        Ok(serde_json::json!(response))
    })
}

async fn answer(env: &Env, request: &HttpRequest) -> Result<HttpResponse, HttpError> {
    let caller = request.caller()?;
    let Target { route, name, run } = routes::find(request.method(), request.path()?)?;
    let parameters = Parameters::read(&request.raw_query_string, route.parameters)?;
    let page = parameters.next_token.as_deref();
    let limit = parameters.limit;
    let order = match route.call {
        Call::Info => return Ok(HttpResponse::ok(&query::info(env))),
        Call::Deployments => return Ok(HttpResponse::ok(&query::deployments(env, page, limit).await?)),
        Call::Deployment => {
            let mut deployment = serde_json::json!(query::deployment(env, name).await?);
            deployment["lastDriftCheck"] = serde_json::json!(drift::last_check(env, name).await?);
            return Ok(HttpResponse::ok(&deployment));
        }
        Call::Runs => return Ok(HttpResponse::ok(&query::runs(env, name, page, limit).await?)),
        Call::Run => return Ok(HttpResponse::ok(&query::run(env, name, run).await?)),
        Call::Drift => return Ok(HttpResponse::ok(&query::drift(env, name).await?)),
        Call::Plan => {
            let order = order_to_plan(env, name, request, &parameters)?;
            return Ok(HttpResponse::ok(&query::preview(env, name, &order).await?));
        }
        Call::Can => {
            let ((role, question), spec) = (parameters.question()?, spec_in(env, name, request, &parameters)?);
            return Ok(HttpResponse::ok(&query::can(env, name, &spec, role, &question).await?));
        }
        Call::Cancel => {
            logs::set_run(name, run);
            return Ok(HttpResponse::accepted(&desk::cancel(env, name, run).await?));
        }
        Call::Apply => order_to_apply(env, name, request, &parameters)?,
        Call::Destroy => Order::Destroy,
        Call::Retire => Order::Retire,
        Call::Release => Order::Release { force: parameters.force },
    };
    let mut submission = Request::new(name, order, Door::Api, caller);
    submission.idempotency_key = request.header("idempotency-key").map(Into::into);
    submission.expect.clone_from(&parameters.expect);
    let run = if parameters.resources.is_empty() {
        desk::submit(env, submission).await?
    } else {
        desk::release_resources(env, submission, parameters.addresses()?).await?
    };
    logs::set_run(name, &run.id);
    Ok(HttpResponse::accepted(&run))
}

fn order_to_plan(env: &Env, name: &str, request: &HttpRequest, parameters: &Parameters) -> Result<Order, HttpError> {
    match parameters.action.as_deref() {
        None | Some("apply") => order_to_apply(env, name, request, parameters),
        Some("destroy") => Ok(Order::Destroy),
        Some("retire") => Ok(Order::Retire),
        Some(other) => Err(HttpError::invalid(format!("`action` must be apply, destroy or retire, not {other:?}"))),
    }
}

fn order_to_apply(env: &Env, name: &str, request: &HttpRequest, parameters: &Parameters) -> Result<Order, HttpError> {
    Ok(Order::Apply(Box::new(spec_in(env, name, request, parameters)?)))
}

/// The spec's own name must agree with the path's, which is the one that IAM saw.
fn spec_in(env: &Env, name: &str, request: &HttpRequest, parameters: &Parameters) -> Result<Spec, HttpError> {
    let context = settle_spec::Context { vars: parameters.vars.clone(), ..desk::context(env, Some(name)) };
    Ok(settle_spec::parse(&request.body()?, &context).map_err(Rejection::from)?)
}

#[cfg(test)]
mod tests;
