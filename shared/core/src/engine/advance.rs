//! Decides what the state machine does next.

use settle_spec::Bake;

use super::{
    bake::{self, Verdict},
    pace::pace,
    phases::{begin_rollback, cleanup_deadline, enter_phase, mark_committed, owned_run},
    schedule::Schedule,
    worker::{sequences, waits_within},
};
use crate::{
    env::Env,
    model::{
        Advance, CLEANUP_BUDGET, Command, CoreResult, Directive, Entry, Error, Fault, HISTORY_HANDOVER, Journal, Kind,
        LONGEST_FORWARD_WAIT, MAX_STUMBLES, MAX_SWAPS, Next, Outcome, Phase, Plan, Run, Signal, Stage, StepId, Tally,
        TaskError,
    },
    store::{self, Stored},
};

// How many events each of these adds to an execution's history, rounded up.
const EVENTS_PER_WAVE: u32 = 20;
const EVENTS_PER_ITEM: u32 = 12;
const EVENTS_PER_RETRY: u32 = 3;

pub async fn advance(env: &Env, input: Advance) -> Result<Directive, TaskError> {
    for _ in 0..MAX_SWAPS {
        let Some(mut run) = owned_run(env, &input.execution).await? else { return Ok(Next::Stop.into()) };
        let decision = match (input.command, run.progress.phase) {
            (Command::Claim, Phase::Queued | Phase::Plan) => claim(env, &mut run).await?,
            (Command::Commit, Phase::Make) => commit(env, &mut run).await?,
            (Command::Next, Phase::Make | Phase::Retire | Phase::RollBack) => next_wave(env, &mut run, &input).await?,
            _ => Some(enter_phase(&run)),
        };
        // There is no decision if a cancel or the reaper wrote the run first. Then it is read again.
        if let Some(mut directive) = decision {
            if !matches!(directive.next, Next::Work | Next::Wait) {
                directive.tally = input.tally;
            }
            return Ok(directive);
        }
    }
    Err(Error::Contended.into())
}

async fn save_and_enter(env: &Env, run: &mut Stored<Run>) -> CoreResult<Option<Directive>> {
    Ok(run.save(env).await?.then(|| enter_phase(run)))
}

async fn claim(env: &Env, run: &mut Stored<Run>) -> CoreResult<Option<Directive>> {
    let now = env.now();
    if run.progress.phase == Phase::Queued {
        run.progress.deadline = Some(now.plus(run.read_spec(env).await?.options.deadline));
        run.progress.phase = Phase::Plan;
        run.progress.started_at = Some(now);
    }
    let late = run.is_late(now).then(|| Kind::Deadline.fault("the deadline passed while AWS was being read"));
    if let Some(fault) = run.progress.fault.clone().or(late) {
        begin_rollback(run, &Plan::default(), fault, now);
    }
    save_and_enter(env, run).await
}

async fn commit(env: &Env, run: &mut Stored<Run>) -> CoreResult<Option<Directive>> {
    let (plan, now) = (run.read_plan(env).await?, env.now());
    if let Some(fault) = run.progress.fault.clone() {
        begin_rollback(run, &plan, fault, now);
        return save_and_enter(env, run).await;
    }
    mark_committed(run, &plan, now);
    let next = if plan.steps.iter().all(|step| step.stage == Stage::Make) { Next::Finish } else { Next::Retire };
    Ok(run.save(env).await?.then(|| next.into()))
}

async fn next_wave(env: &Env, run: &mut Stored<Run>, input: &Advance) -> CoreResult<Option<Directive>> {
    let plan = run.read_plan(env).await?;
    note_crashes(env, run, &plan, &input.outcomes).await?;
    let journal = Journal::load(env, &run.id).await?;
    let (phase, now) = (run.progress.phase, env.now());
    let mut schedule = Schedule::of(phase, &plan, &journal, run.progress.committed_at);
    pace(&mut schedule, now);
    let (work, next_change) = (schedule.wave(now), schedule.next_change(now));
    // A clock that is behind must not take a baking run back to its last pause.
    let is_over = run.is_baking() || (work.is_empty() && next_change.is_none());
    if phase == Phase::Make {
        let late = (run.is_late(now) && !is_over).then(|| schedule.out_of_time(&plan, now));
        if let Some(fault) = run.progress.fault.as_ref().or(schedule.fault()).cloned().or(late) {
            begin_rollback(run, &plan, fault, now);
            return save_and_enter(env, run).await;
        }
        if let Some(bake) = plan.bake.as_ref().filter(|_| is_over) {
            return hold_for_bake(env, run, &plan, bake, input.tally).await;
        }
    }
    // The steps after a long wait must still have time, so the deadline moves on before it gets close.
    if phase != Phase::Make && run.is_late(now.plus(CLEANUP_BUDGET / 2)) && schedule.is_worth_more_time(now) {
        run.progress.deadline = Some(cleanup_deadline(&plan, now));
        if !run.save(env).await? {
            return Ok(None);
        }
    }
    if is_over || run.is_late(now) {
        // A call from a step that gave up may still land. Wait for that, so that it cannot land during the next run.
        let rolled_back = journal.forward.values().filter(|_| phase == Phase::RollBack);
        let quiet_at =
            schedule.unfinished().filter_map(|(_, node)| node.entry).chain(rolled_back).map(Entry::quiet_at).max();
        if let Some(quiet_at) = quiet_at.filter(|at| now < *at) {
            let seconds = now.seconds_until(quiet_at);
            return Ok(Some(Directive { next: Next::Wait, work: Vec::new(), seconds, tally: input.tally }));
        }
        return Ok(Some(if phase == Phase::Make { Next::Commit } else { Next::Finish }.into()));
    }
    let tally = estimate_history(input.tally, &journal, work.len());
    if tally.events > HISTORY_HANDOVER {
        return hand_over(env, run).await;
    }
    if !work.is_empty() {
        return Ok(Some(Directive { next: Next::Work, work, seconds: 0, tally }));
    }
    let wake_at = next_change.into_iter().chain(run.progress.deadline).min().unwrap_or(now);
    let longest = if phase == Phase::Make { LONGEST_FORWARD_WAIT } else { u32::MAX };
    let seconds = now.seconds_until(wake_at).clamp(1, longest);
    Ok(Some(Directive { next: Next::Wait, work, seconds, tally }))
}

