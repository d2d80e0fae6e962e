//! API Gateway's HTTP API, in payload format 2.0.

mod body;
mod request;
mod response;
mod routes;

use request::{HttpRequest, Parameters};
use response::{HttpError, HttpResponse};
use routes::{Call, Target};
pub use routes::{ROUTES, Route};
use settle_core::{
    Caller, Env,
    api::{Door, Rejection},
    desk::{self, ApplyOptions, Order, Request},
    drift,
    history::{self, Revision},
    query,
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
    let (account, path) = routes::without_account(request.path()?)?;
    let Target { route, name, run } = routes::find(request.method(), &path)?;
    let env = &env.for_caller(Caller { door: Door::Api, identity: caller.into(), account: account.map(Into::into) });
    let parameters = Parameters::read(&request.raw_query_string, route.parameters)?;
    let page = parameters.next_token.as_deref();
    let limit = parameters.limit;
    let stored = match (route.call, parameters.action.as_deref()) {
        (Call::Rollback, _) | (Call::Plan, Some("rollback")) => Some(parameters.revision_to_apply()),
        (Call::Repair, _) | (Call::Plan, Some("repair")) => Some(Revision::Committed),
        _ => None,
    };
    let options = ApplyOptions { skip_bake: parameters.skip_bake, stored, hold: parameters.hold };
    let order = match route.call {
        Call::Info => return Ok(HttpResponse::ok(&query::info_for_caller(env).await?)),
        Call::Deployments => return Ok(HttpResponse::ok(&query::deployments(env, page, limit).await?)),
        Call::Deployment => {
            let mut deployment = serde_json::json!(query::deployment(env, name).await?);
            deployment["lastDriftCheck"] = serde_json::json!(drift::last_check(env, name).await?);
            return Ok(HttpResponse::ok(&deployment));
        }
        Call::Runs => return Ok(HttpResponse::ok(&query::runs(env, name, page, limit).await?)),
        Call::Run => return Ok(HttpResponse::ok(&query::run(env, name, run).await?)),
        Call::Drift => return Ok(HttpResponse::ok(&query::drift(env, name).await?)),
        Call::Spec => return Ok(HttpResponse::ok(&query::spec(env, name, &parameters.revision_to_show()).await?)),
        Call::Logs => return Ok(HttpResponse::ok(&query::logs(env, name, run, page).await?)),
        Call::Plan => {
            let order = order_to_plan(env, name, request, &parameters, &options).await?;
            return Ok(HttpResponse::ok(&query::preview_with(env, name, &order, &options).await?));
        }
        Call::Can => {
            let ((role, question), spec) = (parameters.question()?, spec_in(env, name, request, &parameters)?);
            return Ok(HttpResponse::ok(&query::can(env, name, &spec, role, &question).await?));
        }
        Call::Cancel => {
            logs::set_run(name, run);
            return Ok(HttpResponse::accepted(&desk::cancel(env, name, run).await?, account));
        }
        Call::Apply | Call::Rollback | Call::Repair => {
            order_to_apply(env, name, request, &parameters, &options).await?
        }
        Call::Destroy => Order::Destroy,
        Call::Retire => Order::Retire,
        Call::Release => Order::Release { force: parameters.force },
    };
    let mut submission = Request::new(name, order, Door::Api, caller);
    submission.idempotency_key = request.header("idempotency-key").map(Into::into);
    submission.expect.clone_from(&parameters.expect);
    let run = if let Some(last) = parameters.through {
        desk::retire_through(env, submission, last).await?
    } else if parameters.resources.is_empty() {
        desk::submit_with(env, submission, options).await?
    } else {
        desk::release_resources(env, submission, parameters.addresses()?).await?
    };
    logs::set_run(name, &run.id);
    Ok(HttpResponse::accepted(&run, account))
}

async fn order_to_plan(
    env: &Env,
    name: &str,
    request: &HttpRequest,
    parameters: &Parameters,
    options: &ApplyOptions,
) -> Result<Order, HttpError> {
    match parameters.action.as_deref() {
        action if parameters.to.is_some() && action != Some("rollback") => {
            Err(HttpError::invalid("`to` goes only with action=rollback"))
        }
        None | Some("apply" | "rollback" | "repair") => order_to_apply(env, name, request, parameters, options).await,
        Some("destroy") => Ok(Order::Destroy),
        Some("retire") => Ok(Order::Retire),
        Some(other) => Err(HttpError::invalid(format!(
            "`action` must be apply, destroy, retire, rollback or repair, not {other:?}"
        ))),
    }
}

async fn order_to_apply(
    env: &Env,
    name: &str,
    request: &HttpRequest,
    parameters: &Parameters,
    options: &ApplyOptions,
) -> Result<Order, HttpError> {
    Ok(Order::Apply(Box::new(match &options.stored {
        Some(revision) => history::spec_to_apply(env, name, revision).await?,
        None => spec_in(env, name, request, parameters)?,
    })))
}

/// The spec's own name must agree with the path's, which is the one that IAM saw.
fn spec_in(env: &Env, name: &str, request: &HttpRequest, parameters: &Parameters) -> Result<Spec, HttpError> {
    let context = settle_spec::Context { vars: parameters.vars.clone(), ..desk::context(env, Some(name)) };
    body::read_spec(&request.body()?, &context)
}

#[cfg(test)]
mod tests;
