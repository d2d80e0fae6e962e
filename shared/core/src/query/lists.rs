//! Pages of deployments and of runs. An item that cannot be read, or that the caller may not see, is left out.

use serde::Serialize;

use super::lookup::{latest_run, summary};
use crate::{
    desk::find_deployment,
    engine,
    env::Env,
    model::{CoreResult, Deployment, DeploymentView, Kind, MAX_PAGE, Page, Rejection, Run, RunView, to_json},
    ports::Query,
    scopes,
    store::{self, DEPLOYMENTS, RUN_PREFIX, Record, Stored},
};

/// Lambda's reply may have 6 MB, and the page is escaped inside it.
const MAX_PAGE_BYTES: usize = 3_000_000;
/// An inventory can be large, so only a few are in memory at once.
const CONCURRENT_READS: usize = 8;

pub async fn deployments(env: &Env, next_token: Option<&str>, limit: usize) -> Result<Page<DeploymentView>, Rejection> {
    let stored = page::<Deployment>(env, DEPLOYMENTS, "", next_token, limit, false).await?;
    let existing: Vec<_> = stored.items.iter().filter(|deployment| !deployment.gone).collect();
    let mut items = Vec::new();
    for part in existing.chunks(CONCURRENT_READS) {
        let views: Vec<_> = part.iter().map(|deployment| listed(env, deployment)).collect();
        items.extend(futures::future::try_join_all(views).await?.into_iter().flatten());
    }
    Ok(cut_to_size(Page { items, next_token: stored.next_token }, |view| &view.name))
}

async fn listed(env: &Env, deployment: &Stored<Deployment>) -> CoreResult<Option<DeploymentView>> {
    if scopes::objection(env, &deployment.scope).await?.is_some() {
        return Ok(None);
    }
    let Some(inventory) = store::unless_unreadable(env, deployment.read_inventory(env).await)? else { return Ok(None) };
    let run = store::unless_unreadable(env, latest_run(env, deployment).await)?.flatten();
    Ok(Some(summary(env, deployment, &inventory, run.map(|run| brief(env, &run)))))
}

pub async fn runs(env: &Env, name: &str, next_token: Option<&str>, limit: usize) -> Result<Page<RunView>, Rejection> {
    find_deployment(env, name).await?;
    let stored = page::<Run>(env, &store::deployment_partition(name), RUN_PREFIX, next_token, limit, true).await?;
    let mut items = Vec::new();
    // Before a destroy, the name may have been that of a deployment in another account.
    for run in &stored.items {
        if scopes::objection(env, &run.scope).await?.is_none() {
            items.push(brief(env, run));
        }
    }
    Ok(cut_to_size(Page { items, next_token: stored.next_token }, |view| &view.id))
}

async fn page<T: Record>(
    env: &Env,
    partition: &str,
    prefix: &str,
    next_token: Option<&str>,
    limit: usize,
    descending: bool,
) -> Result<Page<Stored<T>>, Rejection> {
    if next_token.is_some_and(|token| settle_spec::check_name(token).is_err()) {
        return Err(Kind::Invalid.fault("nextToken is not one that this API gave").into());
    }
    let (limit, after) = (limit.clamp(1, MAX_PAGE), next_token.map(|token| format!("{prefix}{token}")));
    let query = Query { partition, prefix, after: after.as_deref(), descending, limit: limit + 1 };
    let mut items = store::readable::<T>(env, &query).await?;
    let next_token = (items.len() > limit).then(|| items[limit - 1].key.sort[prefix.len()..].to_owned());
    items.truncate(limit);
    Ok(Page { items, next_token })
}

/// Ends the page early if its items would not fit in one reply.
fn cut_to_size<T: Serialize>(mut page: Page<T>, token_of: fn(&T) -> &String) -> Page<T> {
    let mut bytes = 0;
    let is_too_much = |item: &T| {
        bytes += to_json(item).len();
        bytes > MAX_PAGE_BYTES
    };
    if let Some(count) = page.items.iter().position(is_too_much) {
        page.items.truncate(count.max(1));
        page.next_token = page.items.last().map(token_of).cloned();
    }
    page
}

/// A run as a list shows it.
fn brief(env: &Env, run: &Run) -> RunView {
    let mut view = engine::view_without_steps(env, run);
    if let Some(fault) = &mut view.error {
        fault.problems.clear();
        fault.remaining.truncate(10);
    }
    view
}
