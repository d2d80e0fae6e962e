//! Decides what the state machine does next. Every change of phase but the last is made here.

use super::{owned_run, schedule::Schedule};
use crate::{
    Env, Fault, Kind, Time,
    api::Phase,
    limits::{CLEANUP_BUDGET, HISTORY_HANDOVER, LONGEST_FORWARD_WAIT, MAX_STUMBLES, MAX_SWAPS},
    plan::{Plan, Stage},
    ports::AwsResult,
    protocol::{Advance, Command, Directive, Next, Outcome, Signal, Tally, TaskError},
    store::{self, Entry, Journal, Run, Stored},
};

/// History events, rounded up, for a turn of the loop, an item of a wave, and a retry.
const EVENTS: (u32, u32, u32) = (20, 12, 3);

pub async fn advance(env: &Env, input: Advance) -> Result<Directive, TaskError> {
    for _ in 0..MAX_SWAPS {
        let Some(mut run) = owned_run(env, &input.execution).await? else { return Ok(Next::Stop.into()) };
        let decision = match (input.command, run.progress.phase) {
            (Command::Claim, Phase::Queued | Phase::Plan) => claim(env, &mut run).await?,
            (Command::Commit, Phase::Make) => commit(env, &mut run).await?,
            (Command::Next, Phase::Make | Phase::Retire | Phase::RollBack) => next(env, &mut run, &input).await?,
            _ => Some(enter(&run)),
        };
        // `None`: a cancel or the reaper wrote the run first, so decide again.
        if let Some(mut directive) = decision {
            if !matches!(directive.next, Next::Work | Next::Wait) {
                directive.tally = input.tally;
            }
            return Ok(directive);
        }
    }
    Err(store::contended().into())
}

pub(super) fn enter(run: &Run) -> Directive {
    match run.progress.phase {
        Phase::Queued | Phase::Plan => Next::Plan,
        Phase::Make => Next::Make,
        _ if run.progress.plan.is_none() => Next::Finish,
        Phase::Retire => Next::Retire,
        Phase::RollBack => Next::RollBack,
        Phase::Over => Next::Finish,
    }
    .into()
}

async fn save_and_enter(env: &Env, run: &mut Stored<Run>) -> AwsResult<Option<Directive>> {
    Ok(run.save(env).await?.then(|| enter(run)))
}

async fn claim(env: &Env, run: &mut Stored<Run>) -> AwsResult<Option<Directive>> {
    let now = env.now();
    if run.progress.phase == Phase::Queued {
        let deadline = now.plus(run.read_spec(env).await?.options.deadline);
        let progress = &mut run.progress;
        (progress.phase, progress.started_at, progress.deadline) = (Phase::Plan, Some(now), Some(deadline));
    }
    let late = run.is_late(now).then(|| Kind::Deadline.fault("the deadline passed while AWS was being read"));
    if let Some(fault) = run.progress.fault.clone().or(late) {
        begin_rollback(run, &Plan::default(), fault, now);
    }
    save_and_enter(env, run).await
}

async fn commit(env: &Env, run: &mut Stored<Run>) -> AwsResult<Option<Directive>> {
    let (plan, now) = (run.read_plan(env).await?, env.now());
    if let Some(fault) = run.progress.fault.clone() {
        begin_rollback(run, &plan, fault, now);
        return save_and_enter(env, run).await;
    }
    let has_more = mark_committed(run, &plan, now);
    Ok(run.save(env).await?.then(|| if has_more { Next::Retire } else { Next::Finish }.into()))
}

/// Returns whether any step comes after the commit.
pub(super) fn mark_committed(run: &mut Run, plan: &Plan, now: Time) -> bool {
    let progress = &mut run.progress;
    (progress.phase, progress.committed_at) = (Phase::Retire, Some(now));
    progress.deadline = Some(cleanup_deadline(plan, now));
    plan.steps.iter().any(|step| step.stage != Stage::Make)
}

pub(crate) fn begin_rollback(run: &mut Run, plan: &Plan, fault: Fault, now: Time) {
    let progress = &mut run.progress;
    (progress.phase, progress.fault) = (Phase::RollBack, Some(fault));
    progress.deadline = Some(cleanup_deadline(plan, now));
}

fn cleanup_deadline(plan: &Plan, now: Time) -> Time {
    let longest_hold = plan.steps.iter().map(|step| step.hold.max(step.undo_hold)).max().unwrap_or(0);
    now.plus(CLEANUP_BUDGET + 2 * longest_hold + plan.steps.len() as u32)
}

