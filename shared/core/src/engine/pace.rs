//! Slows an operation down once AWS has throttled it. IAM publishes no rate limits, so the journal is the only guide.

use std::collections::BTreeMap;

use settle_spec::Seconds;

use super::schedule::{Schedule, State};
use crate::model::{Entry, Operation, StepId, Time, Wait, WaitReason};

/// An operation runs at full speed again when it has not been throttled for this long.
const PACED_FOR: Seconds = 30;
/// From the end of one batch to the start of the next. A Wait state cannot be shorter.
const BETWEEN_BATCHES: Seconds = 1;
/// A batch grows by one step in this time, to find out whether AWS allows more.
const GROWTH_INTERVAL: Seconds = 4;
/// Throttling that others cause must not slow a large run until it misses its deadline.
const SMALLEST_BATCH: usize = 3;

/// Lets each throttled operation send one batch at a time, of as many steps as AWS last accepted, and postpones the rest.
pub fn pace(schedule: &mut Schedule<'_>, now: Time) {
    let mut entries: BTreeMap<Operation, Vec<&Entry>> = BTreeMap::new();
    for (op, entry) in schedule.nodes.values().filter_map(|node| node.op.zip(node.entry)) {
        entries.entry(op.info().operation).or_default().push(entry);
    }
    for (operation, entries) in entries {
        let Some(batch) = batch_size(&entries, now) else { continue };
        for id in ready_in_turns(schedule, operation, now).into_iter().skip(batch) {
            schedule.nodes.entry(id).and_modify(|node| node.state = State::Ready(now.plus(BETWEEN_BATCHES)));
        }
    }
}

/// How many steps of one operation may be sent now. `None` if there is no limit.
fn batch_size(entries: &[&Entry], now: Time) -> Option<usize> {
    let throttled_at = entries.iter().filter_map(|entry| throttled_at(entry)).max()?;
    if now >= throttled_at.plus(PACED_FOR) {
        return None;
    }
    let accepted: Vec<_> = entries.iter().filter_map(|entry| accepted_at(entry)).collect();
    if now < accepted.iter().copied().fold(throttled_at, Time::max).plus(BETWEEN_BATCHES) {
        return Some(0);
    }
    let is_in_throttled_batch =
        |at: &&Time| throttled_at < at.plus(BETWEEN_BATCHES) && **at < throttled_at.plus(BETWEEN_BATCHES);
    let growth = now.since(throttled_at).as_secs() / u64::from(GROWTH_INTERVAL);
    Some(accepted.iter().filter(is_in_throttled_batch).count().max(SMALLEST_BATCH) + growth as usize)
}

fn throttled_at(entry: &Entry) -> Option<Time> {
    entry.wait.as_ref().filter(|wait| is_throttling(wait)).map(|wait| wait.last_seen_at)
}

fn is_throttling(wait: &Wait) -> bool {
    matches!(wait.reason, Some(WaitReason::Throttled { .. }))
}

/// The end of the step's last attempt, unless that was throttled.
fn accepted_at(entry: &Entry) -> Option<Time> {
    let other_wait = entry.wait.as_ref().filter(|wait| !is_throttling(wait));
    entry.ended_at.or(other_wait.map(|wait| wait.last_seen_at))
}

/// The operation's ready steps: one for each lease, then a second for each, and so on. A batch then runs side by side.
fn ready_in_turns(schedule: &Schedule<'_>, operation: Operation, now: Time) -> Vec<StepId> {
    let mut taken = BTreeMap::new();
    let mut turns = Vec::new();
    for (id, info, _) in schedule.ready(now).into_iter().filter(|(_, info, _)| info.operation == operation) {
        let turn = info.lease.map_or(1, |lease| *taken.entry(lease).and_modify(|count| *count += 1).or_insert(1));
        turns.push((turn, id));
    }
    turns.sort_by_key(|(turn, _)| *turn);
    turns.into_iter().map(|(_, id)| id).collect()
}
