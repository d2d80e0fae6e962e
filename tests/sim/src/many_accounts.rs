//! Many member accounts at once, under the rate limits that they share and those that each has to itself.

use std::fmt;

use futures::future::join_all;
use settle_core::api::{RunView, Status};

use crate::{
    Broken, Sim, Trouble, World,
    aws::EPOCH,
    scale::{Load, set_conditions, spec},
    simulate, sleep,
};

/// The template's `ApiRateLimit`, at which the requests arrive.
const REQUESTS_PER_SECOND: u64 = 200;
/// AWS's defaults for an account in us-east-1.
const LAMBDA_CONCURRENCY: f64 = 1000.0;
const TRANSITIONS_PER_SECOND: f64 = 5000.0;
const LIMITS_SHOWN: usize = 5;
const TROUBLES: [Trouble; 4] = [Trouble::ShutOut, Trouble::Unreachable, Trouble::Throttled, Trouble::Slow];

#[derive(Clone, Copy, Debug)]
pub struct Estate {
    pub accounts: usize,
    /// Each makes a policy, a role, a profile and an instance.
    pub deployments_each: usize,
    /// Whether one account in ten is shut off, unreachable, throttled or slow throughout.
    pub some_fail: bool,
    pub max_member_runs: usize,
}

pub struct Measured {
    pub estate: Estate,
    /// The runs in accounts that have no trouble, and how many of those succeeded.
    pub healthy: (usize, usize),
    /// The runs in the other accounts that ended, and how many of those failed with a reason.
    pub troubled: (usize, usize),
    /// Until the last healthy run ended.
    pub seconds: f64,
    /// Until every healthy account had ended its first run.
    pub first_turns: f64,
    /// How long the work that was done by then takes at each limit that the accounts share, the tightest first.
    pub limits: Vec<(String, f64)>,
    /// Of the calls to STS.
    pub throttled_share: f64,
}

impl Measured {
    /// How much of the tightest limit was used.
    pub fn efficiency(&self) -> f64 {
        self.limits[0].1 / self.seconds
    }

    pub fn meets_targets(&self) -> bool {
        self.healthy.0 == self.healthy.1 && self.efficiency() >= 0.8
    }
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { estate, healthy: (runs, succeeded), troubled: (ended, failed), seconds, first_turns, .. } = self;
        writeln!(f, "{estate:?}")?;
        writeln!(f, "  {succeeded} of {runs} healthy runs succeeded in {seconds:.0} s of virtual time")?;
        writeln!(f, "  each healthy account had ended a run after {first_turns:.0} s")?;
        writeln!(f, "  {ended} runs ended in accounts with trouble, {failed} of them as failures")?;
        for (limit, needed) in &self.limits {
            writeln!(f, "  {limit} allows {needed:.0} s: {:.0}% of it was used", needed / seconds * 100.0)?;
        }
        write!(f, "  {:.1}% of the calls to STS were throttled", self.throttled_share * 100.0)
    }
}

pub fn measure(estate: Estate) -> Result<Measured, Broken> {
    simulate(1, false, async |sim| {
        set_conditions(&mut sim.world());
        sim.world().reach.max_member_runs = estate.max_member_runs;
        let member = |number| sim.add_member(&format!("{:012}", 200_000_000_000 + number), "us-east-1");
        let members: Vec<_> = (0..estate.accounts).map(member).collect();
        for (number, member) in members.iter().step_by(10).enumerate().filter(|_| estate.some_fail) {
            member.world().account.trouble = Some(TROUBLES[number % TROUBLES.len()]);
        }
        let (troubled, healthy): (Vec<_>, Vec<_>) = members.iter().partition(|it| it.world().account.trouble.is_some());

        let turns = (0..estate.deployments_each).flat_map(|_| &members).zip(0..);
        join_all(turns.map(|(member, number)| tokio::spawn(arrive(member.clone(), number))).collect::<Vec<_>>()).await;
        let is_done = |member: &&Sim| member.world().audit.ended.len() == estate.deployments_each;
        while !healthy.iter().all(is_done) && sim.now() < 86_400_000 {
            sleep(1000).await;
        }
        let (limits, throttled_share) = sim.world().shared_limits();
        sim.come_to_rest().await;

        let ended =
            |members: &[&Sim]| Vec::from_iter(members.iter().flat_map(|member| member.world().audit.ended.clone()));
        let end = |run: &RunView| run.ended_at.unwrap_or(EPOCH).since(EPOCH).as_secs_f64();
        let (well, unwell) = (ended(&healthy), ended(&troubled));
        let succeeded = |runs: &[RunView]| runs.iter().filter(|run| run.status == Status::Succeeded).count();
        Measured {
            estate,
            healthy: (healthy.len() * estate.deployments_each, succeeded(&well)),
            troubled: (unwell.len(), unwell.len() - succeeded(&unwell)),
            seconds: well.iter().map(end).fold(0.0, f64::max),
            first_turns: healthy
                .iter()
                .filter_map(|member| member.world().audit.ended.first().map(end))
                .fold(0.0, f64::max),
            limits,
            throttled_share,
        }
    })
}

async fn arrive(member: Sim, number: u64) {
    sleep(number * 1000 / REQUESTS_PER_SECOND).await;
    let name = format!("team-{number}");
    if let Err(rejection) = member.submit(&member.request(&name, member.order(&name, &spec(Load::Burst, 0)))).await {
        member.world().broken(format!("{name} was lost: {rejection}"));
    }
}

impl World {
    /// Also the share of the calls to STS that were throttled.
    fn shared_limits(&self) -> (Vec<(String, f64)>, f64) {
        let rates = self.faults.rate_limits.as_ref().expect("the conditions have rate limits");
        let name = |action: &str, scope: &str| format!("the rate of {action} {scope}").trim_end().to_owned();
        let busiest = rates.busiest().into_iter().take(LIMITS_SHOWN);
        let mut limits: Vec<_> = busiest.map(|(action, scope, seconds)| (name(action, scope), seconds)).collect();
        limits.extend([
            ("the rate of state transitions".into(), self.usage.transitions as f64 / TRANSITIONS_PER_SECOND),
            ("Lambda's concurrency".into(), self.usage.running_time as f64 / 1000.0 / LAMBDA_CONCURRENCY),
        ]);
        limits.sort_by(|one, other| other.1.total_cmp(&one.1));
        let refused = rates.refusals.get("sts:AssumeRole").copied().unwrap_or(0);
        (limits, refused as f64 / self.usage.calls_to("sts:AssumeRole") as f64)
    }
}
