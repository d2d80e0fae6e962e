//! What every operation's function does: enter the run's account, take the lease, journal its intent, check that the
//! run still wants the step, call AWS, and journal the result.

use futures::future::{join_all, try_join_all};

use super::{phases::owned_run, retry, unanswered_create};
use crate::{
    env::Env,
    kinds,
    model::{
        AwsError, CoreResult, Entry, INVOCATION_BUDGET, Job, LEASE, Op, Operation, Phase, Plan, Run, Signal, Stage,
        StepId, Target, TaskError, Time, WaitReason, Work,
    },
    scopes,
    store::Lease,
    toolkit::{Attempt, Halt, Pause},
};

pub async fn work(env: &Env, operation: Operation, job: Job) -> Result<(), TaskError> {
    let invoked_at = env.now();
    let run = owned_run(env, &job.execution).await?.ok_or_else(fenced)?;
    let plan = run.read_plan(env).await?;
    // This comes before the lease and the step, so that a refusal is never a write in doubt.
    let (env, shut_out) = match scopes::enter(env, &run.scope, &run.id).await {
        Ok(entered) => (entered, None),
        Err(error) => (env.keyed_to(&run.scope), Some(error)),
    };
    let env = &env;
    let worker = Worker { env, job: &job, run: &run, plan: &plan, invoked_at, shut_out };
    if job.work.steps.iter().any(|&id| worker.op(id).is_none_or(|op| op.info().operation != operation)) {
        return Err(Signal::Fenced.because("not this function's step"));
    }
    if job.work.steps.first().is_some_and(|&first| !worker.may_proceed(&run, first)) {
        return Err(fenced());
    }
    let (later, first): (Vec<_>, Vec<_>) =
        sequences(&plan, &job.work).into_iter().partition(|steps| waits_within(&plan, &job.work, steps[0].0));
    let mut results = join_all(first.iter().map(|steps| worker.work_through(steps))).await;
    if !later.is_empty() && results.iter().all(Result::is_ok) && worker.may_go_on_after(&first.concat()).await? {
        results = join_all(later.iter().map(|steps| worker.work_through(steps))).await;
    }
    let error = results.into_iter().filter_map(Result::err).max_by_key(|error| urgency(error.signal));
    // Unless the Task may retry within this wave, the next wave takes up what was throttled, at a slower pace.
    error.filter(|error| error.signal != Signal::Throttled || job.work.linger).map_or(Ok(()), Err)
}

/// The item's steps, grouped by lease. The steps of one sequence are done in turn, and the sequences side by side.
pub fn sequences<'a>(plan: &'a Plan, work: &Work) -> Vec<Vec<(StepId, &'a Op)>> {
    let mut by_lease: Vec<(Option<Target>, Vec<_>)> = Vec::new();
    for (id, op) in work.steps.iter().filter_map(|&id| Some((id, op_of(plan, id, work.undo)?))) {
        let lease = op.info().lease;
        match by_lease.iter_mut().find(|(other, _)| lease.is_some() && *other == lease) {
            Some((_, steps)) => steps.push((id, op)),
            None => by_lease.push((lease, vec![(id, op)])),
        }
    }
    by_lease.into_iter().map(|(_, steps)| steps).collect()
}

/// Whether the step may start only after another step of the same item, as later launches do after the first.
pub fn waits_within(plan: &Plan, work: &Work, id: StepId) -> bool {
    !work.undo && plan.steps[id].waits_for.iter().any(|earlier| work.steps.contains(earlier))
}

fn op_of(plan: &Plan, id: StepId, undo: bool) -> Option<&Op> {
    let step = plan.steps.get(id)?;
    if undo { step.undo.as_ref() } else { step.op.as_ref() }
}

/// An invocation returns one signal. It is the one that the state machine must act on soonest.
fn urgency(signal: Signal) -> u8 {
    match signal {
        Signal::NotYet => 0,
        Signal::Busy => 1,
        Signal::Throttled => 2,
        Signal::Unavailable => 3,
        Signal::Denied | Signal::Credentials => 4,
        Signal::Failed | Signal::Fenced => 5,
    }
}

