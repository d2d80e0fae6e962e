//! The time and the calls that it takes to get a fleet ready.

use std::{path::Path, time::Duration};

use futures::future::join_all;
use settle_e2e::{Delay, Deployment, Faults, Sandbox};

use crate::{
    chart::{self, Bar},
    report::{Report, Spread},
    setting::delayed,
    terraform::{FLEET, Terraform},
    trial::Trial,
    work,
};

/// Seconds until the profile is usable.
const DELAYS: [f64; 6] = [5.0, 10.0, 15.0, 20.0, 25.0, 30.0];
/// The default of `options.settle`.
const SETTLE: f64 = 8.0;

/// One tool's trials. Each round has one for each delay.
pub struct Rounds(Vec<Vec<Trial>>);

impl Rounds {
    fn at(&self, delay: usize, of: fn(&Trial) -> f64) -> Spread {
        Spread::of(self.0.iter().map(|round| of(&round[delay])))
    }

    fn mean(&self, of: fn(&Trial) -> f64, less: f64) -> Spread {
        Spread::of(self.0.iter().map(|round| round.iter().map(of).sum::<f64>() / round.len() as f64 - less))
    }

    fn bars(&self) -> Vec<Bar> {
        let bar = |delay| Bar {
            launched: self.at(delay, Trial::seconds_to_last_launch).median,
            ready: self.at(delay, Trial::seconds).median,
        };
        (0..DELAYS.len()).map(bar).collect()
    }
}

pub async fn peer_delays(sandbox: &Sandbox, terraform: Option<&Terraform>, runs: usize) -> Option<Rounds> {
    let terraform = terraform?;
    let trial = async |delay| terraform.apply(&delayed(sandbox, delay).await, FLEET, &[]).await.succeeded();
    Some(Rounds(join_all((0..runs).map(|_| join_all(DELAYS.map(&trial)))).await))
}

pub async fn delays(sandbox: &Sandbox, peer: Option<&Rounds>, runs: usize, chart: Option<&Path>, report: &Report) {
    let mut ours = Rounds(Vec::new());
    for _ in 0..runs {
        let mut round = Vec::new();
        for delay in DELAYS {
            round.push(Trial::settle(&delayed(sandbox, delay).await, &work::fleet()).await.succeeded());
        }
        ours.0.push(round);
    }
    let both =
        |measure: &str, describe: &dyn Fn(&Rounds) -> String| report.note(measure, describe(&ours), peer.map(describe));
    for (index, delay) in DELAYS.into_iter().enumerate() {
        let measure = format!("last accepted launch, with the profile usable after {delay} s");
        both(&measure, &|rounds| rounds.at(index, Trial::seconds_to_last_launch).in_seconds());
    }
    let limits = DELAYS.map(|delay| delay.max(SETTLE));
    let limit = limits.iter().sum::<f64>() / limits.len() as f64;
    both("… the mean", &|rounds| rounds.mean(Trial::seconds_to_last_launch, 0.0).in_seconds());
    both("… the mean, over the limit", &|rounds| rounds.mean(Trial::seconds_to_last_launch, limit).in_seconds());
    both("mean time to ready", &|rounds| rounds.mean(Trial::seconds, 0.0).in_seconds());
    both("mean time of the whole command", &|rounds| rounds.mean(Trial::whole_seconds, 0.0).in_seconds());
    let calls = |rounds: &Rounds| format!("{:.0}", rounds.mean(|trial| trial.iam_and_ec2_calls() as f64, 0.0).median);
    both("mean calls to IAM and EC2", &calls);
    if let Some((file, peer)) = chart.zip(peer) {
        std::fs::write(file, chart::draw(&DELAYS, &limits, &ours.bars(), &peer.bars())).expect("a file for the chart");
    }
}

/// The fleet at 10 s of delay, sent by Terraform through our provider, beside plain Terraform.
pub async fn through_provider(sandbox: &Sandbox, terraform: &Terraform, runs: usize, report: &Report) {
    let (mut ours, mut plain) = (Vec::new(), Vec::new());
    for _ in 0..runs {
        let deployment = delayed(sandbox, 10.0).await;
        ours.push(terraform.apply_through_provider(&deployment, &work::fleet()).await.succeeded());
    }
    let trial = async |_| terraform.apply(&delayed(sandbox, 10.0).await, FLEET, &[]).await.succeeded();
    plain.extend(join_all((0..runs).map(trial)).await);
    let both = |measure: &str, of: fn(&Trial) -> f64| {
        let describe = |trials: &[Trial]| Spread::of(trials.iter().map(of)).in_seconds();
        report.note(measure, describe(&ours), Some(describe(&plain)));
    };
    both("through our provider, at 10 s of delay: last accepted launch", Trial::seconds_to_last_launch);
    both("… the whole of `terraform apply`", Trial::whole_seconds);
}

pub struct PeerContention {
    separate: Trial,
    exclusive: Trial,
    unchanged: Trial,
}

async fn contended(sandbox: &Sandbox) -> Deployment {
    let deployment = sandbox.deployment("contended");
    let lag = Faults::consumers_lag(Delay::seconds(8.0));
    deployment.faults(Faults { write_time: Duration::from_millis(150), ..lag }).await;
    deployment
}

pub async fn peer_contention(sandbox: &Sandbox, terraform: Option<&Terraform>, runs: usize) -> Vec<PeerContention> {
    let Some(terraform) = terraform else { return Vec::new() };
    let run = async |_| {
        let (first, second) = (contended(sandbox).await, contended(sandbox).await);
        let (separate, exclusive) = tokio::join!(
            terraform.apply(&first, FLEET, &[]),
            terraform.apply(&second, FLEET, &["-var=exclusive=true"])
        );
        let unchanged = terraform.apply(&first, FLEET, &[]).await.succeeded();
        PeerContention { separate: separate.succeeded(), exclusive: exclusive.succeeded(), unchanged }
    };
    join_all((0..runs).map(run)).await
}

pub async fn contention(sandbox: &Sandbox, peer: &[PeerContention], runs: usize, report: &Report) {
    let (mut first, mut again) = (Vec::new(), Vec::new());
    for _ in 0..runs {
        let deployment = contended(sandbox).await;
        first.push(Trial::settle(&deployment, &work::fleet()).await.succeeded());
        again.push(Trial::settle(&deployment, &work::fleet()).await.succeeded());
    }
    let of_peer = |pick: fn(&PeerContention) -> &Trial| (!peer.is_empty()).then(|| peer.iter().map(pick).collect());
    let launches = |trials: Vec<&Trial>| {
        let seconds = Spread::of(trials.iter().map(|trial| trial.seconds_to_last_launch())).in_seconds();
        format!("{seconds}, {} conflicts", Spread::of(trials.iter().map(|trial| trial.conflicts() as f64)).median)
    };
    let measure = "last accepted launch at 8 s of delay, with overlapping writes refused";
    report.note(measure, launches(first.iter().collect()), of_peer(|it| &it.separate).map(launches));
    report.note("… with `attachments_exclusive`", "", of_peer(|it| &it.exclusive).map(launches));

    let whole = |trials: Vec<&Trial>| {
        let writes: usize = trials.iter().map(|trial| trial.writes()).sum();
        format!("{}, {writes} writes", Spread::of(trials.iter().map(|trial| trial.whole_seconds())).in_seconds())
    };
    report.note("apply with no change", whole(again.iter().collect()), of_peer(|it| &it.unchanged).map(whole));
}
