//! Decides from the end of an attempt whether the step is done, has failed, or is tried again, and when.

use settle_spec::GuardList;

use super::schedule::SHORT_WAIT;
use crate::{
    classify::{Class, classify},
    model::{
        AwsError, CREDENTIALS_GRACE, DENIAL_GRACE, Entry, Fault, Holding, Kind, MAX_STUMBLES, Op, OpInfo, RECENT,
        SHORT_GRACE, Signal, Step, Target, TaskError, Time, Wait, WaitCause, WaitReason, digest,
    },
    toolkit::{Attempt, Halt, Pause, StepResult, WaitLimit},
};

/// Updates the attempt's journal entry. An `Err` is the signal that the state machine's Retry or Catch matches.
pub fn record_result(
    attempt: &mut Attempt<'_>,
    step: &Step,
    op: &Op,
    result: StepResult,
    retry_in_wave: bool,
) -> Result<(), TaskError> {
    let info = &op.info();
    let is_server_fault = matches!(&result, Err(Halt::Aws(error)) if error.is(Class::ServerFault));
    attempt.entry.faults_in_a_row = if is_server_fault { attempt.entry.faults_in_a_row + 1 } else { 0 };
    let pause = match result {
        Ok(()) | Err(Halt::Overtaken) => return end_step(attempt, step, info, None),
        Err(Halt::Fail(fault)) => return end_step(attempt, step, info, Some(fault)),
        Err(Halt::Pause(pause)) => *pause,
        Err(Halt::Aws(error)) => match pause_for(attempt, op, &error) {
            Some(pause) => pause,
            None => return end_step(attempt, step, info, Some(error.into())),
        },
    };
    if let WaitLimit::FailAfter(_, fault) = &pause.limit
        && pause.is_over(attempt)
    {
        return end_step(attempt, step, info, Some(fault.clone()));
    }
    let signal = record_wait(attempt, pause, retry_in_wave);
    if attempt.unanswered && !info.has_client_token {
        // A second call could race with the first, so the next try waits until the first can no longer land.
        attempt.entry.retry_at = attempt.entry.in_doubt_until;
        return Ok(());
    }
    signal
}

fn end_step(attempt: &mut Attempt<'_>, step: &Step, info: &OpInfo, fault: Option<Fault>) -> Result<(), TaskError> {
    let now = attempt.env.now();
    add_up_waiting_time(&mut attempt.entry, now);
    attempt.entry.ended_at = Some(now);
    let Some(mut fault) = fault else { return Ok(()) };
    let written = attempt.plan.holdings.iter().find(|holding| step.holdings.contains(&holding.token));
    let is_denied_inside = fault.kind == Kind::Denied && !fault.message.starts_with("sts:");
    if let Some(hint) = written.filter(|_| is_denied_inside).and_then(|holding| unlisted_hint(attempt, holding)) {
        fault = fault.hint(hint);
    }
    // What an earlier rollback was to restore may be gone. No later run could do any better.
    let is_beyond_restoring =
        fault.kind == Kind::Invalid && written.is_some_and(|holding| !holding.pending_undos.is_empty());
    if info.is_optional || is_beyond_restoring {
        attempt.entry.memo.warning = Some(fault.message.clone());
        return Ok(());
    }
    let fault = attempt.entry.fault.insert(fault.at(&step.resource));
    Err(Signal::Failed.because(fault))
}

/// The right to change an adopted entity goes when it is taken off the guardrail.
fn unlisted_hint(attempt: &Attempt<'_>, holding: &Holding) -> Option<String> {
    let (guardrails, arn) = (attempt.env.guardrails(), &holding.entity()?.arn);
    let is_unlisted = holding.is_adopted() && guardrails.permit(GuardList::Adoptable, arn, &holding.address).is_err();
    // A step does not read a member's guardrails.
    is_unlisted.then(|| match attempt.run.scope.member {
        Some(_) => format!("The member stack's parameter Adoptable must still list {arn}."),
        None => format!("An administrator can add {arn} to the template parameter Adoptable again."),
    })
}

/// Whether the call names an entity so new that AWS may not see the path or the boundary that allows the call.
fn names_new_entity(attempt: &Attempt<'_>, op: &Op) -> bool {
    let (plan, info, now) = (attempt.plan, op.info(), attempt.env.now());

    let leased = info.lease.filter(|_| !info.may_create_late);
    let is_new = |target: &Target| plan.creates(target) || plan.entity(target).is_some_and(|held| held.is_recent(now));
    [leased, info.needs, plan.profile_at_launch(op)].iter().flatten().chain(&op.uses()).any(is_new)
}