/// Every step before the commit is done, so the deadline no longer matters.
async fn hold_for_bake(
    env: &Env,
    run: &mut Stored<Run>,
    plan: &Plan,
    bake: &Bake,
    tally: Tally,
) -> CoreResult<Option<Directive>> {
    let is_new = !run.is_baking();
    let since = *run.progress.bake_started_at.get_or_insert(env.now());
    if is_new && !run.save(env).await? {
        return Ok(None);
    }
    match bake::look(env, run, bake, since).await {
        Verdict::LookAgainIn(seconds) => Ok(Some(Directive { next: Next::Wait, work: Vec::new(), seconds, tally })),
        Verdict::Passed => Ok(Some(Next::Commit.into())),
        Verdict::Failed(fault) => {
            begin_rollback(run, plan, fault, env.now());
            save_and_enter(env, run).await
        }
    }
}

fn estimate_history(before: Tally, journal: &Journal, items: usize) -> Tally {
    let attempts = journal.entries().map(|(_, entry)| entry.attempts).sum::<u32>();
    // At an execution's first wave, any attempts in the journal were an earlier execution's.
    let retries = if before.events == 0 { 0 } else { attempts.saturating_sub(before.attempts) };
    let events = before.events + EVENTS_PER_WAVE + EVENTS_PER_ITEM * items as u32 + EVENTS_PER_RETRY * retries;
    Tally { events, attempts }
}

/// Goes on in a new execution, with an empty history. If that fails to start, the reaper starts it.
async fn hand_over(env: &Env, run: &mut Stored<Run>) -> CoreResult<Option<Directive>> {
    run.progress.epoch += 1;
    if !run.save(env).await? {
        return Ok(None);
    }
    store::start_execution(env, &run.execution()).await?;
    Ok(Some(Next::Stop.into()))
}

/// A function that crashes, or is denied the table, cannot write that in the journal. So it is written here, or the
/// same step would be sent until the deadline.
async fn note_crashes(env: &Env, run: &Run, plan: &Plan, outcomes: &[Outcome]) -> CoreResult<()> {
    for outcome in outcomes {
        let (Some(work), Some(error)) = (&outcome.work, &outcome.error) else { continue };
        let Some(fault) = unjournalled_fault(work.operation.name(), error) else { continue };
        for steps in sequences(plan, work).into_iter().filter(|steps| !waits_within(plan, work, steps[0].0)) {
            note_crash(env, run, plan, steps.into_iter().map(|(id, _)| id), work.undo, &fault).await?;
        }
    }
    Ok(())
}

/// Of steps that are done in turn, the function was working on the first that is not over.
async fn note_crash(
    env: &Env,
    run: &Run,
    plan: &Plan,
    steps: impl Iterator<Item = StepId>,
    undo: bool,
    fault: &Fault,
) -> CoreResult<()> {
    for step in steps {
        let mut entry = Entry::load(env, &run.id, step, undo).await?;
        if entry.ended_at.is_some() {
            continue;
        }
        entry.faults_in_a_row += 1;
        entry.retry_at = entry.retry_at.max(Some(env.now().plus(1)));
        if entry.faults_in_a_row >= MAX_STUMBLES {
            entry.fault = Some(fault.clone().at(&plan.steps[step].resource));
            entry.ended_at = Some(env.now());
        }
        entry.save(env).await?;
        break;
    }
    Ok(())
}

fn unjournalled_fault(function: &str, error: &str) -> Option<Fault> {
    let (kind, what) = match Signal::ALL.into_iter().find(|signal| signal.name() == error) {
        Some(Signal::Denied) => (Kind::Denied, "is denied the use of its table".into()),
        Some(Signal::Credentials) => (Kind::Credentials, "has credentials that AWS rejects".into()),
        None if !error.contains("TooManyRequests") => (Kind::Internal, format!("keeps failing with {error}")),
        // The function has written any other signal in the journal, or the signal is no fault of the step.
        Some(_) | None => return None,
    };
    Some(kind.fault(format!("settle's function {function} {what}")).hint("Its log shows why."))
}
