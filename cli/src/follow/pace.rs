//! How often to ask about a run.

use std::time::Duration;

use settle_core::api::{RunView, StepStatus};

/// A run without changes is over within its first second.
const OPENING: Duration = Duration::from_secs(1);
const OPENING_PAUSE: Duration = Duration::from_millis(75);
const BRISK: Duration = Duration::from_millis(200);
const SLOWEST: Duration = Duration::from_secs(3);
/// A long wait is noticed to have ended at most this fraction of its length late.
const QUIET_DIVISOR: u32 = 50;
/// Each read of a run reads all of its steps.
const STEPS_PER_BRISK_PAUSE: usize = 100;
const LAST_STEPS: usize = 5;

/// `age` is how long the run has been followed, and `quiet` how long since it last moved.
pub fn pause_before_poll(run: &RunView, age: Duration, quiet: Duration) -> Duration {
    let is_open = |status| !matches!(status, StepStatus::Done | StepStatus::Skipped | StepStatus::Undone);
    let open = run.steps.iter().filter(|step| is_open(step.status)).count();
    let floor = match open {
        0 if age < OPENING => OPENING_PAUSE,
        0..=LAST_STEPS => BRISK,
        _ => BRISK * (1 + run.steps.len() / STEPS_PER_BRISK_PAUSE) as u32,
    };
    floor.max(quiet / QUIET_DIVISOR).min(SLOWEST)
}

/// Another attempt at the same wait is not a move.
pub fn has_moved(before: &RunView, after: &RunView) -> bool {
    before.phase != after.phase || !before.steps.iter().map(|it| it.status).eq(after.steps.iter().map(|it| it.status))
}
