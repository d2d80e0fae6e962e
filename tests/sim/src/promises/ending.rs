//! Promise 4: it always ends, and says why.
//!
//! A slow call, a crash or a refused invocation delays a run by any amount. So the bound on stopping is checked against
//! what the product controls: how long it chooses to wait, and which steps it starts.

use settle_core::api::{Phase, RunView, Status};

use super::writes::Effect;
use crate::{RunKey, Sim, World, aws::Millis};

/// The deadline and a cancel end any wait within this time.
const STOP_WITHIN: Millis = 5_000;

/// A bake whose alarms cannot be read goes on trying for this long after its time.
const BAKE_READ_GRACE: Millis = 120_000;

/// When a run had to stop going forward, and why.
struct Stop {
    at: Millis,
    cause: &'static str,
}

impl Sim {
    /// Call it at the end of each pause that the product asked the state machine for.
    pub(crate) fn notice_wait(&self, key: &RunKey, began_at: Millis) {
        let Some(stop) = self.world().stop_of(key).filter(|stop| stop.at < self.now()) else { return };
        // A rollback and a retirement have waits of their own, which neither a deadline nor a cancel ends.
        if self.look_up(key).is_some_and(|run| matches!(run.phase, Phase::Plan | Phase::Make)) {
            self.world().count_overtime(key, began_at, &stop);
        }
    }
}

impl World {
    /// Call it when a caller is told that its cancel was accepted.
    pub(crate) fn notice_cancel(&mut self, key: RunKey) {
        self.audit.cancels.entry(key).or_insert(self.aws.now);
    }

    fn count_overtime(&mut self, key: &RunKey, began_at: Millis, stop: &Stop) {
        let run = self.audit.runs.get_mut(key).expect("the run has started");
        // A bake does not count against the deadline.
        let baking = run
            .bake
            .as_ref()
            .filter(|_| stop.cause == "deadline")
            .map_or(0, |bake| Millis::from(bake.time) * 1000 + BAKE_READ_GRACE);
        // The steps of a wave wait side by side, and that time counts once.
        let counts_from = began_at.max(stop.at).max(run.last_wait_ended_at);
        run.overtime += self.aws.now - counts_from;
        run.last_wait_ended_at = self.aws.now;
        if run.overtime > STOP_WITHIN + baking {
            let finding = format!("promise 4: the run still waits {} ms after its {}", run.overtime, stop.cause);
            self.report(key, [finding]);
        }
    }

    /// An invocation that is under way may finish its step, but no later one may go forward.
    pub(super) fn check_stopped(&self, effect: &Effect<'_>) -> Option<String> {
        let stop = self.stop_of(effect.run)?;
        let goes_forward = !effect.undo && !self.audit.runs[effect.run].is_committed;
        (goes_forward && effect.invoked_at > stop.at + STOP_WITHIN)
            .then(|| format!("promise 4: the run still writes after its {}", stop.cause))
    }

    pub(super) fn check_not_cancelled(&self, key: &RunKey) -> Option<String> {
        self.audit.cancels.contains_key(key).then(|| "promise 4: the run commits after its cancel".into())
    }

    fn stop_of(&self, key: &RunKey) -> Option<Stop> {
        // One clock sets the deadline and another reads it.
        let run = self.audit.runs.get(key)?;
        // Nor does the drain before a bake count.
        let timeouts = self.aws.functions.values().map(|function| Millis::from(function.timeout) * 1000);
        let drain = timeouts.max().filter(|_| run.bake.is_some()).unwrap_or(0);
        let deadline_at = run.deadline_at.map(|at| at + drain + 2 * self.faults.skew);
        let deadline = deadline_at.map(|at| Stop { at, cause: "deadline" });
        let cancel = self.audit.cancels.get(key).map(|&at| Stop { at, cause: "cancel" });
        deadline.into_iter().chain(cancel).min_by_key(|stop| stop.at)
    }
}

pub(super) fn check_explained(view: &RunView) -> Option<String> {
    let is_explained = match (view.status, &view.error) {
        (Status::Stuck, Some(error)) => !error.remaining.is_empty(),
        (Status::Failed | Status::Cancelled, Some(error)) => !error.message.is_empty(),
        (Status::Succeeded | Status::Superseded, _) => true,
        _ => false,
    };
    (!is_explained).then(|| format!("promise 4: the run is {:?} with the error {:?}", view.status, view.error))
}