/// How to wait out an error that the op did not handle itself. `None` if waiting will not help.
fn pause_for(attempt: &Attempt<'_>, op: &Op, error: &AwsError) -> Option<Pause> {
    use Class::*;
    let info = op.info();
    let pause = |reason| Pause::new(reason).on(error);
    let fault = || Fault::from(error.clone());
    let action = error.action.clone();
    Some(match classify(error) {
        Contention => pause(WaitReason::OtherChange),
        Throttled => pause(WaitReason::Throttled { action }),
        ServerFault if attempt.entry.faults_in_a_row < MAX_STUMBLES => pause(WaitReason::Unanswered { action }),
        Credentials => pause(WaitReason::CredentialsRejected).then_fail(CREDENTIALS_GRACE, fault()),
        Denied if error.is_from_sts() => pause(WaitReason::MemberRefuses).then_fail(DENIAL_GRACE, fault()),
        Denied if names_new_entity(attempt, op) => pause(WaitReason::NewEntityDenied).then_fail(DENIAL_GRACE, fault()),
        ServerFault | Denied | Invalid | Quota | Capacity | Success => return None,
        NotFound if info.lease.iter().chain(&info.needs).any(|target| attempt.is_fresh(target)) => {
            // Only the spec's deadline is worth waiting for. A cleanup must have time left for its other steps.
            let pause = pause(WaitReason::CreationUnseen);
            if attempt.run.is_going_forward() { pause } else { pause.then_fail(RECENT, fault()) }
        }
        NotFound | AlreadyExists | StillInUse | ProfileFull | ProfileUnseen | ProfileEmpty | PrincipalUnseen
        | RoleUnassumable | RoleUnderprivileged | AssociationChanged | TokenUsed => {
            pause(WaitReason::NotCaughtUp).then_fail(SHORT_GRACE, fault())
        }
    })
}

/// Records the wait, and when to try again.
pub fn record_wait(attempt: &mut Attempt<'_>, pause: Pause, retry_in_wave: bool) -> Result<(), TaskError> {
    let (now, entry) = (attempt.env.now(), &mut attempt.entry);
    add_up_waiting_time(entry, now);
    pause.start_grace(entry, now);
    let (before, (cause, what)) = (entry.wait.as_ref(), pause.reason.explain());
    let wait = Wait {
        since: before.map_or(now, |wait| wait.since),
        tries: before.filter(|wait| wait.cause == cause).map_or(1, |wait| wait.tries + 1),
        grace_since: None,
        last_seen_at: now,
        reason: Some(pause.reason),
        what,
        cause,
        error: pause.error,
    };
    entry.retry_at = Some(Time(now.0 + retry_delay_millis(&wait, &entry.key.partition, now)));
    let wait = entry.wait.insert(wait);
    match wait.cause {
        WaitCause::Contention => Err(Signal::Busy.because(&wait.what)),
        WaitCause::Throttling => Err(Signal::Throttled.because(&wait.what)),
        WaitCause::Propagation | WaitCause::Transition if retry_in_wave => Err(Signal::NotYet.because(&wait.what)),
        WaitCause::Propagation | WaitCause::Transition => Ok(()),
    }
}

/// How long until a later wave takes the step up again, once the Task's own retries are spent.
fn retry_delay_millis(wait: &Wait, run: &str, now: Time) -> u64 {
    let longest_backoff = match wait.cause {
        WaitCause::Propagation | WaitCause::Transition if now < wait.since.plus(SHORT_WAIT) => return 900,
        WaitCause::Propagation | WaitCause::Transition => return 2900,
        // A lease is held for a fraction of a second, unless its holder has died.
        WaitCause::Contention if now < wait.since.plus(SHORT_GRACE) => 1000,
        WaitCause::Contention => 3000,
        WaitCause::Throttling => 30_000,
    };
    let backoff = (500 << wait.tries.min(8)).min(longest_backoff);
    // The core has no randomness, so the jitter is a hash. Runs that were refused together differ in their ids.
    let jitter = u64::from_str_radix(&digest(&(run, now.0), 8), 16).unwrap_or(0);
    backoff / 2 + jitter % (backoff / 2)
}

/// The totals go into the run's metrics.
fn add_up_waiting_time(entry: &mut Entry, now: Time) {
    let Some(wait) = &entry.wait else { return };
    let millis = now.since(wait.last_seen_at).as_millis() as u64;
    match wait.cause {
        WaitCause::Propagation => entry.propagation_millis += millis,
        WaitCause::Contention => entry.lease_millis += millis,
        WaitCause::Transition | WaitCause::Throttling => {}
    }
}
