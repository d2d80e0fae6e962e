//! Adds the deployments that the first release stored to the index of uses.
//!
//! The first check before a removal goes through all deployments, once. From then on their own runs keep the index.

use serde::{Deserialize, Serialize};

use super::list;
use crate::{
    env::Env,
    model::{CoreResult, Deployment, Error, Format, MAX_SWAPS, Run, SECOND_FORMAT, Scope, Uses, WaitReason},
    ports::Query,
    scopes,
    store::{self, DEPLOYMENTS, IndexedUse, Record, Stored},
    toolkit::{Attempt, Pause, StepResult},
};

const PAGE: usize = 100;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    /// The last deployment that was indexed.
    after: Option<String>,
    is_complete: bool,
}

impl Record for Progress {
    fn format(&self) -> Format {
        SECOND_FORMAT
    }
}

/// Halts the step if there are more deployments than one invocation has time for.
pub async fn index_older_deployments(attempt: &Attempt<'_>) -> StepResult {
    // The first release knew no members, and no other region.
    if attempt.env.scope.member.is_some() {
        return Ok(());
    }
    let env = &scopes::enter(attempt.env, &Scope::default(), &attempt.run.id).await?;
    let mut progress = store::get_or_default::<Progress>(env, store::key("installation", "uses")).await?;
    while !progress.is_complete {
        if attempt.is_out_of_time() {
            return Pause::new(WaitReason::IndexingUses).halt();
        }
        let after = progress.after.as_deref();
        let query = Query { partition: DEPLOYMENTS, prefix: "", after, descending: false, limit: PAGE };
        let page = store::readable::<Deployment>(env, &query).await?;
        progress.is_complete = page.len() < PAGE;
        for (index, deployment) in page.into_iter().enumerate() {
            if index > 0 && attempt.is_out_of_time() {
                progress.is_complete = false;
                break;
            }
            progress.after = Some(deployment.key.sort.clone());
            store::unless_unreadable(env, index_deployment(env, deployment).await)?;
        }
        // Another check may be doing the same work. Then its record of the progress will do as well.
        progress.save(env).await?;
    }
    Ok(())
}

async fn index_deployment(env: &Env, mut deployment: Stored<Deployment>) -> CoreResult<()> {
    let name = deployment.key.sort.clone();
    for _ in 0..MAX_SWAPS {
        if !deployment.scope.is_home() {
            return Ok(());
        }
        let uses = uses_of(env, &name, &deployment).await?;
        if IndexedUse::add(env, &name, &mut deployment, &uses).await? {
            return Ok(());
        }
        deployment = Deployment::load(env, &name).await?;
    }
    Err(Error::Contended)
}

async fn uses_of(env: &Env, name: &str, deployment: &Deployment) -> CoreResult<Uses> {
    let inventory = deployment.read_inventory(env).await?;
    let mut uses = Uses::of_holdings(&inventory.holdings);
    for holding in &inventory.holdings {
        for consumer in list::consumers() {
            consumer.find_uses(env, holding, &mut uses).await?;
        }
    }
    let mut uses = uses.without_owned(&inventory.holdings);
    if let Some(run) = &deployment.holder {
        uses.add(&Run::load(env, name, run).await?.read_plan(env).await?.uses());
    }
    Ok(uses)
}
