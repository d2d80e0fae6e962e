//! Questions that change nothing.

mod lists;
mod logs;
mod lookup;
mod plans;

use serde_json::{Value, json};
use settle_spec::{HIDDEN_USER_DATA, Spec};

use self::lookup::{latest_run, summary};
pub(crate) use self::plans::{DriftReport, drift_report};
pub use self::{
    lists::{deployments, runs},
    logs::logs,
    plans::{can, drift, preview, preview_with},
};
use crate::{
    desk::{find_deployment, find_run},
    engine,
    env::Env,
    history::{self, Revision},
    model::{DeploymentView, Rejection, RunView, Scope, SpecView, digest},
    scopes,
};

pub async fn deployment(env: &Env, name: &str) -> Result<DeploymentView, Rejection> {
    let deployment = find_deployment(env, name).await?;
    let inventory = deployment.read_inventory(env).await?;
    let latest_run = match latest_run(env, &deployment).await? {
        Some(run) => Some(engine::view(env, &run).await?),
        None => None,
    };
    let spec = inventory.spec.clone().map_or(Value::Null, without_user_data);
    Ok(DeploymentView { spec, ..summary(env, &deployment, &inventory, latest_run) })
}

pub async fn run(env: &Env, name: &str, id: &str) -> Result<RunView, Rejection> {
    Ok(engine::view(env, &*find_run(env, name, id).await?).await?)
}

pub async fn spec(env: &Env, name: &str, revision: &Revision) -> Result<SpecView, Rejection> {
    let found = history::find(env, name, revision).await?;
    Ok(SpecView { run: found.run.map(|run| run.id), spec: without_user_data(found.spec) })
}

pub fn info(env: &Env) -> Value {
    let installation = &env.installation;
    let mut limits = settle_spec::limits::all();
    limits["maxConcurrentRuns"] = installation.max_concurrent_runs.into();
    limits["maxMemberRuns"] = env.reach.max_member_runs.into();
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "installation": installation.name,
        "account": env.account(),
        "regions": env.regions(),
        "paused": installation.paused,
        "guardrails": env.guardrails(),
        "limits": limits,
        "actionCatalogue": settle_access::CATALOGUE_RELEASE,
    })
}

/// As [`info`], for the member that the caller has named. Without one, it adds the list of members.
pub async fn info_for_caller(env: &Env) -> Result<Value, Rejection> {
    let asked = env.caller.as_ref().and_then(|caller| caller.account.as_deref());
    let scope = Scope::new(asked, None, &env.installation.account);
    scopes::require_member(env, &scope).await?;
    scopes::authorize(env, &scope).await?;
    let entered = scopes::with_member_stack(scopes::enter(env, &scope, "info").await?).await?;
    let mut info = info(&entered);
    if let Some(stack) = &entered.member_stack {
        info["memberStack"] =
            json!({"id": stack.id, "version": stack.version, "neededVersion": crate::model::MEMBER_STACK_VERSION});
    } else if asked.is_none() {
        info["members"] = json!(scopes::membership(env).await?.members);
    }
    Ok(info)
}

fn without_user_data(mut spec: Spec) -> Value {
    for text in spec.instances.values_mut().filter_map(|group| group.user_data.as_mut()) {
        *text = format!("{HIDDEN_USER_DATA}{})", digest(text, 16));
    }
    spec.to_document()
}
