//! One try at one step, and the ways in which it can stop short.

use settle_spec::Seconds;

use crate::{
    Class, Env, Fault, Time, classify,
    limits::{INVOCATION_BUDGET, LEASE, SHORT_GRACE},
    plan::Plan,
    ports::{AwsError, AwsResult},
    store::{Entry, Run, Stored, WaitCause},
    target::Target,
};

pub struct Attempt<'a> {
    pub env: &'a Env,
    pub run: &'a Run,
    pub plan: &'a Plan,
    pub entry: Stored<Entry>,
    /// When this is an undo: what the step did going forward.
    pub undoing: Option<Entry>,
    pub invoked_at: Time,
    /// A write of this attempt went unanswered.
    pub unanswered: bool,
}

pub type StepResult = Result<(), Halt>;

pub enum Halt {
    /// An error that the op has no opinion on: its class decides.
    Aws(AwsError),
    Pause(Box<Pause>),
    Fail(Fault),
    /// Another invocation has taken over the step.
    Overtaken,
}

pub struct Pause {
    pub what: String,
    pub cause: WaitCause,
    pub patience: Patience,
    pub error: Option<AwsError>,
}

pub enum Patience {
    UntilDeadline,
    ThenFail(Seconds, Fault),
    ThenGoOn(Seconds),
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
        Self { what: what.into(), cause, patience: Patience::UntilDeadline, error: None }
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
        Self { patience: Patience::ThenFail(grace, fault), ..self }
    }

    /// Whether its grace has run out.
    pub fn is_over(&self, at: &Attempt<'_>) -> bool {
        let now = at.env.now();
        let since = at.entry.wait.as_ref().filter(|wait| wait.what == self.what).and_then(|wait| wait.grace_since);
        match self.patience {
            Patience::UntilDeadline => false,
            Patience::ThenFail(grace, _) | Patience::ThenGoOn(grace) => now >= since.unwrap_or(now).plus(grace),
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
            Err(error) if classify(error) == Class::ServerFault => {
                self.unanswered = true;
                self.entry.in_doubt_until = Some(self.env.now().plus(LEASE));
            }
            Err(_) => {}
        }
        result
    }

    /// A write that takes something away. "Not found" means done, unless IAM may not have seen it arrive.
    pub async fn remove(&mut self, target: &Target, call: impl Future<Output = AwsResult<()>>) -> StepResult {
        match self.write(call).await {
            Err(error) if classify(&error) == Class::NotFound => {
                if self.expects(target) && !self.has_tried() {
                    self.entry.memo.unseen = true;
                    let what = "IAM cannot see yet what is to be removed";
                    return self.wait_then_go_on(Pause::propagation(what).on(&error), SHORT_GRACE);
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

    /// Waits for up to `grace`, and then lets the step go on.
    pub fn wait_then_go_on(&self, pause: Pause, grace: Seconds) -> StepResult {
        let pause = Pause { patience: Patience::ThenGoOn(grace), ..pause };
        if pause.is_over(self) { Ok(()) } else { pause.halt() }
    }

    /// Whether our own journal says that it is there, whatever a read says.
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

    /// Stores the memo before a write whose undo will need it.
    pub async fn remember(&mut self) -> StepResult {
        if self.entry.save(self.env).await? { Ok(()) } else { Err(Halt::Overtaken) }
    }

    pub fn is_out_of_time(&self) -> bool {
        self.env.now() >= self.invoked_at.plus(INVOCATION_BUDGET)
    }

    /// Ends the step as done, with a word to the user.
    pub fn leave(&mut self, warning: String) -> StepResult {
        self.entry.memo.warning = Some(warning);
        Ok(())
    }
}
