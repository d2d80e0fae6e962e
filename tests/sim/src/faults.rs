//! What goes wrong with a call: at random, by a test's rule, or because a rate limit is spent.

use std::collections::BTreeMap;

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use settle_core::ports::AwsError;

use crate::{
    Actor,
    aws::{ACCOUNT, Millis, Span},
};

/// Those of a deployment's resources, as an action starts.
pub const SERVICES: [&str; 9] = ["iam:", "ec2:", "lambda:", "s3:", "sqs:", "sns:", "kms:", "ecs:", "autoscaling:"];

#[derive(Default)]
pub struct Faults {
    /// The chance of each mishap on a call to the [`SERVICES`].
    pub on_services: Vec<(Mishap, f64)>,
    /// The same for the table, the workflow and the bus.
    pub on_platform: Vec<(Mishap, f64)>,
    /// The chance that Lambda runs an invocation a second time.
    pub duplicates: f64,
    /// The chance that Lambda refuses an invocation.
    pub refused_invocations: f64,
    /// The chance that an execution's status event never arrives.
    pub lost_status_events: f64,
    /// The most by which one process's clock is ahead or behind.
    pub skew: Millis,
    /// Of one call to the [`SERVICES`].
    pub latency: Span,
    pub rules: Vec<Rule>,
    pub rate_limits: Option<RateLimits>,
    /// Throttles one in so many calls to the [`SERVICES`], in strict rotation. Zero throttles none.
    pub throttles_one_in: u64,
    calls_in_rotation: u64,
    /// How often each mishap happened.
    pub fired: BTreeMap<Mishap, u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mishap {
    Deny,
    ExpireCredentials,
    Throttle,
    /// A 500, and nothing happened.
    Fail,
    LoseRequest,
    LoseReply,
    /// No reply, and the write lands later, but while its lease still holds.
    LandLate,
    /// A create lands minutes later. Any other write is treated as [`Self::LandLate`].
    LandVeryLate,
    CrashBefore,
    CrashAfter,
}

/// Applies a mishap to some of the calls that the state machine's functions make.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The start of an action, such as `iam:Attach`; empty matches every call.
    pub action: &'static str,
    /// The start of a function's name.
    pub function: &'static str,
    pub mishap: Mishap,
    /// Matching calls to let through first.
    pub skip: usize,
    pub times: usize,
    /// When it fired, and on which action.
    pub hits: Vec<(Millis, &'static str)>,
}

impl Rule {
    pub fn always(mishap: Mishap, action: &'static str) -> Self {
        Self { action, function: "", mishap, skip: 0, times: usize::MAX, hits: Vec::new() }
    }

    pub fn once(mishap: Mishap, action: &'static str, skip: usize) -> Self {
        Self { skip, times: 1, ..Self::always(mishap, action) }
    }

    fn fires(&mut self, action: &'static str, now: Millis) -> bool {
        if !action.starts_with(self.action) || self.hits.len() >= self.times {
            return false;
        }
        if self.skip > 0 {
            self.skip -= 1;
            return false;
        }
        self.hits.push((now, action));
        true
    }
}

impl Faults {
    pub fn draw(&mut self, action: &'static str, actor: &Actor, now: Millis, rng: &mut ChaCha8Rng) -> Option<Mishap> {
        let chances = if is_platform(action) { &self.on_platform } else { &self.on_services };
        let counts = self.throttles_one_in > 0 && !is_platform(action);
        self.calls_in_rotation += u64::from(counts);
        let in_rotation = counts && self.calls_in_rotation.is_multiple_of(self.throttles_one_in);
        let mut rules =
            self.rules.iter_mut().filter(|rule| actor.run.is_some() && actor.function.starts_with(rule.function));
        let mishap = rules
            .find_map(|rule| rule.fires(action, now).then_some(rule.mishap))
            .or(in_rotation.then_some(Mishap::Throttle))
            .or_else(|| chances.iter().find(|(_, chance)| rng.random_bool(*chance)).map(|(mishap, _)| *mishap))?;
        *self.fired.entry(mishap).or_default() += 1;
        Some(mishap)
    }

