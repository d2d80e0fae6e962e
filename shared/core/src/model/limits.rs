//! The bounds on waits, loops and sizes that the core shares.

use settle_spec::Seconds;

/// The timeout of every function in the template.
pub const FUNCTION_TIMEOUT: Seconds = 30;
/// How long an invocation goes on starting new calls.
pub const INVOCATION_BUDGET: Seconds = 12;
/// Outlasts its holder, since IAM would not reject a stale one. Also how long an unanswered call may take to land.
pub const LEASE: Seconds = 35;
const _: () = assert!(LEASE >= FUNCTION_TIMEOUT + 5);

/// For so long after our own write, the inventory outranks a read and "cannot see it" means "not yet".
pub const RECENT: Seconds = 300;
/// How often a read that contradicts a recent write is made, in the hope of a replica that has caught up.
pub const REREADS: usize = 5;
/// For an error that looks permanent, in case the read behind that verdict was stale.
pub const SHORT_GRACE: Seconds = 15;
/// For an error whose cause cannot be found.
pub const LONG_GRACE: Seconds = 45;
/// Lambda renews a function's credentials by itself, so expired ones are worth one more look.
pub const CREDENTIALS_GRACE: Seconds = 2;
/// Server faults or crashes in a row that one step may meet.
pub const MAX_STUMBLES: u32 = 6;

/// The longest Wait before the commit, so that a cancel or the deadline is noticed.
pub const LONGEST_FORWARD_WAIT: Seconds = 3;
/// What a rollback or a retirement gets, besides its drains and a second for each step.
pub const CLEANUP_BUDGET: Seconds = 600;
pub const WAVE_SIZE: usize = 20;
/// RunInstances has a small token bucket.
pub const LAUNCHES_PER_WAVE: usize = 5;
pub const STEPS_PER_INVOCATION: usize = 25;
/// Estimated history events after which a run goes on in a new execution. Step Functions allows 25,000.
pub const HISTORY_HANDOVER: u32 = 15_000;
/// Dead executions after which the reaper ends the run itself.
pub const MAX_RESTARTS: u32 = 8;

/// After a rollback, when to look for something that an unanswered call made late.
pub const TOMBSTONE_RECHECKS: [Seconds; 3] = [60, 300, 1800];
pub const RUN_RETENTION: Seconds = 90 * 86_400;
pub const IDEMPOTENCY_RETENTION: Seconds = 7 * 86_400;
pub const MAX_IDEMPOTENCY_KEY: usize = 256;
pub const MAX_PAGE: usize = 100;
/// Well inside what EventBridge and its targets take.
pub const MAX_EVENT_BYTES: usize = 240_000;
/// Warnings, or lines of `error.remaining`, that a run keeps.
pub const MAX_NOTES: usize = 100;
/// Lost compare-and-swaps before a caller is told to come back.
pub const MAX_SWAPS: usize = 20;

/// Changes to one deployment within this time share one drift check.
pub const DRIFT_MERGE: Seconds = 30;
/// Repairs within [`REPAIR_WINDOW`] after which somebody is evidently undoing them.
pub const MAX_REPAIRS: usize = 3;
pub const REPAIR_WINDOW: Seconds = 86_400;