async fn next(env: &Env, run: &mut Stored<Run>, input: &Advance) -> AwsResult<Option<Directive>> {
    let plan = run.read_plan(env).await?;
    note_crashes(env, run, &plan, &input.outcomes).await?;
    let journal = Journal::load(env, &run.id).await?;
    let (phase, now) = (run.progress.phase, env.now());
    let schedule = Schedule::of(phase, &plan, &journal, run.progress.committed_at);
    let (work, next_change) = (schedule.wave(now), schedule.next_change(now));
    let is_over = work.is_empty() && next_change.is_none();
    if phase == Phase::Make {
        let late = (run.is_late(now) && !is_over).then(|| out_of_time(&plan, &schedule, now));
        if let Some(fault) = run.progress.fault.as_ref().or(schedule.fault()).cloned().or(late) {
            begin_rollback(run, &plan, fault, now);
            return save_and_enter(env, run).await;
        }
    }
    if is_over || run.is_late(now) {
        // What a step that gave up has sent may still land, and must not land in the middle of the next run.
        let quiet_at = schedule.unfinished().filter_map(|(_, node)| node.entry).map(Entry::quiet_at).max();
        if let Some(quiet_at) = quiet_at.filter(|at| now < *at) {
            let seconds = quiet_at.since(now).as_secs_f64().ceil() as u32;
            return Ok(Some(Directive { next: Next::Wait, work: Vec::new(), seconds, tally: input.tally }));
        }
        return Ok(Some(if phase == Phase::Make { Next::Commit } else { Next::Finish }.into()));
    }
    let tally = count(input.tally, &journal, work.len());
    if tally.events > HISTORY_HANDOVER {
        return hand_over(env, run).await;
    }
    if !work.is_empty() {
        return Ok(Some(Directive { next: Next::Work, work, seconds: 0, tally }));
    }
    let wake_at = next_change.into_iter().chain(run.progress.deadline).min().unwrap_or(now);
    let longest = if phase == Phase::Make { LONGEST_FORWARD_WAIT } else { u32::MAX };
    let seconds = (wake_at.since(now).as_secs_f64().ceil() as u32).clamp(1, longest);
    Ok(Some(Directive { next: Next::Wait, work, seconds, tally }))
}

fn count(before: Tally, journal: &Journal, items: usize) -> Tally {
    let attempts = journal.entries().map(|(_, entry)| entry.attempts).sum::<u32>();
    // Attempts from before this execution's first count are not in its history.
    let retries = if before.events == 0 { 0 } else { attempts.saturating_sub(before.attempts) };
    Tally { events: before.events + EVENTS.0 + EVENTS.1 * items as u32 + EVENTS.2 * retries, attempts }
}

/// If the start fails, the reaper finds a run without an execution and makes one.
async fn hand_over(env: &Env, run: &mut Stored<Run>) -> AwsResult<Option<Directive>> {
    run.progress.epoch += 1;
    if !run.save(env).await? {
        return Ok(None);
    }
    store::start_execution(env, &run.execution()).await?;
    Ok(Some(Next::Stop.into()))
}

/// A function that crashes, or may not use the table, cannot say so in the journal, and would be sent the same step
/// until the deadline.
async fn note_crashes(env: &Env, run: &Run, plan: &Plan, outcomes: &[Outcome]) -> AwsResult<()> {
    for outcome in outcomes {
        let (Some(work), Some(error)) = (&outcome.work, &outcome.error) else { continue };
        let Some(fault) = unjournalled_fault(work.operation.name(), error) else { continue };
        for &step in &work.steps {
            let mut entry = Entry::load(env, &run.id, step, work.undo).await?;
            if entry.ended_at.is_some() {
                continue;
            }
            entry.stumbles += 1;
            entry.retry_at = Some(env.now().plus(1));
            if entry.stumbles >= MAX_STUMBLES {
                entry.fault = Some(fault.at(&plan.steps[step].resource));
                entry.ended_at = Some(env.now());
            }
            entry.save(env).await?;
            break;
        }
    }
    Ok(())
}

fn unjournalled_fault(function: &str, error: &str) -> Option<Fault> {
    let (kind, what) = match Signal::ALL.into_iter().find(|signal| signal.name() == error) {
        Some(Signal::Denied) => (Kind::Denied, "is denied the use of its table".into()),
        Some(Signal::Credentials) => (Kind::Credentials, "has credentials that AWS rejects".into()),
        None if !error.contains("TooManyRequests") => (Kind::Internal, format!("keeps failing with {error}")),
        _ => return None,
    };
    Some(kind.fault(format!("settle's function {function} {what}")).hint("Its log shows why."))
}

/// Names the step that has waited longest.
pub(super) fn out_of_time(plan: &Plan, schedule: &Schedule<'_>, now: Time) -> Fault {
    let waits = schedule.unfinished().filter_map(|(id, node)| Some((id, node.entry?.wait.as_ref()?)));
    let fault = match waits.min_by_key(|(_, wait)| wait.since) {
        Some((id, wait)) => {
            let (step, seconds) = (&plan.steps[id], now.since(wait.since).as_secs());
            let message = format!("time ran out after {seconds} s of waiting to {}: {}", step.summary, wait.what);
            let fault = Kind::Deadline.fault(message).at(&step.resource);
            wait.error.iter().fold(fault, Fault::caused_by)
        }
        None => Kind::Deadline.fault("time ran out before every step was done and had settled"),
    };
    fault.hint("Run it again. If AWS is slow today, raise options.deadline.")
}
