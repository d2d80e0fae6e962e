//! One try at one step, and the ways in which it can stop short.

use settle_spec::Seconds;

use crate::{
    classify::Class,
    env::Env,
    model::{
        AwsError, AwsResult, Entry, Error, Fault, Grace, INVOCATION_BUDGET, Kind, LANDING_TIME, Plan, READ_LAG, Run,
        SHORT_GRACE, Target, Time, WaitReason,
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
    pub reason: WaitReason,
    pub limit: WaitLimit,
    /// Its grace period does not end before this time.
    pub lasts_until: Option<Time>,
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

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        if let Error::Aws(error) = error {
            Self::Aws(error)
        } else if error.may_pass() {
            Pause::new(WaitReason::OtherChange).into()
        } else {
            Self::Fail(error.into())
        }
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
    pub fn new(reason: WaitReason) -> Self {
        Self { reason, limit: WaitLimit::Deadline, lasts_until: None, error: None }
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

    pub fn lasting_until(self, lasts_until: Option<Time>) -> Self {
        Self { lasts_until, ..self }
    }

    /// Whether its grace period has run out.
    pub fn is_over(&self, attempt: &Attempt<'_>) -> bool {
        let now = attempt.env.now();
        let since = self.grace_since(&attempt.entry);
        match self.limit {
            WaitLimit::Deadline => false,
            WaitLimit::FailAfter(grace, _) | WaitLimit::ContinueAfter(grace) => {
                now >= since.unwrap_or(now).plus(grace) && Some(now) >= self.lasts_until
            }
        }
    }

    /// Starts the clock of its grace period, if it has one that is not running yet.
    pub fn start_grace(&self, entry: &mut Entry, now: Time) {
        if !matches!(self.limit, WaitLimit::Deadline) && self.grace_since(entry).is_none() {
            let begun = entry.wait.as_ref().filter(|wait| wait.what == self.reason.explain().1);
            let since = begun.and_then(|wait| wait.grace_since).unwrap_or(now);
            entry.graces.push(Grace { reason: self.reason.clone(), code: self.code().cloned(), since });
        }
    }

    fn grace_since(&self, entry: &Entry) -> Option<Time> {
        let is_its_own = |grace: &&Grace| grace.reason == self.reason && grace.code.as_ref() == self.code();
        entry.graces.iter().find(is_its_own).map(|grace| grace.since)
    }

    fn code(&self) -> Option<&String> {
        self.error.as_ref().map(|error| &error.code)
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
                self.entry.in_doubt_until = Some(self.env.now().plus(LANDING_TIME));
            }
            Err(_) => {}
        }
        result
    }

    /// Makes a write that removes something. "Not found" counts as done, unless it may be too new for IAM to see.
    pub async fn remove(&mut self, target: &Target, call: impl Future<Output = AwsResult<()>>) -> StepResult {
        match self.write(call).await {
            Err(error) if error.is(Class::NotFound) => {
                if self.undoing.is_none() && !self.is_fresh(target) {
                    return Ok(());
                }
                self.entry.memo.unseen = self.expects(target) && !self.has_tried();
                let grace = if self.entry.memo.unseen { SHORT_GRACE } else { 0 };
                let pause = Pause::new(WaitReason::RemovalUnseen).on(&error);
                self.wait_then_continue(pause.lasting_until(self.may_be_stale_until(target)), grace)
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

    /// Call this after a write that the step must now wait for anew.
    pub fn restart_grace(&mut self, reason: &WaitReason) {
        self.entry.graces.retain(|grace| grace.reason != *reason);
    }

    /// Whether we wrote the target so recently that it must exist, whatever a read says.
    pub fn expects(&self, target: &Target) -> bool {
        self.undoing.as_ref().map_or_else(|| self.is_fresh(target), |forward| forward.wrote)
    }

    /// Until when AWS may answer from before our last write to the target.
    pub fn may_be_stale_until(&self, target: &Target) -> Option<Time> {
        let written_at = match &self.undoing {
            Some(forward) => {
                let last_try = forward.wait.as_ref().map(|wait| wait.last_seen_at).or(forward.started_at);
                forward.ended_at.max(last_try).max(Some(forward.quiet_at()))
            }
            // A holding has no time if it is new, or if this plan restarts its drain.
            None => (self.plan.holdings.iter())
                .filter(|holding| holding.target() == *target)
                .filter_map(|holding| holding.written_at.or(self.run.progress.committed_at))
                .max(),
        };
        written_at.map(|at| at.plus(READ_LAG))
    }

    pub fn is_fresh(&self, target: &Target) -> bool {
        self.plan.fresh.contains(target)
    }

    /// Whether an earlier write of this step worked, or may have.
    pub fn has_tried(&self) -> bool {
        self.entry.wrote || self.entry.in_doubt_until.is_some()
    }

    /// We never overwrite somebody else's change. A step fails the run, and an undo ends with a warning.
    pub fn yield_to_other_change(&mut self, what: String) -> StepResult {
        if self.undoing.is_some() {
            self.entry.memo.warning = Some(format!("{what}; it was left so"));
            return Ok(());
        }
        Err(Kind::Conflict.fault(what).hint("Their change is untouched. Apply again once it is released.").into())
    }

    /// Ends a step whose target somebody has deleted. That leaves an undo nothing to do.
    pub fn end_without(&self, what: String) -> StepResult {
        let fault = Kind::Conflict.fault(format!("{what} was deleted during the run"));
        if self.undoing.is_some() { Ok(()) } else { Err(fault.hint("Apply again without it.").into()) }
    }

    /// Makes the write that switches a service or a group, and records when. Its undo needs that to tell a stale read.
    pub async fn switch<T>(&mut self, call: impl Future<Output = AwsResult<T>>) -> Result<AwsResult<T>, Halt> {
        let earlier = self.entry.memo.switched_at.replace(self.env.now());
        self.save_memo().await?;
        let result = self.write(call).await;
        if result.is_err() && !self.unanswered {
            self.entry.memo.switched_at = earlier;
        }
        Ok(result)
    }

    /// In an undo that finds nothing to undo: halts for as long as that read may be from before the switch.
    pub fn outwait_stale_switch(&self, reason: WaitReason) -> StepResult {
        let Some(forward) = self.undoing.as_ref().filter(|_| self.entry.memo.switched_at.is_none()) else {
            return Ok(());
        };
        let until = forward.memo.switched_at.map(|at| at.max(forward.quiet_at()).plus(SHORT_GRACE));
        self.wait_then_continue(Pause::new(reason).lasting_until(until), 0)
    }

    /// Call this before a write whose undo or retry needs the memo, in case the function dies.
    pub async fn save_memo(&mut self) -> StepResult {
        if self.entry.save(self.env).await? { Ok(()) } else { Err(Halt::Overtaken) }
    }

    pub fn is_out_of_time(&self) -> bool {
        self.env.now() >= self.invoked_at.plus(INVOCATION_BUDGET)
    }
}
