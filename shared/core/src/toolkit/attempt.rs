//! One try at one step, and the ways in which it can stop short.

use settle_spec::Seconds;

use crate::{
    classify::Class,
    env::Env,
    model::{
        AwsError, AwsResult, Entry, Fault, INVOCATION_BUDGET, LEASE, Plan, Run, SHORT_GRACE, Target, Time, WaitCause,
    },
    store::Stored,
};

pub struct Attempt<'a> {
    pub env: &'a Env,
    pub run: &'a Run,
    pub plan: &'a Plan,
    pub entry: Stored<Entry>,
    /// If this is an undo, the journal entry of the step that it undoes.
    pub undoing: Option<Entry>,
    pub invoked_at: Time,
    /// A write of this attempt went unanswered.
    pub unanswered: bool,
}

pub type StepResult = Result<(), Halt>;

pub enum Halt {
    /// An error that the op does not handle itself. The engine decides by the error's class.
    Aws(AwsError),
    Pause(Box<Pause>),
    Fail(Fault),
    /// Another invocation has taken over the step.
    Overtaken,
}

pub struct Pause {
    /// What the step waits for, as users see it.
    pub what: String,
    pub cause: WaitCause,
    pub limit: WaitLimit,
    pub error: Option<AwsError>,
}

/// How long a step waits, and what happens then.
pub enum WaitLimit {
    Deadline,
    FailAfter(Seconds, Fault),
    ContinueAfter(Seconds),
}

impl From<AwsError> for Halt {
    fn from(error: AwsError) -> Self {
        Self::Aws(error)
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fail(fault)
    }
}

impl From<Pause> for Halt {
    fn from(pause: Pause) -> Self {
        Self::Pause(Box::new(pause))
    }
}

impl Pause {
    pub fn new(cause: WaitCause, what: impl Into<String>) -> Self {
        Self { what: what.into(), cause, limit: WaitLimit::Deadline, error: None }
    }

    pub fn propagation(what: impl Into<String>) -> Self {
        Self::new(WaitCause::Propagation, what)
    }

    pub fn transition(what: impl Into<String>) -> Self {
        Self::new(WaitCause::Transition, what)
    }

    pub fn on(self, error: &AwsError) -> Self {
        Self { error: Some(error.clone()), ..self }
    }

    pub fn then_fail(self, grace: Seconds, fault: Fault) -> Self {
        let fault = match &self.error {
            Some(error) => fault.caused_by(error),
            None => fault,
        };
        Self { limit: WaitLimit::FailAfter(grace, fault), ..self }
    }

    /// Whether its grace period has run out.
    pub fn is_over(&self, attempt: &Attempt<'_>) -> bool {
        let now = attempt.env.now();
        let since = attempt.entry.wait.as_ref().filter(|wait| wait.what == self.what).and_then(|wait| wait.grace_since);
        match self.limit {
            WaitLimit::Deadline => false,
            WaitLimit::FailAfter(grace, _) | WaitLimit::ContinueAfter(grace) => now >= since.unwrap_or(now).plus(grace),
        }
    }

    pub fn halt<T>(self) -> Result<T, Halt> {
        Err(self.into())
    }
}

impl Attempt<'_> {
    /// Every call that changes AWS goes through here, so that the journal knows what may need undoing.
    pub async fn write<T>(&mut self, call: impl Future<Output = AwsResult<T>>) -> AwsResult<T> {
        let result = call.await;
        match &result {
            Ok(_) => self.entry.wrote = true,
            Err(error) if error.is(Class::ServerFault) => {
                self.unanswered = true;
                self.entry.in_doubt_until = Some(self.env.now().plus(LEASE));
            }
            Err(_) => {}
        }
        result
    }

    /// Makes a write that removes something. "Not found" counts as done, unless it may be too new for IAM to see.
    pub async fn remove(&mut self, target: &Target, call: impl Future<Output = AwsResult<()>>) -> StepResult {
        match self.write(call).await {
            Err(error) if error.is(Class::NotFound) => {
                if self.expects(target) && !self.has_tried() {
                    self.entry.memo.unseen = true;
                    let what = "IAM cannot see yet what is to be removed";
                    return self.wait_then_continue(Pause::propagation(what).on(&error), SHORT_GRACE);
                }
                Ok(())
            }
            result => {
                result?;
                self.entry.memo.unseen = false;
                Ok(())
            }
        }
    }

    /// Halts the step until it has waited for `grace`. After that it returns `Ok`.
    pub fn wait_then_continue(&self, pause: Pause, grace: Seconds) -> StepResult {
        let pause = Pause { limit: WaitLimit::ContinueAfter(grace), ..pause };
        if pause.is_over(self) { Ok(()) } else { pause.halt() }
    }

    /// Whether we wrote the target so recently that it must exist, whatever a read says.
    pub fn expects(&self, target: &Target) -> bool {
        self.undoing.as_ref().map_or_else(|| self.is_fresh(target), |forward| forward.wrote)
    }

    pub fn is_fresh(&self, target: &Target) -> bool {
        self.plan.fresh.contains(target)
    }

    /// Whether an earlier write of this step worked, or may have.
    pub fn has_tried(&self) -> bool {
        self.entry.wrote || self.entry.in_doubt_until.is_some()
    }

    /// Call this before a write whose undo or retry needs the memo, in case the function dies.
    pub async fn save_memo(&mut self) -> StepResult {
        if self.entry.save(self.env).await? { Ok(()) } else { Err(Halt::Overtaken) }
    }

    pub fn is_out_of_time(&self) -> bool {
        self.env.now() >= self.invoked_at.plus(INVOCATION_BUDGET)
    }
}
