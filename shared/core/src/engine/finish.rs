//! The end of every run: one transaction gives it its status, stores the inventory and passes the lock on.

use std::collections::BTreeSet;

use settle_spec::Spec;

use super::{announce::announce, conclusion::conclude, generations, phases::owned_run, retention};
use crate::{
    env::Env,
    kinds,
    model::{
        Action, Blob, CoreResult, Deployment, Entry, Error, Execution, Finished, Holding, Inventory, Journal,
        MAX_NOTES, MAX_SWAPS, Ownership, Phase, Plan, Run, Signal, Status, TOMBSTONE_RECHECKS, TaskError, Time, Uses,
        Watch,
    },
    ports::Metric,
    store::{Batch, Duty, IndexedUse, Reminder, RemovalMark, SoleClaim, Stored, Ticket},
};

/// Keeps a tombstone's item, and the run that sweeps it, within the table's item size.
const HOLDINGS_PER_TOMBSTONE: usize = 10;

pub async fn finish(env: &Env, execution: Execution) -> Result<Finished, TaskError> {
    // Every try uses the same time, and so writes the same inventory.
    let now = env.now();
    for _ in 0..MAX_SWAPS {
        let mut run =
            owned_run(env, &execution).await?.ok_or_else(|| Signal::Fenced.because("the run has moved on"))?;
        if run.is_going_forward() {
            return Err(Signal::Fenced.because("the run is not over"));
        }
        if run.progress.phase == Phase::Over || close(&env.keyed_to(&run.scope), &mut run, now).await? {
            Ticket::start_due_or_leave_to_reaper(env, run.scope.member.as_deref(), None).await;
            announce(env, &run).await?;
            return Ok(Finished { succeeded: run.status() == Status::Succeeded, status: run.status() });
        }
    }
    Err(Error::Contended.into())
}

/// `false` when a request for the deployment got in between.
async fn close(env: &Env, run: &mut Stored<Run>, now: Time) -> CoreResult<bool> {
    let mut deployment = Deployment::load(env, &run.deployment).await?;
    if deployment.holder.as_ref() != Some(&run.id) {
        return Ok(false);
    }
    let old = deployment.read_inventory(env).await?;
    let plan = run.read_plan(env).await?;
    let spec = run.read_spec(env).await?;
    let journal = Journal::load(env, &run.id).await?;
    let mut conclusion = conclude(run, &old.holdings, &plan, &journal, now);
    let has_written = journal.entries().any(|(_, entry)| entry.may_have_written());
    let uses_left =
        |uses: &Uses| uses.after_run(&plan.further_uses, &conclusion.holdings, has_written.then_some(now), now);
    if !Watch::reindex(env, run, &old.holdings, &conclusion.holdings).await?
        || !IndexedUse::update(env, &deployment.key.sort, run, uses_left).await?
    {
        return Ok(false);
    }
    let mut new = Inventory { holdings: std::mem::take(&mut conclusion.holdings), ..Inventory::clone(&old) };
    if run.progress.committed_at.is_some() {
        commit_spec(run, &plan, &spec, &mut deployment, &mut new);
        generations::record_commit(run, &old, &mut new);
        if old.holdings.iter().any(|holding| holding.entity().is_some() && !plan.holds(&holding.token)) {
            deployment.forgot_at = Some(now);
        }
        for retired in old.holdings.iter().filter(|holding| holding.entity().is_some() && !holding.is_live()) {
            if new.holdings.iter().any(|holding| holding.token == retired.token && holding.is_live()) {
                RemovalMark::withdraw_from_ended_run(env, retired).await?;
            }
        }
    }
    retention::set_times(run, &mut new, now);
    release_claims(env, run, &spec, &old.holdings, &plan, &new.holdings).await?;
    schedule_tombstone_checks(env, run, &conclusion.tombstones).await?;

    let mut unused = Vec::new();
    if new != *old {
        let is_empty = new == Inventory::default();
        let blob = if is_empty { None } else { Blob::write_next(env, run, &new).await? };
        if blob.is_none() && !is_empty {
            return Ok(false);
        }
        unused.extend(std::mem::replace(&mut deployment.inventory, blob));
    }
    let is_in_use = |blob: &Blob<_>| deployment.inventory.as_ref().is_some_and(|used| used.name == blob.name);
    unused.extend(run.progress.next_inventory.take().filter(|blob| !is_in_use(blob)));
    if !plan.steps.is_empty() {
        deployment.seed.clone_from(&run.id);
    }
    if conclusion.status != Status::Succeeded && has_written {
        deployment.unsettled_since = Some(now);
    }
    if conclusion.has_undone_adoption {
        deployment.adoption_undone_at = Some(now);
    }
    run.end(conclusion.status, now);
    run.progress.fault = conclusion.fault;
    run.progress.warnings.extend(conclusion.warnings);
    run.progress.warnings.truncate(MAX_NOTES);
    run.progress.outputs = new.outputs();

    let mut batch = Batch::new(env);
    batch.put(run);
    batch.delete(Ticket::key(run));
    Reminder::to_announce(run).set(&mut batch);
    if let Some(due) = new.next_retirement() {
        Reminder::new(run, due, Duty::Retire).set(&mut batch);
    }
    for blob in unused {
        blob.delete(&mut batch);
    }
    pass_lock_on(env, &run.deployment, &mut deployment, &mut batch).await?;
    let closed = batch.commit().await?;
    if closed {
        record_metrics(env, run, &journal);
    }
    Ok(closed)
}

