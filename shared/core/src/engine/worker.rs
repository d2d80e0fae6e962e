//! The body of every operation's function: lease, journal the intent, check the fence, act, journal the result.

use super::{owned_run, verdict};
use crate::{
    Env, Time,
    api::Phase,
    kinds::dispatch,
    limits::{INVOCATION_BUDGET, LEASE},
    op::Op,
    plan::{Plan, Stage, StepId},
    protocol::{Job, Operation, Signal, TaskError},
    store::{Entry, Lease, Run, WaitCause},
    toolkit::{Attempt, Halt, Pause},
};

pub async fn work(env: &Env, operation: Operation, job: Job) -> Result<(), TaskError> {
    let invoked_at = env.now();
    let run = owned_run(env, &job.execution).await?.ok_or_else(fenced)?;
    let plan = run.read_plan(env).await?;
    let worker = Worker { env, job: &job, run: &run, plan: &plan, invoked_at };
    let ops = job.work.steps.iter().map(|&id| Some((id, worker.op(id).filter(|op| op.operation() == operation)?)));
    let ops: Vec<_> = ops.collect::<Option<_>>().ok_or_else(|| Signal::Fenced.because("not this function's step"))?;
    let Some(&(first, first_op)) = ops.first() else { return Ok(()) };
    if !worker.may_proceed(&run, first) {
        return Err(fenced());
    }
    let lease = match first_op.lease() {
        Some(target) => match Lease::acquire(env, &target, &run.deployment).await? {
            Ok(lease) => Some(lease),
            Err(holder) => return worker.note_busy(first, format!("{holder} has the lease on {target}")).await,
        },
        None => None,
    };
    let mut result = Ok(());
    for (id, op) in ops {
        let (outcome, unanswered) = worker.attempt(id, op).await;
        // That call may still land, so nobody may write here until the lease expires.
        if unanswered {
            return outcome;
        }
        let may_go_on = outcome.as_ref().err().is_none_or(|error| error.signal == Signal::NotYet);
        result = outcome.and(result);
        if !may_go_on || env.now() >= invoked_at.plus(INVOCATION_BUDGET) {
            break;
        }
    }
    if let Some(lease) = lease {
        lease.release(env).await;
    }
    result
}

struct Worker<'a> {
    env: &'a Env,
    job: &'a Job,
    run: &'a Run,
    plan: &'a Plan,
    invoked_at: Time,
}

impl<'a> Worker<'a> {
    fn op(&self, id: StepId) -> Option<&'a Op> {
        let step = self.plan.steps.get(id)?;
        if self.job.work.undo { step.undo.as_ref() } else { step.op.as_ref() }
    }

    fn may_proceed(&self, run: &Run, id: StepId) -> bool {
        let in_phase = match run.progress.phase {
            phase if self.job.work.undo => phase == Phase::RollBack,
            Phase::Make => self.plan.steps[id].stage == Stage::Make && run.progress.fault.is_none(),
            phase => phase == Phase::Retire && self.plan.steps[id].stage != Stage::Make,
        };
        in_phase && !run.is_late(self.env.now())
    }

    async fn load(&self, id: StepId) -> Result<Attempt<'a>, TaskError> {
        let Self { env, run, plan, invoked_at, .. } = *self;
        let entry = Entry::load(env, &run.id, id, self.job.work.undo).await?;
        Ok(Attempt { env, run, plan, entry, undoing: None, invoked_at, unanswered: false })
    }

    /// Also says whether a write went unanswered.
    async fn attempt(&self, id: StepId, op: &Op) -> (Result<(), TaskError>, bool) {
        let mut at = match self.begin(id).await {
            Ok(Some(at)) => at,
            other => return (other.map(drop), false),
        };
        let result = dispatch::perform(&mut at, op).await;
        if matches!(result, Err(Halt::Overtaken)) {
            return (Err(fenced()), at.unanswered);
        }
        at.entry.working_until = None;
        let step = &self.plan.steps[id];
        let signal = verdict::record(&mut at, step, op, result, self.job.work.linger);
        tracing::info!(
            run = self.run.id, resource = %step.resource, step = step.summary, undo = self.job.work.undo,
            attempt = at.entry.attempts, done = at.entry.is_done(), "step"
        );
        (at.entry.save(self.env).await.map_err(TaskError::from).and(signal), at.unanswered)
    }

    /// `None` when the step is already over.
    async fn begin(&self, id: StepId) -> Result<Option<Attempt<'a>>, TaskError> {
        let (mut at, now) = (self.load(id).await?, self.env.now());
        if at.entry.ended_at.is_some() {
            return Ok(None);
        }
        let at_work = || Signal::Busy.because("another invocation is at this step");
        match at.entry.working_until {
            Some(until) if now < until => return Err(at_work()),
            Some(died) => at.entry.in_doubt_until = at.entry.in_doubt_until.max(Some(died)),
            None => {}
        }
        if at.entry.in_doubt_until.is_some_and(|until| now < until) && !verdict::is_idempotent(self.op(id)) {
            return Ok(None);
        }
        if self.job.work.undo {
            let forward = Entry::load(self.env, &self.run.id, id, false).await?.value;
            if now < forward.quiet_at() {
                return Ok(None);
            }
            at.undoing = Some(forward);
        }
        at.entry.attempts += 1;
        at.entry.started_at.get_or_insert(now);
        at.entry.working_until = Some(self.invoked_at.plus(LEASE));
        if !at.entry.save(self.env).await? {
            return Err(at_work());
        }
        // Intent first, then the fence; a rollback writes the fence, then reads the intents. One sees the other.
        let current = owned_run(self.env, &self.job.execution).await;
        if matches!(&current, Ok(Some(run)) if self.may_proceed(run, id)) {
            return Ok(Some(at));
        }
        at.entry.working_until = None;
        at.entry.save(self.env).await?;
        Err(current.map_or_else(TaskError::from, |_| fenced()))
    }

    async fn note_busy(&self, id: StepId, what: String) -> Result<(), TaskError> {
        let mut at = self.load(id).await?;
        if at.entry.ended_at.is_some() || at.entry.working_until.is_some_and(|until| self.env.now() < until) {
            return Ok(());
        }
        at.entry.attempts += 1;
        at.entry.started_at.get_or_insert(self.env.now());
        let signal = verdict::wait(&mut at, Pause::new(WaitCause::Contention, what), self.job.work.linger);
        at.entry.save(self.env).await?;
        signal
    }
}

fn fenced() -> TaskError {
    Signal::Fenced.because("the run has moved on")
}
