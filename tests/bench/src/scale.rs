//! Many deployments and large ones, all at 8 s of delay.

use futures::future::join_all;
use serde_json::Value;
use settle_e2e::{Footprint, Sandbox};

use crate::{
    functions::peak_megabytes,
    processor::ProcessorSeconds,
    report::Report,
    setting::{delayed, sandbox_with_latency},
    terraform::{FLEETS, Terraform},
    trial::{FUNCTIONS, Trial, now_ms},
    work,
};

pub async fn many_at_once(report: &Report) {
    let sandbox = &sandbox_with_latency().await;
    // The emulator starts a process for each concurrent invocation. A first round keeps that out of the figures.
    at_once(sandbox, 20).await;
    let two = at_once(sandbox, 2).await;
    let before = ProcessorSeconds::of(sandbox);
    let twenty = at_once(sandbox, 20).await;
    let ProcessorSeconds { functions, emulator } = ProcessorSeconds::of(sandbox).since(before);
    report.note("2 deployments at once", effort(&two), None);
    let ratio = twenty.seconds() / two.seconds();
    report.note("20 deployments at once", format!("{}; ×{ratio:.1} the time", effort(&twenty)), None);
    report.note("… processor time", format!("the emulator {emulator:.1} s, all functions {functions:.1} s"), None);
}

pub async fn large_fleets(terraform: Option<&Terraform>, report: &Report) {
    let sandbox = &sandbox_with_latency().await;
    let (ours, _) = alone(sandbox, &work::fleets(20, 10, 20, 1)).await;
    let peer = async || Some(terraform?.apply(&delayed(sandbox, 8.0).await, FLEETS, &[]).await.succeeded());
    report.note("200 resources and 200 instances", effort(&ours), peer().await.as_ref().map(effort));

    let spec = work::fleets(32, 6, 50, 180);
    let (largest, footprint) = alone(sandbox, &spec).await;
    let measure = format!("300 resources and 300 instances in {:.1} MB", spec.to_string().len() as f64 / 1e6);
    report.note(measure, effort(&largest), None);
    note_footprint(report, &footprint);
    if let Some((name, megabytes)) = peak_megabytes(sandbox).into_iter().max_by(|a, b| a.1.total_cmp(&b.1)) {
        let name = name.trim_start_matches("settle-fn-");
        report.note("… the most resident memory of a function", format!("{megabytes:.0} MB (`{name}`)"), None);
    }
}

fn effort(trial: &Trial) -> String {
    format!("{:.1} s, {} calls", trial.seconds(), trial.iam_and_ec2_calls())
}

async fn at_once(sandbox: &Sandbox, count: usize) -> Trial {
    let deployments = join_all((0..count).map(|_| delayed(sandbox, 8.0))).await;
    let (spec, started_ms) = (work::fleet().to_string(), now_ms());
    join_all(deployments.iter().map(|deployment| deployment.start(&spec))).await;
    // Followed in turn: twenty followers would use up the emulator's hundred invocations a second.
    for deployment in &deployments {
        deployment.finish().await.succeeds();
    }
    Trial::until_now(sandbox, started_ms, FUNCTIONS).await
}

async fn alone(sandbox: &Sandbox, spec: &Value) -> (Trial, Footprint) {
    let deployment = delayed(sandbox, 8.0).await;
    let trial = Trial::settle(&deployment, spec).await.succeeded();
    (trial, deployment.footprint().await)
}

fn note_footprint(report: &Report, footprint: &Footprint) {
    let Footprint { events, state_bytes, item_bytes, .. } = *footprint;
    let ours = format!("{events} events, {:.1} KiB, {:.0} KB", state_bytes as f64 / 1024.0, item_bytes as f64 / 1e3);
    report.note("… its longest history, largest state and item", ours, None);
}
