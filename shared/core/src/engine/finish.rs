//! The end of every run: one transaction gives it its status, stores the inventory and passes the lock on.

use std::collections::BTreeSet;

use settle_spec::{Principal, Spec};

use super::{announce, ledger, ledger::Ledger, owned_run};
use crate::{
    Env, Time,
    api::{Action, Phase, Status},
    inventory::{Holding, Inventory, Thing},
    limits::{MAX_NOTES, MAX_SWAPS, TOMBSTONE_RECHECKS},
    plan::Plan,
    planner,
    ports::{AwsResult, Metric},
    protocol::{Execution, Finished, Signal, TaskError},
    store::{
        self, AttachmentClaim, Batch, Blob, Deployment, Duty, Journal, LINE, Reminder, Run, SoleClaim, Stored, Ticket,
        Watch, owner_claimant,
    },
};

/// Keeps a tombstone's item, and the run that sweeps it, within the table's item size.
const HOLDINGS_PER_TOMBSTONE: usize = 10;

pub async fn finish(env: &Env, execution: Execution) -> Result<Finished, TaskError> {
    // The same for each try, or each would store an inventory of its own.
    let now = env.now();
    for _ in 0..MAX_SWAPS {
        let mut run =
            owned_run(env, &execution).await?.ok_or_else(|| Signal::Fenced.because("the run has moved on"))?;
        if run.is_going_forward() {
            return Err(Signal::Fenced.because("the run is not over"));
        }
        if run.progress.phase == Phase::Over || close(env, &mut run, now).await? {
            Ticket::start_due(env, None).await;
            announce(env, &run).await?;
            return Ok(Finished { succeeded: run.status() == Status::Succeeded, status: run.status() });
        }
    }
    Err(store::contended().into())
}

/// `false` when a request for the deployment got in between.
async fn close(env: &Env, run: &mut Stored<Run>, now: Time) -> AwsResult<bool> {
    let mut deployment = Deployment::load(env, &run.deployment).await?;
    if deployment.holder.as_ref() != Some(&run.id) {
        return Ok(false);
    }
    let (old, plan, spec) =
        (deployment.read_inventory(env).await?, run.read_plan(env).await?, run.read_spec(env).await?);
    let journal = Journal::load(env, &run.id).await?;
    let mut ledger = ledger::close(run, &old.holdings, &plan, &journal, now);
    let committed = run.progress.committed_at.is_some();
    if !Watch::reindex(env, run, &old.holdings, &ledger.holdings).await? {
        return Ok(false);
    }
    let mut new = Inventory { holdings: std::mem::take(&mut ledger.holdings), ..Inventory::clone(&old) };
    if committed {
        commit_spec(run, &plan, &spec, &mut deployment, &mut new);
        let is_forgotten =
            |old: &Holding| old.entity().is_some() && plan.holdings.iter().all(|it| it.token != old.token);
        if old.holdings.iter().any(is_forgotten) {
            deployment.forgot_at = Some(now);
        }
    }
    release_claims(env, run, &spec, &old.holdings, &plan, &new.holdings).await?;
    bury(env, run, &ledger).await?;

    let mut replaced = None;
    if new != *old {
        let is_empty = new == Inventory::default();
        let blob = if is_empty { None } else { Some(Blob::write(env, &run.deployment, &run.id, &new, None).await?) };
        replaced = std::mem::replace(&mut deployment.inventory, blob);
    }
    if !plan.steps.is_empty() {
        deployment.seed.clone_from(&run.id);
    }
    if ledger.status != Status::Succeeded && journal.entries().any(|(_, entry)| entry.may_have_written()) {
        deployment.unsettled_since = Some(now);
    }
    run.end(ledger.status, now);
    run.progress.fault = ledger.fault;
    run.progress.warnings.extend(ledger.warnings);
    run.progress.warnings.truncate(MAX_NOTES);
    run.progress.outputs = new.outputs();

    let mut batch = Batch::new(env);
    batch.put(run);
    batch.delete(store::key(LINE, run.progress.ticket.clone().unwrap_or_default()));
    Reminder::to_announce(run).set(&mut batch);
    replaced.iter().for_each(|blob| blob.delete(&mut batch));
    pass_lock_on(env, &run.deployment, &mut deployment, &mut batch).await?;
    let closed = batch.commit().await?;
    if closed {
        measure(env, run, &journal);
    }
    Ok(closed)
}