    /// Stops everything that is random, and every rule.
    pub fn heal(&mut self) {
        let fired = std::mem::take(&mut self.fired);
        *self = Self { skew: self.skew, latency: self.latency, fired, ..Self::default() };
    }
}

pub fn is_platform(action: &str) -> bool {
    !SERVICES.iter().any(|service| action.starts_with(service))
}

impl Mishap {
    /// The answer, for those mishaps that are one.
    pub fn error(self, action: &str) -> AwsError {
        let service = action.split(':').next().unwrap_or_default();
        let denial = || {
            format!(
                "User: arn:aws:sts::{ACCOUNT}:assumed-role/settle/function is not authorized to perform: {action} on \
                 resource: * with an explicit deny in a service control policy"
            )
        };
        let (status, code, message) = match (self, service) {
            (Self::Deny, "ec2") => (
                403,
                "UnauthorizedOperation",
                format!("You are not authorized to perform this operation. {}", denial()),
            ),
            (Self::Deny, "iam" | "s3" | "sqs" | "autoscaling") => (403, "AccessDenied", denial()),
            (Self::Deny, "sns") => (403, "AuthorizationError", denial()),
            (Self::Deny, _) => (403, "AccessDeniedException", denial()),
            (Self::ExpireCredentials, "ec2") => (400, "RequestExpired", "Request has expired.".into()),
            (Self::ExpireCredentials, _) => {
                (403, "ExpiredToken", "The security token included in the request is expired".into())
            }
            (Self::Throttle, "iam" | "autoscaling") => (400, "Throttling", "Rate exceeded".into()),
            (Self::Throttle, "sqs") => (403, "RequestThrottled", "Request is throttled.".into()),
            (Self::Throttle, "sns") => (429, "Throttled", "Rate exceeded".into()),
            (Self::Throttle, "ec2") => (503, "RequestLimitExceeded", "Request limit exceeded.".into()),
            (Self::Throttle, "lambda") => (429, "TooManyRequestsException", "Rate exceeded".into()),
            (Self::Throttle, "s3") => (503, "SlowDown", "Please reduce your request rate.".into()),
            (Self::Throttle, _) => (400, "ThrottlingException", "Rate exceeded".into()),
            (Self::Fail, "iam") => (500, "ServiceFailure", "The request processing has failed.".into()),
            (Self::Fail, _) => (500, "InternalFailure", "The request processing has failed.".into()),
            _ => return AwsError::unanswered(action, "the request timed out"),
        };
        AwsError::new(action, status, code, message)
    }
}

/// A token bucket for each action, and for each partition of the table.
#[derive(Default)]
pub struct RateLimits {
    /// Tokens left, and when they were counted.
    buckets: BTreeMap<String, (f64, Millis)>,
    pub refusals: BTreeMap<&'static str, u64>,
    /// The tokens that each bucket has given out.
    spent: BTreeMap<(&'static str, String), f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub burst: f64,
    pub per_second: f64,
}

impl RateLimits {
    /// AWS's published figures for us-east-1. IAM publishes none, so its two are guesses.
    pub fn of(action: &str) -> Rate {
        let (burst, per_second) = match action {
            "ec2:RunInstances" => (5, 2),
            "lambda:GetFunction" => (100, 100),
            "states:StartExecution" => (1300, 300),
            "sts:AssumeRole" => (600, 600),
            "states:DescribeExecution" => (300, 15),
            "events:PutEvents" => (10_000, 10_000),
            "dynamodb:GetItem" | "dynamodb:Query" => (3000, 3000),
            _ if action.starts_with("dynamodb:") => (1000, 1000),
            _ if action.starts_with("ec2:Describe") => (100, 20),
            _ if action.starts_with("ec2:") => (50, 5),
            _ if action.starts_with("lambda:") => (15, 15),
            _ if action.starts_with("ecs:Describe") || action.starts_with("ecs:List") => (50, 20),
            _ if action.starts_with("autoscaling:Describe") => (40, 20),
            _ if action.starts_with("iam:Get") || action.starts_with("iam:List") => (30, 15),
            _ => (10, 5),
        };
        Rate { burst: burst.into(), per_second: per_second.into() }
    }

    /// `scope` tells buckets of one action apart.
    pub fn admit(&mut self, action: &'static str, scope: &str, cost: f64, now: Millis) -> bool {
        let rate = Self::of(action);
        let (tokens, counted_at) = self.buckets.entry(format!("{action} {scope}")).or_insert((rate.burst, now));
        *tokens = rate.burst.min(*tokens + (now - *counted_at) as f64 * rate.per_second / 1000.0);
        *counted_at = now;
        if *tokens < cost {
            *self.refusals.entry(action).or_default() += 1;
            return false;
        }
        *tokens -= cost;
        *self.spent.entry((action, scope.into())).or_default() += cost;
        true
    }

    /// For each bucket, how many seconds it takes to refill what it has given out, the busiest first.
    pub fn busiest(&self) -> Vec<(&'static str, &str, f64)> {
        let seconds = self
            .spent
            .iter()
            .map(|((action, scope), spent)| (*action, scope.as_str(), spent / Self::of(action).per_second));
        let mut seconds: Vec<_> = seconds.collect();
        seconds.sort_by(|one, other| other.2.total_cmp(&one.2));
        seconds
    }
}
