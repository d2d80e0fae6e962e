//! A create that got no answer may land for another 35 s, and nothing else may write to that name meanwhile. But once a
//! read shows the step's own token, the call has landed, and the run need not wait.

use crate::{
    kinds,
    model::{CoreResult, Deployment, Entry, Op, Step, Time},
    store::Lease,
    toolkit::Attempt,
};

/// The shortest time between two looks. It is just under the second of a Wait state.
const SHORTEST_INTERVAL_MILLIS: u64 = 900;

/// Whether the step's next turn is a look, which needs no lease. Only a look is due before the call's time to land is up.
pub fn is_awaited(entry: &Entry, op: &Op, now: Time) -> bool {
    op.info().may_create_late && entry.in_doubt_until.is_some_and(|until| now < until && entry.retry_at < Some(until))
}

/// Ends the step if what it creates has appeared. Otherwise it sets the time of the next look. `can_read` is false
/// when the function could not enter the run's account.
pub async fn look(attempt: &mut Attempt<'_>, step: &Step, op: &Op, can_read: bool) -> CoreResult<()> {
    let (env, Some(until)) = (attempt.env, attempt.entry.in_doubt_until) else { return Ok(()) };
    let is_provable = can_read && has_new_token(attempt, step).await?;
    // A read that fails is no reason to fail the step, which can still wait and send its call again.
    let has_landed = is_provable && kinds::find_created(attempt, op).await.unwrap_or(false);
    let (now, entry) = (env.now(), &mut attempt.entry);
    entry.attempts += 1;
    if has_landed {
        (entry.wrote, entry.in_doubt_until, entry.ended_at) = (true, None, Some(now));
    } else {
        let waited = now.since(entry.wait.as_ref().map_or(now, |wait| wait.last_seen_at)).as_millis() as u64;
        let next_look = Time(now.0 + SHORTEST_INTERVAL_MILLIS.max(waited / 3));
        entry.retry_at = Some(if is_provable { next_look.min(until) } else { until });
    }
    if let Some(target) = op.info().lease.filter(|_| has_landed) {
        Lease::release_kept(env, &target, &attempt.run.deployment, until).await?;
    }
    entry.save(env).await?;
    Ok(())
}

/// An entity that is made again keeps its token, so a stale read of the earlier one would look like the new one.
async fn has_new_token(attempt: &Attempt<'_>, step: &Step) -> CoreResult<bool> {
    let inventory = Deployment::load(attempt.env, &attempt.run.deployment).await?.read_inventory(attempt.env).await?;
    Ok(!inventory.holdings.iter().any(|holding| step.holdings.contains(&holding.token)))
}
