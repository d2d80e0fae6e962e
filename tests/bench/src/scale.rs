//! Many deployments and large ones, each beside a tenth of the work, all at 8 s of delay.

use futures::future::join_all;
use serde_json::Value;
use settle_e2e::{Footprint, Sandbox};

use crate::{
    functions::peak_megabytes,
    ready::delayed,
    report::Report,
    trial::{FUNCTIONS, Trial, now_ms},
    work,
};

pub async fn measure(report: &Report) {
    let sandbox = &Sandbox::private(&[]);
    let (two, twenty) = (at_once(sandbox, 2).await, at_once(sandbox, 20).await);
    compare(report, ["2 deployments at once", "20 deployments at once"], two, twenty);

    let (tenth, _) = alone(sandbox, &work::fleets(2, 1, 20, 1)).await;
    let (whole, footprint) = alone(sandbox, &work::fleets(20, 10, 20, 1)).await;
    compare(report, ["20 resources and 20 instances", "200 resources and 200 instances"], tenth, whole);
    check_limits(report, &footprint);

    let spec = work::fleets(32, 6, 50, 180);
    let (largest, footprint) = alone(sandbox, &spec).await;
    let measure = format!("300 resources and 300 instances in {:.1} MB", spec.to_string().len() as f64 / 1e6);
    report.note(measure, format!("{:.1} s, {} calls", largest.seconds, largest.calls), None);
    check_limits(report, &footprint);
    if let Some((name, megabytes)) = peak_megabytes(sandbox).into_iter().max_by(|a, b| a.1.total_cmp(&b.1)) {
        let name = name.trim_start_matches("settle-fn-");
        report.note("… the most resident memory of a function", format!("{megabytes:.0} MB (`{name}`)"), None);
    }
}

struct Effort {
    /// From the first write until the last command returned.
    seconds: f64,
    calls: usize,
}

impl From<Trial> for Effort {
    fn from(trial: Trial) -> Self {
        Self { seconds: trial.seconds(), calls: trial.iam_and_ec2_calls() }
    }
}

async fn at_once(sandbox: &Sandbox, count: usize) -> Effort {
    let deployments = join_all((0..count).map(|_| delayed(sandbox, 8.0))).await;
    let (spec, started_ms) = (work::fleet().to_string(), now_ms());
    join_all(deployments.iter().map(|deployment| deployment.start(&spec))).await;
    // Followed in turn: twenty followers would use up the emulator's hundred invocations a second.
    for deployment in &deployments {
        deployment.finish().await.succeeds();
    }
    Trial::until_now(sandbox, started_ms, FUNCTIONS).await.into()
}

async fn alone(sandbox: &Sandbox, spec: &Value) -> (Effort, Footprint) {
    let deployment = delayed(sandbox, 8.0).await;
    let trial = Trial::settle(&deployment, spec).await.succeeded();
    (trial.into(), deployment.footprint().await)
}

fn compare(report: &Report, measures: [&str; 2], tenth: Effort, whole: Effort) {
    report.note(measures[0], format!("{:.1} s, {} calls", tenth.seconds, tenth.calls), None);
    let (time, calls) = (whole.seconds / tenth.seconds, whole.calls as f64 / tenth.calls as f64);
    let ours = format!("{:.1} s (×{time:.1}), {} calls (×{calls:.1})", whole.seconds, whole.calls);
    report.check(measures[1], ours, None, "at most ×10", time <= 10.0 && calls <= 10.0);
}

fn check_limits(report: &Report, footprint: &Footprint) {
    let Footprint { events, state_bytes, item_bytes, .. } = *footprint;
    let ours = format!("{events} events, {:.1} KiB, {:.0} KB", state_bytes as f64 / 1024.0, item_bytes as f64 / 1e3);
    let is_met = events < 25_000 && state_bytes < 256 * 1024 && item_bytes < 400_000;
    report.check("… its longest history, largest state and item", ours, None, "25,000, 256 KiB, 400 KB", is_met);
}
