//! Each function's package, start and memory. Memory is read from Linux's `/proc`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    process::Stdio,
    time::Instant,
};

use anyhow::{Context, bail, ensure};
use aws_sdk_lambda::types::FunctionConfiguration;
use settle_e2e::Sandbox;
use tokio::{io::AsyncReadExt, net::TcpListener, process::Command};

use crate::{report::Report, tour};

const STARTS: usize = 9;
const MEGABYTE: f64 = 1e6;

/// One figure for each function, by its name.
type Figures = BTreeMap<String, f64>;

pub async fn measure(report: &Report) -> anyhow::Result<()> {
    let sandbox = &Sandbox::private(&[]);
    note_range(report, "zip", &zips(sandbox).await?, "MB");
    let mut starts = Figures::new();
    for (name, configuration) in configurations(sandbox).await {
        let binary = sandbox.state.functions_dir().join(&name);
        let mut times = Vec::new();
        for _ in 0..STARTS {
            times.push(first_poll_millis(sandbox, &binary, &configuration).await?);
        }
        times.sort_by(f64::total_cmp);
        starts.insert(name, times[STARTS / 2]);
    }
    note_range(report, "start to first poll", &starts, "ms");
    tour::of_every_function(sandbox).await;
    let peaks = peak_megabytes(sandbox);
    let idle: Vec<_> = starts.keys().filter(|name| !peaks.contains_key(*name)).collect();
    ensure!(idle.is_empty(), "the tour did not reach {idle:?}");
    note_range(report, "peak resident memory", &peaks, "MB");
    Ok(())
}

fn note_range(report: &Report, measure: &str, figures: &Figures, unit: &str) {
    let Some((name, most)) = figures.iter().max_by(|one, other| one.1.total_cmp(other.1)) else { return };
    let least = figures.values().copied().fold(*most, f64::min);
    let name = name.trim_start_matches("settle-fn-");
    let ours = format!("{least:.1} to {most:.1} {unit} (`{name}`)");
    report.note(format!("each function: {measure}"), ours, None);
}

/// The installation's functions by name, which in the sandbox is also that of the link to their program.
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

/// Functions that share a program share its zip, so each program is zipped once.
async fn zips(sandbox: &Sandbox) -> anyhow::Result<Figures> {
    let functions = settle_catalog::functions();
    let programs: BTreeSet<_> = functions.iter().map(|function| function.program).collect();
    let mut zips = Figures::new();
    for program in programs {
        let binary = sandbox.state.functions_dir().join(program.binary());
        let megabytes = zip_megabytes(&binary, &sandbox.state.dir).await?;
        for function in functions.iter().filter(|function| function.program == program) {
            zips.insert(function.name.into(), megabytes);
        }
    }
    Ok(zips)
}

/// Zipped by Python at its default level, as the SAM CLI does.
async fn zip_megabytes(binary: &Path, dir: &Path) -> anyhow::Result<f64> {
    let (python, zip) = (std::env::var_os("SETTLE_PYTHON").unwrap_or("python3".into()), dir.join("function.zip"));
    let status = Command::new(python).args(["-m", "zipfile", "-c"]).arg(&zip).arg(binary).status().await;
    ensure!(status.context("cannot run Python")?.success(), "cannot zip {binary:?}");
    Ok(fs::metadata(zip)?.len() as f64 / MEGABYTE)
}

/// For each function that has run in this sandbox, the most that any of its processes has held.
pub fn peak_megabytes(sandbox: &Sandbox) -> Figures {
    let functions = sandbox.state.functions_dir().canonicalize().expect("the functions' directory");
    let peak = |process: &Path| {
        let name = fs::read_link(process.join("exe")).ok()?.strip_prefix(&functions).ok()?.to_str()?.to_owned();
        let status = fs::read_to_string(process.join("status")).ok()?;
        let kibibytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
        Some((name, kibibytes * 1024.0 / MEGABYTE))
    };
    let mut peaks = Figures::new();
    for (name, megabytes) in fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|it| peak(&it.path())) {
        let most = peaks.entry(name).or_default();
        *most = most.max(megabytes);
    }
    peaks
}
