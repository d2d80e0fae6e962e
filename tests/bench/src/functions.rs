//! Each function's package, start and memory. Memory is read from Linux's `/proc`.

use std::{collections::BTreeMap, fs, path::Path, process::Stdio, time::Instant};

use anyhow::{Context, bail, ensure};
use aws_sdk_lambda::types::FunctionConfiguration;
use settle_e2e::Sandbox;
use tokio::{io::AsyncReadExt, net::TcpListener, process::Command};

use crate::{report::Report, tour};

const STARTS: usize = 9;
const MEGABYTE: f64 = 1e6;

pub async fn measure(report: &Report) -> anyhow::Result<()> {
    let sandbox = &Sandbox::private(&[]);
    let (mut zips, mut polls) = (Vec::new(), Vec::new());
    for (name, configuration) in configurations(sandbox).await {
        let binary = sandbox.state.functions_dir().join(&name);
        let mut times = Vec::new();
        for _ in 0..STARTS {
            times.push(first_poll_millis(sandbox, &binary, &configuration).await?);
        }
        times.sort_by(f64::total_cmp);
        polls.push((name.clone(), times[STARTS / 2]));
        zips.push((name, zip_megabytes(&binary, &sandbox.state.dir).await?));
    }
    check_each(report, "zip", &zips, 4.0, "MB");
    check_each(report, "start to first poll", &polls, 10.0, "ms");
    tour::of_every_function(sandbox).await;
    let peaks = peak_megabytes(sandbox);
    let idle: Vec<_> = zips.iter().map(|(name, _)| name).filter(|name| peaks.iter().all(|it| it.0 != **name)).collect();
    ensure!(idle.is_empty(), "the tour did not reach {idle:?}");
    check_each(report, "peak resident memory", &peaks, 25.0, "MB");
    Ok(())
}

fn check_each(report: &Report, measure: &str, figures: &[(String, f64)], limit: f64, unit: &str) {
    let mut figures = figures.to_vec();
    figures.sort_by(|a, b| a.1.total_cmp(&b.1));
    let under = figures.partition_point(|(_, figure)| *figure < limit);
    let (Some((_, least)), Some((name, most))) = (figures.first(), figures.last()) else { return };
    let name = name.trim_start_matches("settle-fn-");
    let ours = format!("{least:.1} to {most:.1} {unit} (`{name}`); {under} of {} under", figures.len());
    report.check(format!("each function: {measure}"), ours, None, &format!("under {limit} {unit}"), *most < limit);
}

/// The installation's functions by name, which in the sandbox is also their binary's.
pub async fn configurations(sandbox: &Sandbox) -> BTreeMap<String, FunctionConfiguration> {
    let listed = sandbox.direct.lambda.list_functions().max_items(10_000).send().await.expect("the functions");
    let named =
        listed.functions().iter().filter_map(|function| Some((function.function_name.clone()?, function.clone())));
    named.filter(|(name, _)| name.starts_with("settle-fn-")).collect()
}

/// Plays Lambda's runtime API until the function asks it for an event.
async fn first_poll_millis(sandbox: &Sandbox, binary: &Path, function: &FunctionConfiguration) -> anyhow::Result<f64> {
    let api = TcpListener::bind("127.0.0.1:0").await?;
    let mut command = sandbox.command(binary);
    command.envs(function.environment().and_then(|environment| environment.variables()).into_iter().flatten());
    command.env("AWS_LAMBDA_RUNTIME_API", api.local_addr()?.to_string());
    command.env("AWS_LAMBDA_FUNCTION_NAME", function.function_name().unwrap_or_default());
    command.env("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "512").env("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST");
    let start = Instant::now();
    let mut child = command.stdin(Stdio::null()).spawn()?;
    let mut connection = tokio::select! {
        accepted = api.accept() => accepted?.0,
        status = child.wait() => bail!("{binary:?} ended before its first poll: {}", status?),
    };
    connection.read_u8().await?;
    let elapsed = start.elapsed();
    child.kill().await?;
    Ok(elapsed.as_secs_f64() * 1000.0)
}

/// Zipped by Python at its default level, as the SAM CLI does.
async fn zip_megabytes(binary: &Path, dir: &Path) -> anyhow::Result<f64> {
    let (python, zip) = (std::env::var_os("SETTLE_PYTHON").unwrap_or("python3".into()), dir.join("function.zip"));
    let status = Command::new(python).args(["-m", "zipfile", "-c"]).arg(&zip).arg(binary).status().await;
    ensure!(status.context("cannot run Python")?.success(), "cannot zip {binary:?}");
    Ok(fs::metadata(zip)?.len() as f64 / MEGABYTE)
}

/// For each function that has run in this sandbox, the most that any of its processes has held.
pub fn peak_megabytes(sandbox: &Sandbox) -> Vec<(String, f64)> {
    let functions = sandbox.state.functions_dir().canonicalize().expect("the functions' directory");
    let peak = |process: &Path| {
        let name = fs::read_link(process.join("exe")).ok()?.strip_prefix(&functions).ok()?.to_str()?.to_owned();
        let status = fs::read_to_string(process.join("status")).ok()?;
        let kibibytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
        Some((name, kibibytes * 1024.0 / MEGABYTE))
    };
    let mut peaks = BTreeMap::new();
    for (name, megabytes) in fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|it| peak(&it.path())) {
        peaks.entry(name).and_modify(|most: &mut f64| *most = most.max(megabytes)).or_insert(megabytes);
    }
    peaks.into_iter().collect()
}
