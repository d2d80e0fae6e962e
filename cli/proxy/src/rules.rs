//! Scripted faults, as tests and fault files write them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{aws_error::AwsError, duration_text};

/// An effect on the calls that match every given field. The earliest rule that fires takes the call.
///
/// ```
/// use settle_proxy::{Effect, Rule};
///
/// let rule = Rule::new(Effect::LoseReply).action("AttachRolePolicy").containing("shop").nth(2);
/// assert_eq!((rule.from, rule.times), (2, Some(1)));
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    pub effect: Effect,
    /// A signing name such as `dynamodb`. Without it, a rule covers the services that hold what specs declare.
    pub service: Option<String>,
    pub action: Option<String>,
    /// Part of the caller's name.
    pub caller: Option<String>,
    /// Texts that the call must all mention, in any case.
    #[serde(default)]
    pub contains: Vec<String>,
    #[serde(default)]
    pub writes_only: bool,
    /// The first matching call to affect, counted from 1.
    #[serde(default = "first_call")]
    pub from: u64,
    /// How many calls to affect. Without it, all.
    pub times: Option<u64>,
}

fn first_call() -> u64 {
    1
}

impl Rule {
    pub fn new(effect: Effect) -> Self {
        let contains = Vec::new();
        Self { effect, service: None, action: None, caller: None, contains, writes_only: false, from: 1, times: None }
    }

    pub fn service(self, service: impl Into<String>) -> Self {
        Self { service: Some(service.into()), ..self }
    }

    pub fn action(self, action: impl Into<String>) -> Self {
        Self { action: Some(action.into()), ..self }
    }

    pub fn caller(self, caller: impl Into<String>) -> Self {
        Self { caller: Some(caller.into()), ..self }
    }

    pub fn containing(mut self, text: impl Into<String>) -> Self {
        self.contains.push(text.into());
        self
    }

    pub fn writes_only(self) -> Self {
        Self { writes_only: true, ..self }
    }

    /// Affects only the `n`th matching call, counted from 1, unless [`Rule::times`] follows.
    pub fn nth(self, n: u64) -> Self {
        Self { from: n, times: Some(1), ..self }
    }

    pub fn times(self, times: u64) -> Self {
        Self { times: Some(times), ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    /// Refuses the call with this error.
    Error(AwsError),
    /// Refuses it as the service refuses a caller whose policies lack the action.
    Deny,
    DenyByBoundary,
    DenyByServiceControlPolicy,
    ExpiredToken,
    /// `InsufficientInstanceCapacity`. As on AWS, the refused launch binds its client token.
    NoCapacity,
    Throttle,
    ConcurrentModification,
    /// Closes the connection; the call never takes effect.
    Drop,
    /// The call takes effect; then the connection closes without a reply.
    LoseReply,
    /// Closes the connection at once; the call takes effect this much later.
    LandLate(#[serde(with = "duration_text")] Duration),
    /// Waits this long, then goes on as usual.
    Slow(#[serde(with = "duration_text")] Duration),
    /// Waits until the rule is released or removed, then goes on, even if the caller has given up.
    Hold,
    /// The call takes effect; its reply waits until the rule is released or removed.
    HoldReply,
    /// `RunInstances` succeeds, but the instance has no profile.
    LaunchWithoutProfile,
    /// `UpdateFunctionConfiguration` is accepted, changes nothing and ends `Failed` with this reason code.
    FailUpdate(String),
    /// `CreateService` or `UpdateService` is accepted, and every task of its rollout fails to start with this reason.
    FailTasks(String),
    /// The tasks of that rollout take this long to start, and those that it replaces as long to stop.
    SlowTasks(#[serde(with = "duration_text")] Duration),
    /// Adds this round trip: half on the way there, and half on the way back. Other rules still see the call.
    Latency(#[serde(with = "duration_text")] Duration),
    /// Throttles the calls beyond this many a second, for each action. Twice as many may come in a burst. Other rules
    /// still see the calls that it lets through.
    RateLimit(u32),
}

/// What a rule has done so far.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RuleStatus {
    pub id: u64,
    pub rule: Rule,
    pub matched: u64,
    /// A held call counts from the moment that it arrives.
    pub fired: u64,
    /// A released rule holds nothing and fires no more.
    pub released: bool,
}
