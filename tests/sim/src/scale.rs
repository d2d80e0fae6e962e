//! Many deployments at once, under AWS's rate limits.

use std::fmt;

use futures::future::join_all;
use serde_json::{Value, json};
use settle_core::api::Status;

use crate::{
    Broken, RateLimits, Sim, World,
    account::{SHARED, allow, aws_policy},
    aws::{Delays, EPOCH, Millis, Span},
    simulate, sleep,
};

/// How long one write to IAM takes, and so how fast one role can be written to.
const CALL: Millis = 150;

#[derive(Clone, Copy, Debug)]
pub enum Load {
    /// Each deployment makes a policy, a role, a profile and an instance.
    Burst,
    /// Each attaches a policy to the same role.
    OneRole,
}

pub struct Measured {
    pub load: Load,
    pub deployments: usize,
    pub succeeded: usize,
    pub seconds: f64,
    /// What the tightest limit allows, and its name.
    pub best: (f64, &'static str),
    /// To IAM and EC2.
    pub calls: u64,
    pub throttled: u64,
    pub invocations: u64,
    pub most_concurrent: usize,
    /// The longest that a run took once it had started.
    pub longest_run: f64,
}

impl Measured {
    pub fn efficiency(&self) -> f64 {
        self.best.0 / self.seconds
    }

    pub fn throttled_share(&self) -> f64 {
        self.throttled as f64 / self.calls as f64
    }

    /// None lost or starved, no retry storm, and four fifths of the throughput that the limits allow.
    pub fn meets_targets(&self) -> bool {
        self.succeeded == self.deployments && self.throttled_share() < 0.5 && self.efficiency() >= 0.8
    }
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { load, deployments, succeeded, seconds, best: (best, limit), calls, .. } = self;
        writeln!(f, "{load:?}: {succeeded} of {deployments} succeeded in {seconds:.0} s of virtual time")?;
        writeln!(f, "  {limit} allows {best:.0} s: {:.0}% of the possible throughput", self.efficiency() * 100.0)?;
        writeln!(f, "  {calls} calls to IAM and EC2, {:.0}% of them throttled", self.throttled_share() * 100.0)?;
        let Self { invocations, most_concurrent, longest_run, .. } = self;
        write!(
            f,
            "  {invocations} invocations, at most {most_concurrent} at once; the longest run took {longest_run:.0} s"
        )
    }
}

/// All the deployments arrive within ten seconds.
pub fn measure(load: Load, deployments: usize, max_concurrent_runs: usize, trace: bool) -> Result<Measured, Broken> {
    simulate(1, trace, async |sim| {
        set_conditions(&mut sim.world());
        sim.world().installation.max_concurrent_runs = max_concurrent_runs;
        let arrivals = (0..deployments).map(|number| tokio::spawn(arrive(sim.clone(), load, number)));
        join_all(arrivals.collect::<Vec<_>>()).await;
        while sim.world().audit.ended.len() < deployments && sim.now() < 86_400_000 {
            sleep(1000).await;
        }
        let measured = sim.world().measured(load, deployments);
        sim.come_to_rest().await;
        measured
    })
}

pub(crate) fn set_conditions(world: &mut World) {
    let (iam, consumer) = (Span(0, 1_000), Span(2_000, 8_000));
    world.aws.delays = Delays { iam, iam_to_ec2: consumer, boot: Span(3_000, 10_000), ..Delays::default() };
    world.faults.latency = Span(CALL, CALL);
    world.faults.rate_limits = Some(RateLimits::default());
}

async fn arrive(sim: Sim, load: Load, number: usize) {
    let name = format!("team-{number}");
    sleep(sim.random(0..10_000)).await;
    if let Err(rejection) = sim.submit(&sim.request(&name, sim.order(&name, &spec(load, number)))).await {
        sim.world().broken(format!("{name} was lost: {rejection}"));
    }
}

pub(crate) fn spec(load: Load, number: usize) -> Value {
    match load {
        Load::Burst => json!({
            "policies": {"read": {"document": allow("s3:GetObject")}},
            "roles": {"app": {"trust": ["ec2.amazonaws.com"], "policies": ["read"]}},
            "instanceProfiles": {"app": {"role": "app"}},
            "instances": {"web": {"instanceProfile": "app", "imageId": "ami-0000000000000000a", "instanceType": "t3.micro"}},
        }),
        // A role holds ten policies, so many deployments claim each.
        Load::OneRole => json!({"attachments": {"logs": {"role": SHARED, "policies": [aws_policy(1 + number % 9)]}}}),
    }
}

impl World {
    fn measured(&self, load: Load, deployments: usize) -> Measured {
        let is_service = |action: &str| action.starts_with("iam:") || action.starts_with("ec2:");
        let refusals = self.faults.rate_limits.iter().flat_map(|limits| &limits.refusals);
        let ended = &self.audit.ended;
        let lengths = ended.iter().filter_map(|run| Some(run.ended_at?.since(run.started_at?).as_secs_f64()));
        let (each, limit) = match load {
            Load::Burst => (1.0 / RateLimits::of("ec2:RunInstances").per_second, "RunInstances' rate"),
            Load::OneRole => (1.0 / RateLimits::of("iam:AttachRolePolicy").per_second, "AttachRolePolicy's rate"),
        };
        // Even the last one has to wait out `settle`.
        let settle = f64::from(settle_spec::Options::default().settle);
        Measured {
            load,
            deployments,
            succeeded: ended.iter().filter(|run| run.status == Status::Succeeded).count(),
            seconds: ended.iter().filter_map(|run| run.ended_at).max().unwrap_or(EPOCH).since(EPOCH).as_secs_f64(),
            best: (deployments as f64 * each + settle, limit),
            calls: self.usage.calls_to("iam:") + self.usage.calls_to("ec2:"),
            throttled: refusals.filter(|(action, _)| is_service(action)).map(|(_, count)| count).sum(),
            invocations: self.usage.invocations,
            most_concurrent: self.usage.most_running,
            longest_run: lengths.fold(0.0, f64::max),
        }
    }
}
