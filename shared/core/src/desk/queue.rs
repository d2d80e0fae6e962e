//! A deployment's lock, and the one place behind it.

use super::receipt::Receipt;
use crate::{
    env::Env,
    model::{CoreResult, Deployment, Run, Status, Time},
    store::{self, Batch, Reminder, Stored, Ticket},
};

/// Takes the deployment's lock, or the one place behind it. `false` when another writer came first.
pub(super) async fn enqueue(
    env: &Env,
    run: &mut Stored<Run>,
    mut deployment: Stored<Deployment>,
    receipt: Option<Stored<Receipt>>,
) -> CoreResult<bool> {
    let is_free = deployment.holder.is_none();
    run.progress.ticket = is_free.then(|| Ticket::sort_key(&run.id, env.now()));
    let mut batch = Batch::new(env);
    batch.put(run);
    deployment.latest_run = Some(run.id.clone());
    let mut superseded = None;
    if is_free {
        deployment.holder = Some(run.id.clone());
        Ticket::issue(&mut batch, run);
    } else if let Some(older) = deployment.queued.replace(run.id.clone()) {
        let mut older = Run::load(env, &run.deployment, &older).await?;
        end_unstarted(&mut batch, &mut older, Status::Superseded, env.now());
        superseded = Some(older);
    }
    batch.put(&deployment);
    if let Some(receipt) = &receipt {
        batch.put(receipt);
    }
    if let Some(call) = &run.stack {
        Reminder::to_answer_stack(run, call).set(&mut batch);
    }
    if !batch.commit().await? {
        return Ok(false);
    }
    if let Some(older) = superseded {
        start_at_once(env, &older).await;
    } else if is_free {
        Ticket::start_due_or_leave_to_reaper(env, run.scope.member.as_deref(), Some(&run.id)).await;
    }
    Ok(true)
}

pub(super) fn end_unstarted(batch: &mut Batch<'_>, run: &mut Stored<Run>, status: Status, now: Time) {
    run.end(status, now);
    batch.put(run);
    Reminder::to_announce(run).set(batch);
}

/// Starts the execution of a run that need not wait its turn, since it only has to end.
pub(super) async fn start_at_once(env: &Env, run: &Run) {
    if let Err(error) = store::start_execution(env, &run.execution()).await {
        tracing::warn!(run = run.id, %error, "the run's end is left to the reaper");
    }
}
