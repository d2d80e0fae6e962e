//! One invocation of one function: its clock, its 30 seconds, and the unreliable wire to AWS.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use rand::Rng;
use settle_core::{
    Env,
    limits::FUNCTION_TIMEOUT,
    ports::{AwsError, AwsResult},
};
use tokio::sync::Notify;

use crate::{
    Sim, Trouble, World,
    aws::{Aws, Millis, Span, Subject},
    faults::{Mishap, is_platform},
    members::HOME,
    promises::WriteCall,
    sleep,
};

const TIMEOUT: Millis = FUNCTION_TIMEOUT as Millis * 1000;
const PLATFORM_LATENCY: Span = Span(2, 8);
const STS_LATENCY: Span = Span(20, 60);
const SLOW_LATENCY: Span = Span(2_000, 4_000);
/// How long after it was sent a write to a deployment's resources may land, less what two clocks can differ by.
const LATEST_LANDING: Millis = 33_000;
/// How long an adapter waits for a reply that does not come.
const PATIENCE: Span = Span(100, 4_000);
const VERY_LATE: Span = Span(40_000, 150_000);
/// An account's default for all its functions together.
const MAX_CONCURRENCY: usize = 1000;

/// Who is running.
#[derive(Clone, Debug)]
pub struct Actor {
    pub function: &'static str,
    /// The deployment and the run, inside the state machine.
    pub run: Option<RunKey>,
    pub undo: bool,
}

pub type RunKey = (String, String);

impl Actor {
    pub fn outside_runs(function: &'static str) -> Self {
        Self { function, run: None, undo: false }
    }
}

/// An invocation's connection to one account and region.
#[derive(Clone)]
pub(crate) struct Process {
    running: Arc<Running>,
    pub sim: Sim,
    region: Arc<str>,
}

pub(crate) struct Running {
    pub actor: Actor,
    pub id: u64,
    pub skew: i64,
    /// The checkers' own look at the table, which takes no time and never fails.
    pub is_probe: bool,
    started_at: Millis,
    crashed: Notify,
}

impl std::ops::Deref for Process {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.running
    }
}

/// When a call lands, as against the time for which its sender holds it in doubt.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Landing {
    InTime,
    /// Only a create is ever this late.
    AfterTimeout,
}

/// Frees the invocation's share of the concurrency, however it ends.
struct Slot<'a>(&'a Sim, &'a Process);

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut world = self.0.world();
        world.usage.running -= 1;
        world.usage.running_time += world.aws.now - self.1.started_at;
        world.running_functions.remove(&self.1.id);
    }
}

impl Sim {
    /// Runs `handler` as Lambda would. `Err` is the name that Step Functions gives to a death.
    pub async fn invoke<F: Future>(
        &self,
        actor: Actor,
        handler: impl FnOnce(Env) -> F,
    ) -> Result<F::Output, &'static str> {
        let process = self.with(|world| {
            if world.chance(world.faults.refused_invocations) || world.usage.running >= MAX_CONCURRENCY {
                return Err("Lambda.TooManyRequestsException");
            }
            world.usage.invocations += 1;
            world.usage.running += 1;
            world.usage.most_running = world.usage.most_running.max(world.usage.running);
            world.running_functions.insert(world.usage.invocations, actor.function);
            Ok(Process::new(self, world, actor, false))
        })?;
        let _slot = Slot(self, &process);
        let handler = AssertUnwindSafe(Box::pin(handler(process.env()))).catch_unwind();
        tokio::select! {
            biased;
            () = process.crashed.notified() => Err("Runtime.ExitError"),
            ended = handler => ended.map_err(|_| {
                self.world().broken(format!("{} panicked", process.actor.function));
                "Runtime.ExitError"
            }),
            () = sleep(TIMEOUT) => Err("Sandbox.Timedout"),
        }
    }

    /// Asks the core a question at once, with no faults.
    pub fn probe<F: Future>(&self, question: impl FnOnce(Env) -> F) -> F::Output {
        let process = self.with(|world| Process::new(self, world, Actor::outside_runs("probe"), true));
        question(process.env()).now_or_never().expect("a probe never waits")
    }
}

impl Process {
    fn new(sim: &Sim, world: &mut World, actor: Actor, is_probe: bool) -> Self {
        let most = if is_probe { 0 } else { world.faults.skew as i64 };
        let skew = if most == 0 { 0 } else { world.aws.rng.random_range(-most..=most) };
        world.disturbs("Skew", skew != 0);
        let (id, started_at) = (world.usage.invocations, world.aws.now);
        let running = Arc::new(Running { actor, id, skew, is_probe, started_at, crashed: Notify::new() });
        Self { running, sim: sim.at(HOME), region: world.installation.account.region.as_str().into() }
    }

    pub fn in_scope(&self, sim: Sim, region: &str) -> Self {
        Self { running: self.running.clone(), sim, region: region.into() }
    }

