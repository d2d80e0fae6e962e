//! Finds a deployment and its latest run.

use serde_json::Value;

use crate::{
    desk::unknown_deployment,
    env::Env,
    model::{CoreResult, Deployment, DeploymentView, Holding, Inventory, Rejection, Run, RunView},
    store::{self, Stored},
};

pub fn summary(deployment: &Stored<Deployment>, inventory: &Inventory, latest_run: Option<RunView>) -> DeploymentView {
    DeploymentView {
        name: deployment.key.sort.clone(),
        spec: Value::Null,
        outputs: inventory.outputs(),
        retiring: inventory.holdings.iter().filter(|holding| !holding.is_live()).map(Holding::describe).collect(),
        kept: inventory.kept(),
        hold: inventory.hold,
        generation: inventory.generation,
        stack_id: deployment.stack.as_ref().map(|owner| owner.stack_id.clone()),
        latest_run,
    }
}

pub async fn latest_run(env: &Env, deployment: &Stored<Deployment>) -> CoreResult<Option<Stored<Run>>> {
    let Some(id) = &deployment.latest_run else { return Ok(None) };
    store::get(env, &Run::key(&deployment.key.sort, id)).await
}

pub async fn find_deployment(env: &Env, name: &str) -> Result<Stored<Deployment>, Rejection> {
    settle_spec::check_name(name).map_err(|problem| vec![problem])?;
    Some(Deployment::load(env, name).await?).filter(Stored::exists).ok_or_else(|| unknown_deployment(name))
}