fn commit_spec(run: &mut Run, plan: &Plan, spec: &Spec, deployment: &mut Deployment, inventory: &mut Inventory) {
    match run.action {
        Action::Apply => {
            let previous = inventory.spec.replace(spec.clone());
            if let Some(owner) = &mut deployment.stack {
                owner.follow(run, plan.keeps_replaced, previous, inventory);
            }
        }
        Action::Destroy | Action::Release => {
            (inventory.spec, inventory.previous_spec) = (None, None);
            if inventory.holdings.is_empty() && deployment.queued.is_none() {
                (deployment.gone, deployment.stack) = (true, None);
            }
        }
        Action::Retire => inventory.previous_spec = None,
        Action::Sweep => {}
    }
}

async fn pass_lock_on(
    env: &Env,
    name: &str,
    deployment: &mut Stored<Deployment>,
    batch: &mut Batch<'_>,
) -> AwsResult<()> {
    deployment.holder = deployment.queued.take();
    if let Some(id) = &deployment.holder {
        let mut next = Run::load(env, name, id).await?;
        next.progress.ticket = Some(Ticket::place(id, env.now()));
        Ticket::issue(batch, &next);
        batch.put(&next);
    }
    batch.put(deployment);
    Ok(())
}

/// Lets go of the claims of whatever is no longer held. Those that a step gave up are gone already.
async fn release_claims(
    env: &Env,
    run: &Run,
    spec: &Spec,
    old: &[Holding],
    plan: &Plan,
    new: &[Holding],
) -> AwsResult<()> {
    let sole = |holdings: &[Holding]| -> BTreeSet<_> {
        let is_claimed = |h: &&Holding| h.function().is_some() || h.association().is_some() || h.is_adopted();
        holdings.iter().filter(is_claimed).map(Holding::target).collect()
    };
    let (name, still_claimed) = (&run.deployment, sole(new));
    let was_claimed: BTreeSet<_> = sole(old).into_iter().chain(planner::sole_claims(spec)).collect();
    for target in was_claimed.difference(&still_claimed) {
        SoleClaim::release(env, target, name).await?;
    }
    let is_in = |holdings: &[Holding], holding: &Holding| holdings.iter().any(|other| other.token == holding.token);
    for forgotten in old.iter().filter(|holding| !is_in(new, holding) && !is_in(&plan.holdings, holding)) {
        match &forgotten.thing {
            Thing::Role(role) => {
                for policy in &role.policies {
                    AttachmentClaim::abandon(env, &Principal::role(role.entity.name()), policy, &owner_claimant(name))
                        .await?;
                }
            }
            Thing::Attachment(held) => AttachmentClaim::abandon(env, &held.principal, &held.policy, name).await?,
            _ => {}
        }
    }
    Ok(())
}

async fn bury(env: &Env, run: &Run, ledger: &Ledger) -> AwsResult<()> {
    for (part, holdings) in ledger.tombstones.chunks(HOLDINGS_PER_TOMBSTONE).enumerate() {
        // A second apart, since the due time is part of the key.
        let due = env.now().plus(TOMBSTONE_RECHECKS[0] + part as u32);
        let mut batch = Batch::new(env);
        Reminder::new(run, due, Duty::Tombstone { holdings: holdings.into(), rechecks: 0 }).set(&mut batch);
        batch.commit().await?;
    }
    Ok(())
}

fn measure(env: &Env, run: &Run, journal: &Journal) {
    let longest =
        |millis: fn(&store::Entry) -> u64| journal.entries().map(|(_, e)| millis(e)).max().unwrap_or(0) as f64;
    let duration = env.now().since(run.progress.started_at.unwrap_or(run.requested_at));
    env.host.metric(Metric::RunSeconds, duration.as_secs_f64());
    env.host.metric(Metric::PropagationWaitSeconds, longest(|entry| entry.propagation_millis) / 1000.0);
    env.host.metric(Metric::LeaseWaitSeconds, longest(|entry| entry.lease_millis) / 1000.0);
}
