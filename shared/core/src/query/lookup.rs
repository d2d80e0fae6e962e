//! A deployment's summary and its latest run.

use serde_json::Value;

use crate::{
    env::Env,
    model::{CoreResult, Deployment, DeploymentView, Holding, Inventory, Run, RunView},
    store::{self, Stored},
};

pub fn summary(
    env: &Env,
    deployment: &Stored<Deployment>,
    inventory: &Inventory,
    latest_run: Option<RunView>,
) -> DeploymentView {
    let account = deployment.scope.account(&env.installation.account);
    DeploymentView {
        name: deployment.key.sort.clone(),
        account: account.id,
        region: account.region,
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
