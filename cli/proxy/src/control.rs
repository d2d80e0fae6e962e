//! The routes below `/_proxy`. No bucket's name or AWS path starts with an underscore.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;

use crate::{
    faults::Faults,
    log::Call,
    proxy::Proxy,
    rules::{Rule, RuleStatus},
};

type Shared = State<Arc<Proxy>>;
type Answer<T> = Result<Json<T>, (StatusCode, String)>;

pub fn routes() -> Router<Arc<Proxy>> {
    Router::new()
        .route("/_proxy/faults", get(faults).put(set_faults).delete(clear_faults))
        .route("/_proxy/rules", get(rules).post(add_rule))
        .route("/_proxy/rules/{id}", get(rule).delete(remove_rule))
        .route("/_proxy/rules/{id}/release", post(release_rule))
        .route("/_proxy/calls", get(calls))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scope {
    #[serde(default)]
    scope: String,
}

async fn faults(State(proxy): Shared, Query(Scope { scope }): Query<Scope>) -> Json<Arc<Faults>> {
    Json(proxy.scopes.of(&scope.to_lowercase()))
}

async fn set_faults(State(proxy): Shared, Query(Scope { scope }): Query<Scope>, body: String) -> Answer<Faults> {
    let faults = Faults::from_settings(serde_json::from_str(&body).map_err(bad_request)?).map_err(bad_request)?;
    proxy.scopes.set(&scope, faults.clone());
    Ok(Json(faults))
}

async fn clear_faults(State(proxy): Shared, Query(Scope { scope }): Query<Scope>) -> Json<Arc<Faults>> {
    proxy.scopes.remove(&scope);
    Json(proxy.scopes.of(&scope.to_lowercase()))
}

async fn rules(State(proxy): Shared) -> Json<Vec<RuleStatus>> {
    Json(proxy.script.all())
}

async fn add_rule(State(proxy): Shared, body: String) -> Answer<RuleStatus> {
    Ok(Json(proxy.script.add(serde_json::from_str::<Rule>(&body).map_err(bad_request)?)))
}

async fn rule(State(proxy): Shared, Path(id): Path<u64>) -> Answer<RuleStatus> {
    found(id, proxy.script.status(id))
}

async fn release_rule(State(proxy): Shared, Path(id): Path<u64>) -> Answer<RuleStatus> {
    found(id, proxy.script.release(id))
}

async fn remove_rule(State(proxy): Shared, Path(id): Path<u64>) -> Answer<RuleStatus> {
    found(id, proxy.script.remove(id))
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Selection {
    contains: String,
    after: u64,
}

async fn calls(State(proxy): Shared, Query(selection): Query<Selection>) -> Json<Vec<Call>> {
    Json(proxy.log.select(&selection.contains, selection.after))
}

fn found(id: u64, status: Option<RuleStatus>) -> Answer<RuleStatus> {
    status.map(Json).ok_or_else(|| (StatusCode::NOT_FOUND, format!("there is no rule {id}\n")))
}

fn bad_request(error: impl std::fmt::Display) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, format!("{error:#}\n"))
}
