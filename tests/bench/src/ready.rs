//! The time and the calls that it takes to get a fleet ready.

use std::{path::Path, time::Duration};

use futures::future::join_all;
use settle_e2e::{Delay, Deployment, Faults, Sandbox};

use crate::{
    chart,
    report::Report,
    terraform::{FLEET, Terraform},
    trial::Trial,
    work,
};

/// Seconds until the profile is usable.
const DELAYS: [f64; 6] = [5.0, 10.0, 15.0, 20.0, 25.0, 30.0];
/// The default of `options.settle`.
const SETTLE: f64 = 8.0;

pub async fn delayed(sandbox: &Sandbox, seconds: f64) -> Deployment {
    let deployment = sandbox.deployment("ready");
    deployment.faults(Faults::consumers_lag(Delay::seconds(seconds))).await;
    deployment
}

pub async fn peer_delays(sandbox: &Sandbox, terraform: Option<&Terraform>) -> Vec<Trial> {
    let Some(terraform) = terraform else { return Vec::new() };
    join_all(DELAYS.map(async |delay| terraform.apply(&delayed(sandbox, delay).await, FLEET, &[]).await.succeeded()))
        .await
}

pub async fn delays(sandbox: &Sandbox, peer: &[Trial], chart_file: Option<&Path>, report: &Report) {
    let mut ours = Vec::new();
    for (index, delay) in DELAYS.into_iter().enumerate() {
        let trial = Trial::settle(&delayed(sandbox, delay).await, &work::fleet()).await.succeeded();
        report.note(format!("profile usable after {delay} s"), summary(&trial), peer.get(index).map(summary));
        ours.push(trial);
    }
    let limits = DELAYS.map(|delay| delay.max(SETTLE));
    let limit = limits.iter().sum::<f64>() / limits.len() as f64;
    let means = |of: fn(&Trial) -> f64| (mean(&ours, of), (!peer.is_empty()).then(|| mean(peer, of)));
    let in_seconds = |seconds: f64| format!("{seconds:.1} s");

    let (time, peer_time) = means(Trial::seconds);
    let over = format!("{time:.1} s, {:.1} s over the limit", time - limit);
    report.check("mean time to ready", over, peer_time.map(in_seconds), "at most 2 s over", time <= limit + 2.0);
    if let Some(share) = peer_time.map(|peer| time / peer) {
        report.check("… as a share of Terraform's", format!("{share:.2}"), None, "at most 0.65", share <= 0.65);
    }
    let (launch, peer_launch) = means(Trial::seconds_to_last_launch);
    report.note("mean time to the last accepted launch", in_seconds(launch), peer_launch.map(in_seconds));
    let (whole, peer_whole) = means(Trial::whole_seconds);
    report.note("mean time of the whole command", in_seconds(whole), peer_whole.map(in_seconds));
    if let (calls, Some(peer)) = means(|trial| trial.iam_and_ec2_calls() as f64) {
        let ours = format!("{calls:.0}, {:.2} of Terraform's", calls / peer);
        report.check(
            "mean calls to IAM and EC2",
            ours,
            Some(format!("{peer:.0}")),
            "at most half",
            calls <= peer / 2.0,
        );
    }
    if let Some(file) = chart_file {
        std::fs::write(file, chart::draw(&DELAYS, &limits, &ours, peer)).expect("a file for the chart");
    }
}

fn summary(trial: &Trial) -> String {
    let (ready, launched, calls) = (trial.seconds(), trial.seconds_to_last_launch(), trial.iam_and_ec2_calls());
    format!("launched {launched:.1} s, ready {ready:.1} s, {calls} calls")
}

fn mean(trials: &[Trial], of: fn(&Trial) -> f64) -> f64 {
    trials.iter().map(of).sum::<f64>() / trials.len() as f64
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

pub async fn peer_contention(sandbox: &Sandbox, terraform: Option<&Terraform>) -> Option<PeerContention> {
    let (terraform, first, second) = (terraform?, contended(sandbox).await, contended(sandbox).await);
    let (separate, exclusive) =
        tokio::join!(terraform.apply(&first, FLEET, &[]), terraform.apply(&second, FLEET, &["-var=exclusive=true"]));
    let unchanged = terraform.apply(&first, FLEET, &[]).await.succeeded();
    Some(PeerContention { separate: separate.succeeded(), exclusive: exclusive.succeeded(), unchanged })
}

pub async fn contention(sandbox: &Sandbox, peer: Option<PeerContention>, report: &Report) {
    let deployment = contended(sandbox).await;
    let ours = Trial::settle(&deployment, &work::fleet()).await.succeeded();
    let summary = |trial: &Trial| format!("{:.1} s, {} conflicts", trial.seconds(), trial.conflicts());
    let (measure, separate) = ("8 s of delay, overlapping writes refused", peer.as_ref().map(|peer| &peer.separate));
    report.check(measure, summary(&ours), separate.map(summary), "no conflict", ours.conflicts() == 0);
    if let Some(peer) = &peer {
        let share = ours.seconds() / peer.separate.seconds();
        report.check("… as a share of Terraform's", format!("{share:.2}"), None, "at most 0.3", share <= 0.3);
        let share = format!("{:.2}", ours.seconds() / peer.exclusive.seconds());
        report.note("… of Terraform's with `attachments_exclusive`", share, Some(summary(&peer.exclusive)));
    }

    let again = Trial::settle(&deployment, &work::fleet()).await.succeeded();
    let summary = |trial: &Trial| format!("{:.2} s, {} writes", trial.whole_seconds(), trial.writes());
    let is_met = again.whole_seconds() < 1.0 && again.writes() == 0;
    let unchanged = peer.map(|peer| summary(&peer.unchanged));
    report.check("apply with no change", summary(&again), unchanged, "under 1 s, no write", is_met);
}