struct Worker<'a> {
    env: &'a Env,
    job: &'a Job,
    run: &'a Run,
    plan: &'a Plan,
    invoked_at: Time,
    /// Why the function could not enter the run's account. Each attempt then ends in that.
    shut_out: Option<AwsError>,
}

impl<'a> Worker<'a> {
    fn op(&self, id: StepId) -> Option<&'a Op> {
        op_of(self.plan, id, self.job.work.undo)
    }

    /// Whether these steps are done, with time left for more.
    async fn may_go_on_after(&self, steps: &[(StepId, &Op)]) -> CoreResult<bool> {
        let entries = try_join_all(steps.iter().map(|(id, _)| Entry::load(self.env, &self.run.id, *id, false))).await?;
        Ok(entries.iter().all(|entry| entry.is_done()) && self.env.now() < self.invoked_at.plus(INVOCATION_BUDGET))
    }

    /// Does the steps in turn, under the lease that they share.
    async fn work_through(&self, steps: &[(StepId, &Op)]) -> Result<(), TaskError> {
        let (mut lease, mut result) = (None, Ok(()));
        for &(id, op) in steps {
            let (outcome, may_land_until) = match self.prepare(id, op, &mut lease).await {
                Ok(Some(attempt)) => self.attempt(attempt, id, op).await,
                other => (other.map(drop), None),
            };
            if let Some(until) = may_land_until {
                if let Some(lease) = lease {
                    lease.keep_until(self.env, until).await;
                }
                return outcome;
            }
            let may_go_on = outcome.as_ref().err().is_none_or(|error| error.signal == Signal::NotYet);
            result = outcome.and(result);
            if !may_go_on || self.env.now() >= self.invoked_at.plus(INVOCATION_BUDGET) {
                break;
            }
        }
        if let Some(lease) = lease {
            lease.release(self.env).await;
        }
        result
    }

    /// Takes the lease, unless an earlier step has, and begins an attempt. `None` when there is no call to make.
    async fn prepare(&self, id: StepId, op: &Op, lease: &mut Option<Lease>) -> Result<Option<Attempt<'a>>, TaskError> {
        let Self { env, run, plan, invoked_at, .. } = *self;
        let entry = Entry::load(env, &run.id, id, self.job.work.undo).await?;
        let mut attempt = Attempt { env, run, plan, entry, undoing: None, invoked_at, unanswered: false };
        if attempt.entry.ended_at.is_some() {
            return Ok(None);
        }
        if unanswered_create::is_awaited(&attempt.entry, op, env.now()) {
            unanswered_create::look(&mut attempt, &plan.steps[id], op, self.shut_out.is_none()).await?;
            return Ok(None);
        }
        // The lease is still kept for the step's own unanswered call.
        if must_let_call_land(&attempt.entry, op, env.now()) {
            return Ok(None);
        }
        if let Some(target) = op.info().lease.filter(|_| lease.is_none() && self.shut_out.is_none()) {
            match Lease::acquire(env, &target, &run.deployment).await? {
                Ok(acquired) => *lease = Some(acquired),
                Err(holder) => {
                    let reason = WaitReason::LeaseTaken { holder, target: target.to_string() };
                    return Err(self.note_busy(attempt, reason).await);
                }
            }
        }
        self.begin(attempt, id).await
    }

    fn may_proceed(&self, run: &Run, id: StepId) -> bool {
        let (is_undo, stage) = (self.job.work.undo, self.plan.steps[id].stage);
        let in_phase = match run.progress.phase {
            Phase::Make => !is_undo && stage == Stage::Make && run.progress.fault.is_none(),
            Phase::Retire => !is_undo && stage != Stage::Make,
            Phase::RollBack => is_undo,
            Phase::Queued | Phase::Plan | Phase::Over => false,
        };
        in_phase && !run.is_late(self.env.now())
    }

    /// If a write went unanswered, the second value says until when it may land.
    async fn attempt(&self, mut attempt: Attempt<'a>, id: StepId, op: &Op) -> (Result<(), TaskError>, Option<Time>) {
        let was_in_doubt = attempt.entry.in_doubt_until.is_some();
        let result = match &self.shut_out {
            Some(error) => Err(error.clone().into()),
            None => kinds::perform(&mut attempt, op).await,
        };
        let may_land_until = attempt.entry.in_doubt_until.filter(|_| attempt.unanswered);
        if matches!(result, Err(Halt::Overtaken)) {
            return (Err(fenced()), may_land_until);
        }
        attempt.entry.working_until = None;
        let step = &self.plan.steps[id];
        let signal = retry::record_result(&mut attempt, step, op, result, self.job.work.linger);
        // The next wave looks for what a first unanswered create has made. After a second one, a read could not tell
        // which of the two has landed.
        if attempt.unanswered && op.info().may_create_late && !was_in_doubt {
            attempt.entry.retry_at = Some(self.env.now());
        }
        tracing::info!(
            run = self.run.id, resource = %step.resource, step = step.summary, undo = self.job.work.undo,
            attempt = attempt.entry.attempts, done = attempt.entry.is_done(), "step"
        );
        (attempt.entry.save(self.env).await.map_err(TaskError::from).and(signal), may_land_until)
    }

    /// Journals the intent to work on the step. `None` for an undo while the call that it undoes may still land.
    async fn begin(&self, mut attempt: Attempt<'a>, id: StepId) -> Result<Option<Attempt<'a>>, TaskError> {
        let now = self.env.now();
        match attempt.entry.working_until {
            Some(until) if now < until => return Err(busy()),
            // That invocation died, and may have sent a call first.
            Some(until) => attempt.entry.in_doubt_until = attempt.entry.in_doubt_until.max(Some(until)),
            None => {}
        }

        if self.job.work.undo {
            let forward = Entry::load(self.env, &self.run.id, id, false).await?.value;
            if now < forward.quiet_at() {
                return Ok(None);
            }
            attempt.undoing = Some(forward);
        }
        attempt.entry.attempts += 1;
        attempt.entry.started_at.get_or_insert(now);
        attempt.entry.working_until = Some(self.invoked_at.plus(LEASE));
        if !attempt.entry.save(self.env).await? {
            return Err(busy());
        }
        // A step writes the journal and then reads the run. A rollback writes the run and then reads the journal.
        // So at least one of the two sees the other.
        let current = owned_run(self.env, &self.job.execution).await;
        if matches!(&current, Ok(Some(run)) if self.may_proceed(run, id)) {
            return Ok(Some(attempt));
        }
        attempt.entry.working_until = None;
        attempt.entry.save(self.env).await?;
        Err(current.map_or_else(TaskError::from, |_| fenced()))
    }

    /// Journals the wait for a lease, unless its holder is another invocation at this very step.
    async fn note_busy(&self, mut attempt: Attempt<'a>, reason: WaitReason) -> TaskError {
        if attempt.entry.working_until.is_some_and(|until| self.env.now() < until) {
            return busy();
        }
        attempt.entry.attempts += 1;
        attempt.entry.started_at.get_or_insert(self.env.now());
        let signal = retry::record_wait(&mut attempt, Pause::new(reason), self.job.work.linger);
        match attempt.entry.save(self.env).await {
            Ok(_) => signal.err().unwrap_or_else(busy),
            Err(error) => error.into(),
        }
    }
}

fn must_let_call_land(entry: &Entry, op: &Op, now: Time) -> bool {
    entry.in_doubt_until.is_some_and(|until| now < until) && !op.info().has_client_token
}

fn busy() -> TaskError {
    Signal::Busy.because("another invocation is at this step")
}

fn fenced() -> TaskError {
    Signal::Fenced.because("the run has moved on")
}
