//! What every operation's function does: enter the run's account, take the lease, journal its intent, check that the
//! run still wants the step, call AWS, and journal the result.

use super::{phases::owned_run, retry};
use crate::{
    env::Env,
    kinds,
    model::{
        AwsError, Entry, INVOCATION_BUDGET, Job, LEASE, Op, Operation, Phase, Plan, Run, Signal, Stage, StepId,
        TaskError, Time, WaitReason,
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
    let mut ops = Vec::new();
    for &id in &job.work.steps {
        let op = worker.op(id).filter(|op| op.info().operation == operation);
        ops.push((id, op.ok_or_else(|| Signal::Fenced.because("not this function's step"))?));
    }
    let Some(&(first, first_op)) = ops.first() else { return Ok(()) };
    if !worker.may_proceed(&run, first) {
        return Err(fenced());
    }
    let lease = match first_op.info().lease.filter(|_| worker.shut_out.is_none()) {
        Some(target) => match Lease::acquire(env, &target, &run.deployment).await? {
            Ok(lease) => Some(lease),
            Err(holder) => {
                return worker.note_busy(first, WaitReason::LeaseTaken { holder, target: target.to_string() }).await;
            }
        },
        None => None,
    };
    let mut result = Ok(());
    for (id, op) in ops {
        let (outcome, may_land_until) = worker.attempt(id, op).await;
        if let Some(until) = may_land_until {
            if let Some(lease) = lease {
                lease.keep_until(env, until).await;
            }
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
    /// Why the function could not enter the run's account. Each attempt then ends in that.
    shut_out: Option<AwsError>,
}

impl<'a> Worker<'a> {
    fn op(&self, id: StepId) -> Option<&'a Op> {
        let step = self.plan.steps.get(id)?;
        if self.job.work.undo { step.undo.as_ref() } else { step.op.as_ref() }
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

    async fn load(&self, id: StepId) -> Result<Attempt<'a>, TaskError> {
        let Self { env, run, plan, invoked_at, .. } = *self;
        let entry = Entry::load(env, &run.id, id, self.job.work.undo).await?;
        Ok(Attempt { env, run, plan, entry, undoing: None, invoked_at, unanswered: false })
    }

    /// If a write went unanswered, the second value says until when it may land.
    async fn attempt(&self, id: StepId, op: &Op) -> (Result<(), TaskError>, Option<Time>) {
        let mut attempt = match self.begin(id, op).await {
            Ok(Some(attempt)) => attempt,
            Ok(None) => return (Ok(()), None),
            Err(error) => return (Err(error), None),
        };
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
        tracing::info!(
            run = self.run.id, resource = %step.resource, step = step.summary, undo = self.job.work.undo,
            attempt = attempt.entry.attempts, done = attempt.entry.is_done(), "step"
        );
        (attempt.entry.save(self.env).await.map_err(TaskError::from).and(signal), may_land_until)
    }

    /// Journals the intent to work on the step. `None` when it is over, or must wait for an earlier call to land.
    async fn begin(&self, id: StepId, op: &Op) -> Result<Option<Attempt<'a>>, TaskError> {
        let (mut attempt, now) = (self.load(id).await?, self.env.now());
        if attempt.entry.ended_at.is_some() {
            return Ok(None);
        }
        let busy = || Signal::Busy.because("another invocation is at this step");
        match attempt.entry.working_until {
            Some(until) if now < until => return Err(busy()),
            // That invocation died, and may have sent a call first.
            Some(until) => attempt.entry.in_doubt_until = attempt.entry.in_doubt_until.max(Some(until)),
            None => {}
        }
        if attempt.entry.in_doubt_until.is_some_and(|until| now < until) && !op.info().has_client_token {
            return Ok(None);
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

    async fn note_busy(&self, id: StepId, reason: WaitReason) -> Result<(), TaskError> {
        let mut attempt = self.load(id).await?;
        if attempt.entry.ended_at.is_some() || attempt.entry.working_until.is_some_and(|until| self.env.now() < until) {
            return Ok(());
        }
        attempt.entry.attempts += 1;
        attempt.entry.started_at.get_or_insert(self.env.now());
        let signal = retry::record_wait(&mut attempt, Pause::new(reason), self.job.work.linger);
        attempt.entry.save(self.env).await?;
        signal
    }
}

fn fenced() -> TaskError {
    Signal::Fenced.because("the run has moved on")
}