    fn env(&self) -> Env {
        let port = Arc::new(self.clone());
        let mut world = self.sim.world();
        let cold_starts = world.cold_starts;
        let is_cold = !self.is_probe && world.chance(cold_starts);
        let World { warm, installation, reach, .. } = &mut *world;
        // A cold start knows nothing, and the containers that are warm stay so.
        let fresh = || Env::new(installation.clone(), port.clone(), port.clone());
        let mut env = if is_cold { fresh() } else { warm.get_or_insert_with(fresh).clone() };
        env.host = port.clone();
        env.table = port.clone();
        env.reach = Arc::new(reach.clone());
        env.workflow = Some(port.clone());
        env.events = Some(port.clone());
        env.stack_replies = Some(port);
        self.connect_services(&mut env);
        env
    }

    pub fn connect_services(&self, env: &mut Env) {
        let port = Arc::new(self.clone());
        env.iam = Some(port.clone());
        env.ec2 = Some(port.clone());
        env.lambda = Some(port.clone());
        env.s3 = Some(port.clone());
        env.iam_reader = Some(port.clone());
        env.ec2_reader = Some(port.clone());
        env.lambda_reader = Some(port.clone());
        env.s3_reader = Some(port.clone());
        env.sqs = Some(port.clone());
        env.sns = Some(port.clone());
        env.kms = Some(port.clone());
        env.ecs = Some(port.clone());
        env.auto_scaling = Some(port.clone());
        env.sqs_reader = Some(port.clone());
        env.sns_reader = Some(port.clone());
        env.kms_reader = Some(port.clone());
        env.ecs_reader = Some(port.clone());
        env.auto_scaling_reader = Some(port.clone());
        env.alarms = Some(port.clone());
        env.connector = Some(port);
    }

    /// A read of all that there is. In any region but the account's one, that is nothing.
    pub async fn list<T>(
        &self,
        action: &'static str,
        look: impl FnOnce(&mut Aws) -> AwsResult<Vec<T>>,
    ) -> AwsResult<Vec<T>> {
        if self.is_in_region(action) {
            return self.read(action, look).await;
        }
        self.call(action, |_| Ok(Vec::new())).await
    }

    fn is_in_region(&self, action: &str) -> bool {
        action.starts_with("iam:") || action.starts_with("s3:") || *self.region == self.sim.world().aws.account.region
    }

    fn check_region(&self, action: &str) {
        if !self.is_in_region(action) {
            self.sim.world().broken(format!("promise 7: {} called {action} in {}", self.actor.function, self.region));
        }
    }

    pub async fn read<T>(&self, action: &'static str, look: impl FnOnce(&mut Aws) -> AwsResult<T>) -> AwsResult<T> {
        if self.is_probe {
            return self.sim.world().aws.truly(look).map_err(|error| AwsError { action: action.into(), ..error });
        }
        self.check_region(action);
        self.call(action, |world| {
            world.admit_in_account(action)?;
            look(&mut world.aws)
        })
        .await
    }

    /// A call that lands before its reply is due, or never.
    pub async fn call<T>(&self, action: &'static str, land: impl FnOnce(&mut World) -> AwsResult<T>) -> AwsResult<T> {
        if self.is_probe {
            return land(&mut self.sim.world());
        }
        let (mishap, latency) = self.send(action).await?;
        sleep(latency).await;
        let reply = land(&mut self.sim.world());
        self.receive(action, mishap, reply).await
    }

