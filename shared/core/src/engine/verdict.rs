//! Turns the end of an attempt into a journal entry and a named error for the state machine.

use super::schedule::SHORT_WAIT;
use crate::{
    Class, Fault, Time, classify,
    digest::digest,
    limits::{CREDENTIALS_GRACE, MAX_STUMBLES, SHORT_GRACE},
    op::Op,
    plan::Step,
    ports::AwsError,
    protocol::{Signal, TaskError},
    store::{Entry, Wait, WaitCause},
    toolkit::{Attempt, Halt, Patience, Pause, StepResult},
};

/// Whether the op may be sent again while an earlier call could still land: a client token makes the two one.
pub fn is_idempotent(op: Option<&Op>) -> bool {
    matches!(op, Some(Op::Launch(_)))
}

pub fn record(at: &mut Attempt<'_>, step: &Step, op: &Op, result: StepResult, linger: bool) -> Result<(), TaskError> {
    let stumbled = matches!(&result, Err(Halt::Aws(error)) if classify(error) == Class::ServerFault);
    at.entry.stumbles = if stumbled { at.entry.stumbles + 1 } else { 0 };
    let fault = match result.map_err(|halt| by_class(at, op, halt)) {
        Err(Halt::Pause(pause)) => match &pause.patience {
            Patience::ThenFail(_, fault) if pause.is_over(at) => Some(fault.clone()),
            _ if at.unanswered && !is_idempotent(Some(op)) => {
                let _ = wait(at, *pause, linger);
                at.entry.retry_at = at.entry.in_doubt_until;
                return Ok(());
            }
            _ => return wait(at, *pause, linger),
        },
        Err(Halt::Fail(fault)) => Some(fault),
        Err(Halt::Aws(error)) => Some(error.into()),
        Ok(()) | Err(Halt::Overtaken) => None,
    };
    let now = at.env.now();
    count_wait(&mut at.entry, now);
    at.entry.ended_at = Some(now);
    match fault {
        Some(fault) if op.is_optional() => at.entry.memo.warning = Some(fault.message.clone()),
        Some(fault) => {
            let fault = at.entry.fault.insert(fault.at(&step.resource));
            return Err(Signal::Failed.because(fault));
        }
        None => {}
    }
    Ok(())
}

/// What becomes of an error that the op left alone.
fn by_class(at: &Attempt<'_>, op: &Op, halt: Halt) -> Halt {
    let Halt::Aws(error) = halt else { return halt };
    let pause = |cause, what: &str| Pause::new(cause, what).on(&error);
    let fault = || Fault::from(error.clone());
    match classify(&error) {
        Class::Contention => pause(WaitCause::Contention, "another change to it is in progress"),
        Class::Throttled => pause(WaitCause::Throttling, &format!("AWS is throttling {}", error.action)),
        Class::ServerFault if at.entry.stumbles < MAX_STUMBLES => pause(WaitCause::Throttling, &unanswered(&error)),
        Class::Credentials => {
            pause(WaitCause::Transition, "AWS rejects the function's credentials").then_fail(CREDENTIALS_GRACE, fault())
        }
        Class::ServerFault | Class::Denied | Class::Invalid | Class::Quota | Class::Capacity | Class::Success => {
            return Halt::Aws(error);
        }
        Class::NotFound if op.relies_on().iter().any(|target| at.is_fresh(target)) => {
            pause(WaitCause::Propagation, "AWS cannot see what was just created yet")
        }
        _ => pause(WaitCause::Propagation, "AWS may not have caught up yet").then_fail(SHORT_GRACE, fault()),
    }
    .into()
}

fn unanswered(error: &AwsError) -> String {
    format!("{} got no clear answer, and may yet take effect", error.action)
}

/// Records the wait and when to try again.
pub fn wait(at: &mut Attempt<'_>, pause: Pause, linger: bool) -> Result<(), TaskError> {
    let now = at.env.now();
    count_wait(&mut at.entry, now);
    let before = at.entry.wait.take();
    let same = before.as_ref().filter(|wait| wait.what == pause.what);
    let is_bounded = !matches!(pause.patience, Patience::UntilDeadline);
    let wait = Wait {
        since: before.as_ref().map_or(now, |wait| wait.since),
        grace_since: same.and_then(|wait| wait.grace_since).or(is_bounded.then_some(now)),
        tries: before.as_ref().filter(|wait| wait.cause == pause.cause).map_or(1, |wait| wait.tries + 1),
        last_seen_at: now,
        what: pause.what,
        cause: pause.cause,
        error: pause.error,
    };
    at.entry.retry_at = Some(Time(now.0 + pace(&wait, &at.entry.key.partition, now)));
    let wait = at.entry.wait.insert(wait);
    match wait.cause {
        WaitCause::Contention => Err(Signal::Busy.because(&wait.what)),
        WaitCause::Throttling => Err(Signal::Throttled.because(&wait.what)),
        _ if linger => Err(Signal::NotYet.because(&wait.what)),
        _ => Ok(()),
    }
}

/// Milliseconds until the next wave takes the step up again, once the Task's own retries are spent.
fn pace(wait: &Wait, run: &str, now: Time) -> u64 {
    match wait.cause {
        WaitCause::Propagation | WaitCause::Transition => {
            if now < wait.since.plus(SHORT_WAIT) {
                900
            } else {
                2900
            }
        }
        WaitCause::Contention | WaitCause::Throttling => {
            let longest = match wait.cause {
                // A lease is held for a fraction of a second, unless its holder died.
                WaitCause::Contention if now < wait.since.plus(SHORT_GRACE) => 1000,
                WaitCause::Contention => 3000,
                _ => 30_000,
            };
            let ceiling = (500 << wait.tries.min(8)).min(longest);
            // Jitter without randomness: runs that were refused together differ in their ids.
            let jitter = u64::from_str_radix(&digest(&(run, now.0), 8), 16).unwrap_or(0);
            ceiling / 2 + jitter % (ceiling / 2)
        }
    }
}

fn count_wait(entry: &mut Entry, now: Time) {
    let Some(wait) = &entry.wait else { return };
    let millis = now.since(wait.last_seen_at).as_millis() as u64;
    match wait.cause {
        WaitCause::Propagation => entry.propagation_millis += millis,
        WaitCause::Contention => entry.lease_millis += millis,
        WaitCause::Transition | WaitCause::Throttling => {}
    }
}
