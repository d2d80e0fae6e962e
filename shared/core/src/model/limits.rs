//! The bounds on waits, loops and sizes that the core shares.

use settle_spec::Seconds;

/// The timeout of every function in the template.
pub const FUNCTION_TIMEOUT: Seconds = 30;
/// How long an invocation goes on starting new calls.
pub const INVOCATION_BUDGET: Seconds = 12;
/// How long an unanswered call may take to land.
pub const LANDING_TIME: Seconds = 35;
/// A lease outlasts the last call that its holder can send, because IAM would accept a write made under an expired one.
pub const LEASE: Seconds = FUNCTION_TIMEOUT + LANDING_TIME;
/// How far behind IAM's reads are taken to be at most, where only time can tell a stale read from a true one.
pub const READ_LAG: Seconds = 65;

/// For this long after our own write, we trust the inventory over a read, and "not found" means "not yet".
pub const RECENT: Seconds = 300;
/// How many times to make a read that contradicts a recent write. Another replica may have caught up.
pub const REREADS: usize = 5;
/// How long to retry an error that looks permanent. The read that made it look so may have been stale.
pub const SHORT_GRACE: Seconds = 15;
/// How long to retry an error whose cause cannot be found.
pub const LONG_GRACE: Seconds = 45;
/// How long to retry a denial that names a new entity. AWS may not see its path or its boundary yet.
pub const DENIAL_GRACE: Seconds = 5;
/// How long to retry with rejected credentials. Lambda renews a function's credentials by itself.
pub const CREDENTIALS_GRACE: Seconds = 2;
/// A step fails after this many server faults or crashes in a row.
pub const MAX_STUMBLES: u32 = 6;

/// The longest Wait before the commit, so that a cancel or the deadline is noticed.
pub const LONGEST_FORWARD_WAIT: Seconds = 3;
/// The time allowed for a rollback or a retirement, besides its drains and a second for each step.
pub const CLEANUP_BUDGET: Seconds = 600;
/// How long an instance may take to shut down before that budget starts to run out.
pub const SHUTDOWN_TIME: Seconds = 1800;
/// How long a rollout may take before that budget starts to run out.
pub const ROLLOUT_TIME: Seconds = 1800;
/// How long a task takes to stop at most. Fargate gives its containers two minutes.
pub const TASK_STOP_TIME: Seconds = 150;
/// One step moves all of a group's instances, and its journal entry lists them.
pub const MAX_GROUP_MEMBERS: usize = 1000;

pub const WAVE_SIZE: usize = 20;
/// RunInstances has a small token bucket.
pub const LAUNCHES_PER_WAVE: usize = 5;
pub const STEPS_PER_INVOCATION: usize = 25;
/// How many calls one invocation makes side by side. After a cold start each needs a TLS handshake of its own.
pub const SEQUENCES_PER_INVOCATION: usize = 10;
/// The default of the template's `MaxMemberRuns`.
pub const MAX_MEMBER_RUNS: usize = 1000;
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
/// After losing this many compare-and-swaps, a caller is told to try again later.
pub const MAX_SWAPS: usize = 20;

/// Changes to one deployment within this time share one drift check.
pub const DRIFT_MERGE: Seconds = 30;
/// Repairs stop after this many within [`REPAIR_WINDOW`], since somebody must be undoing them.
pub const MAX_REPAIRS: usize = 3;
pub const REPAIR_WINDOW: Seconds = 86_400;