fn commit_spec(run: &mut Run, plan: &Plan, spec: &Spec, deployment: &mut Deployment, inventory: &mut Inventory) {
    match run.action {
        Action::Apply => {
            let (previous, execution) = (inventory.spec.replace(spec.clone()), run.execution());
            if let (Some(owner), Some(call)) = (&mut deployment.stack, &mut run.stack) {
                owner.record_commit(call, &execution, plan.keeps_replaced, previous, inventory);
            }
        }
        Action::Release if inventory.spec.is_some() && !run.resources.is_empty() => {
            // Otherwise a drift check would report them, and a repair would take them up again.
            for address in &run.resources {
                let is_live = inventory.holdings.iter().any(|holding| holding.address == *address && holding.is_live());
                if let Some(spec) = inventory.spec.as_mut().filter(|_| !is_live) {
                    spec.remove(address);
                }
            }
        }
        Action::Destroy | Action::Release => {
            inventory.spec = None;
            inventory.previous_spec = None;
            if inventory.holdings.is_empty() && deployment.queued.is_none() {
                deployment.gone = true;
                deployment.stack = None;
            }
        }
        Action::Retire => {
            inventory.previous_spec = None;
            // The end of a generation is accepted for a deployment that does not exist, and must not bring one about.
            let is_empty = inventory.spec.is_none() && inventory.holdings.is_empty() && deployment.queued.is_none();
            deployment.gone |= is_empty && run.retires_through.is_some();
        }
        Action::Sweep => {}
    }
}

async fn pass_lock_on(
    env: &Env,
    name: &str,
    deployment: &mut Stored<Deployment>,
    batch: &mut Batch<'_>,
) -> CoreResult<()> {
    deployment.holder = deployment.queued.take();
    if let Some(id) = &deployment.holder {
        let mut next = Run::load(env, name, id).await?;
        next.progress.ticket = Some(Ticket::sort_key(id, env.now()));
        Ticket::issue(batch, &next);
        batch.put(&next);
    }
    batch.put(deployment);
    Ok(())
}

/// Releases the claims on whatever is no longer held.
async fn release_claims(
    env: &Env,
    run: &Run,
    spec: &Spec,
    old: &[Holding],
    plan: &Plan,
    new: &[Holding],
) -> CoreResult<()> {
    let claimed_for = |holdings: &[Holding]| -> BTreeSet<_> {
        let is_claimed = |holding: &&Holding| holding.ownership() == Ownership::Exclusive || holding.is_adopted();
        holdings.iter().filter(is_claimed).map(Holding::target).collect()
    };
    let was_claimed = &claimed_for(old) | &kinds::sole_claims(spec);
    for target in was_claimed.difference(&claimed_for(new)) {
        SoleClaim::release(env, target, &run.deployment).await?;
    }
    // What the plan still held was removed by steps, and those have given up their own claims.
    let is_forgotten = |holding: &&Holding| {
        // An entity that is adopted again has a new holding, which shares the claims of the old one.
        let is_same_entity =
            |other: &Holding| holding.entity().and(other.entity()).is_some() && other.target() == holding.target();
        !plan.holds(&holding.token) && !new.iter().any(|other| other.token == holding.token || is_same_entity(other))
    };
    for holding in old.iter().filter(is_forgotten) {
        kinds::abandon_claims(env, &run.deployment, holding).await?;
    }
    Ok(())
}

async fn schedule_tombstone_checks(env: &Env, run: &Run, tombstones: &[Holding]) -> CoreResult<()> {
    for (part, holdings) in tombstones.chunks(HOLDINGS_PER_TOMBSTONE).enumerate() {
        // The due time is part of a reminder's key, so each part is due a second later.
        let due = env.now().plus(TOMBSTONE_RECHECKS[0] + part as u32);
        let mut batch = Batch::new(env);
        Reminder::new(run, due, Duty::Tombstone { holdings: holdings.into(), rechecks: 0 }).set(&mut batch);
        batch.commit().await?;
    }
    Ok(())
}

fn record_metrics(env: &Env, run: &Run, journal: &Journal) {
    let longest =
        |millis: fn(&Entry) -> u64| journal.entries().map(|(_, entry)| millis(entry)).max().unwrap_or(0) as f64;
    let duration = env.now().since(run.progress.started_at.unwrap_or(run.requested_at));
    env.host.metric(Metric::RunSeconds, duration.as_secs_f64());
    env.host.metric(Metric::PropagationWaitSeconds, longest(|entry| entry.propagation_millis) / 1000.0);
    env.host.metric(Metric::LeaseWaitSeconds, longest(|entry| entry.lease_millis) / 1000.0);
}