    /// A call that lands even if this process has stopped waiting for it, or has died.
    pub async fn post<T: Send + 'static>(
        &self,
        action: &'static str,
        subjects: &[Subject],
        land: impl FnOnce(&Self, Landing) -> AwsResult<T> + Send + 'static,
    ) -> AwsResult<T> {
        let (mishap, latency) = self.send(action).await?;
        let is_late = matches!(mishap, Some(Mishap::LandLate | Mishap::LandVeryLate));
        if is_platform(action) && !is_late {
            sleep(latency).await;
            return self.receive(action, mishap, land(self, Landing::InTime)).await;
        }
        let rest_of_life = (self.started_at + TIMEOUT).saturating_sub(self.sim.now());
        let window = if is_platform(action) { rest_of_life } else { LATEST_LANDING };
        let delay = match mishap {
            Some(Mishap::LandVeryLate) if is_create(action) => VERY_LATE.draw(&mut self.sim.world().aws.rng),
            _ if is_late => Span(latency, window).draw(&mut self.sim.world().aws.rng),
            _ => latency,
        };
        self.sim.world().write_sent(&self.actor, subjects, delay.min(window));
        let landing = if delay > window.max(latency) { Landing::AfterTimeout } else { Landing::InTime };
        let process = self.clone();
        let landed = tokio::spawn(async move {
            sleep(delay).await;
            land(&process, landing)
        });
        let reply = match is_late {
            true => Err(Mishap::LandLate.error(action)),
            false => landed.await.expect("the simulated AWS does not panic"),
        };
        self.receive(action, mishap, reply).await
    }

    /// A write to a deployment's resources, which the checkers watch.
    pub async fn write<T: Send + 'static>(
        &self,
        action: &'static str,
        subjects: Vec<Subject>,
        change: impl FnOnce(&mut Aws) -> AwsResult<T> + Send + 'static,
    ) -> AwsResult<T> {
        self.check_region(action);
        let watched = subjects.clone();
        self.post(action, &subjects, move |process, landing| {
            let mut world = process.sim.world();
            world.admit_in_account(action)?;
            world.refuse_overlap(action, &watched)?;
            let call = WriteCall {
                actor: &process.actor,
                action,
                subjects: &watched,
                invoked_at: process.started_at,
                is_late_create: landing == Landing::AfterTimeout,
            };
            world.watch(&call, change)
        })
        .await
    }

    /// Whatever keeps the request from arriving, or else what will befall it and how long it travels.
    async fn send(&self, action: &'static str) -> AwsResult<(Option<Mishap>, Millis)> {
        let (mishap, latency) = self.sim.with(|world| {
            *world.usage.calls.entry(action).or_default() += 1;
            world.usage.permissions.insert((self.actor.function, action));
            let latency = match action {
                "sts:AssumeRole" => STS_LATENCY,
                _ if is_platform(action) => PLATFORM_LATENCY,
                _ if world.meets(Trouble::Slow) => SLOW_LATENCY,
                _ => world.faults.latency,
            };
            let mishap = match is_platform(action) {
                false if world.meets(Trouble::Unreachable) => Some(Mishap::LoseRequest),
                false if world.meets(Trouble::Throttled) => Some(Mishap::Throttle),
                _ => world.faults.draw(action, &self.actor, world.aws.now, &mut world.aws.rng),
            };
            if let Some(mishap) = mishap {
                world.note(format_args!("  #{} {} {action}: {mishap:?}", self.id, self.actor.function));
            }
            (mishap, latency.draw(&mut world.aws.rng))
        });
        match mishap {
            Some(Mishap::CrashBefore) => self.crash().await,
            Some(Mishap::LoseRequest) => self.time_out(action).await,
            Some(refusal @ (Mishap::Deny | Mishap::ExpireCredentials | Mishap::Throttle | Mishap::Fail)) => {
                sleep(latency).await;
                Err(self.stamped(action, refusal.error(action)))
            }
            _ => Ok((mishap, latency)),
        }
    }

    async fn receive<T>(&self, action: &'static str, mishap: Option<Mishap>, reply: AwsResult<T>) -> AwsResult<T> {
        match mishap {
            None => reply.map_err(|error| self.stamped(action, error)),
            Some(Mishap::CrashAfter) => self.crash().await,
            Some(_) => {
                drop(reply);
                self.time_out(action).await
            }
        }
    }

    async fn crash<T>(&self) -> T {
        self.crashed.notify_one();
        std::future::pending().await
    }

    async fn time_out<T>(&self, action: &str) -> AwsResult<T> {
        sleep(self.sim.with(|world| PATIENCE.draw(&mut world.aws.rng))).await;
        Err(Mishap::LoseReply.error(action))
    }

    fn stamped(&self, action: &str, error: AwsError) -> AwsError {
        let error = AwsError { action: action.into(), request_id: Some(format!("request-{}", self.id)), ..error };
        self.sim.world().note(format_args!("  #{} {} {error}", self.id, self.actor.function));
        error
    }
}

fn is_create(action: &str) -> bool {
    matches!(action, "iam:CreateRole" | "iam:CreatePolicy" | "iam:CreateInstanceProfile" | "ec2:RunInstances")
}

impl World {
    /// Counts the call if the account has this trouble, and says whether it has.
    pub(crate) fn meets(&mut self, trouble: Trouble) -> bool {
        let has_it = self.account.trouble == Some(trouble);
        self.account.troubled_calls += u64::from(has_it);
        self.disturbs("MemberTrouble", has_it)
    }

    /// Each account has rate limits of its own.
    fn admit_in_account(&mut self, action: &'static str) -> AwsResult<()> {
        if self.faults.rate_limits.is_none() { Ok(()) } else { self.admit(action, &self.aws.account.id.clone(), 1.0) }
    }

    pub(crate) fn admit(&mut self, action: &'static str, scope: &str, cost: f64) -> AwsResult<()> {
        let now = self.aws.now;
        let admitted = self.faults.rate_limits.as_mut().is_none_or(|limits| limits.admit(action, scope, cost, now));
        if admitted { Ok(()) } else { Err(Mishap::Throttle.error(action)) }
    }

    fn refuse_overlap(&mut self, action: &str, subjects: &[Subject]) -> AwsResult<()> {
        let is_busy = |entity: String| self.account.busy_until.get(&entity).is_some_and(|until| self.aws.now < *until);
        if !subjects.iter().filter_map(Subject::lock).any(is_busy) {
            return Ok(());
        }
        self.usage.conflicts += 1;
        let message = "Another request updating the entity is in progress. Please try again later.";
        Err(AwsError::new(action, 409, "ConcurrentModification", message))
    }
}
