//! Stops a run that has not committed.

use super::{
    lookup::find_run,
    queue::{end_unstarted, start_at_once},
};
use crate::{
    engine,
    env::Env,
    model::{Deployment, Error, Fault, Kind, MAX_SWAPS, Phase, Rejection, Run, RunView, Status},
    store::Batch,
};

/// Ends the run's forward work within seconds, and rolls it back.
pub async fn cancel(env: &Env, deployment: &str, run: &str) -> Result<RunView, Rejection> {
    let run = stop_run(env, deployment, run, Kind::Cancelled.fault("the run was cancelled")).await?;
    Ok(engine::view(env, &run).await?)
}

/// Sets the run's fault. Its execution sees that, and rolls back.
pub(crate) async fn stop_run(env: &Env, name: &str, id: &str, fault: Fault) -> Result<Run, Rejection> {
    for _ in 0..MAX_SWAPS {
        let mut run = find_run(env, name, id).await?;
        match (run.progress.phase, run.status()) {
            (Phase::RollBack, _) | (_, Status::Cancelled) => return Ok(run.value),
            (Phase::Over, _) => return Err(Kind::Conflict.fault(format!("run {id} is over")).into()),
            (Phase::Retire, _) => {
                let fault = Kind::Conflict.fault(format!("run {id} has committed, and can only finish"));
                return Err(fault.hint("To go back, apply the earlier spec.").into());
            }
            _ => run.progress.fault.get_or_insert_with(|| fault.clone()),
        };
        // A baking execution may sleep for most of a minute, so a new one takes over.
        let is_baking = run.is_baking();
        if is_baking {
            let (plan, fault) =
                (run.read_plan(env).await?, run.progress.fault.clone().unwrap_or_else(|| fault.clone()));
            engine::begin_rollback(&mut run, &plan, fault, env.now());
            run.progress.epoch += 1;
        }
        let mut batch = Batch::new(env);
        if run.progress.ticket.is_some() {
            batch.put(&run);
        } else {
            // It is queued behind another run, so it can end here.
            let mut deployment = Deployment::load(env, name).await?;
            deployment.queued.take_if(|queued| queued == id);
            deployment.latest_run = deployment.queued.clone().or(deployment.holder.clone()).or(Some(id.into()));
            end_unstarted(&mut batch, &mut run, Status::Cancelled, env.now());
            batch.put(&deployment);
        }
        if batch.commit().await? {
            if run.progress.started_at.is_none() || is_baking {
                start_at_once(env, &run).await;
            }
            return Ok(run.value);
        }
    }
    Err(Error::Contended.into())
}
