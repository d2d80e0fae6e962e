//! How often to ask about a run.

use std::time::Duration;

use settle_core::api::{BAKE, RunView, StepStatus};

/// A run without changes is over within its first second, so that second is polled faster.
const FIRST_SECOND: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(75);
const USUAL_PAUSE: Duration = Duration::from_millis(200);
/// A step that has not begun takes another wave, and then the run must commit and finish.
const PAUSE_FAR_FROM_THE_END: Duration = Duration::from_millis(750);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// The installation itself looks at a long bake only every 45 s.
const LONGEST_PAUSE_IN_A_BAKE: Duration = Duration::from_secs(10);
/// The pause grows to a fiftieth of the time without progress, so the end of a long wait is seen at most that late.
const QUIET_DIVISOR: u32 = 50;
/// Each poll reads all of a run's steps, so a large run is polled less often until only its last steps are open.
const STEPS_PER_EXTRA_PAUSE: usize = 100;
const LAST_STEPS: usize = 5;

/// `age` is how long the run has been followed, and `quiet` how long ago it last made progress.
pub fn pause_before_poll(run: &RunView, age: Duration, quiet: Duration) -> Duration {
    let is_open = |status| !matches!(status, StepStatus::Done | StepStatus::Skipped | StepStatus::Undone);
    let open = run.steps.iter().filter(|step| is_open(step.status)).count();
    let shortest = match open {
        0 if age < FIRST_SECOND => FIRST_PAUSE,
        0..=LAST_STEPS => USUAL_PAUSE,
        _ => USUAL_PAUSE * (1 + run.steps.len() / STEPS_PER_EXTRA_PAUSE) as u32,
    };
    let has_steps_ahead = run.steps.iter().any(|step| step.status == StepStatus::Pending);
    let shortest = if has_steps_ahead { shortest.max(PAUSE_FAR_FROM_THE_END) } else { shortest };
    let is_baking = run.steps.iter().any(|step| step.resource == BAKE && step.status == StepStatus::Waiting);
    shortest.max(quiet / QUIET_DIVISOR).min(if is_baking { LONGEST_PAUSE_IN_A_BAKE } else { LONGEST_PAUSE })
}

/// Another attempt by a step that is still waiting does not count.
pub fn has_progressed(before: &RunView, after: &RunView) -> bool {
    let statuses = |run: &RunView| run.steps.iter().map(|step| step.status).collect::<Vec<_>>();
    before.phase != after.phase || statuses(before) != statuses(after)
}
