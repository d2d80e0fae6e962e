//! Measures `settle` beside Terraform in one sandbox. docs/performance.md explains the method.

mod access;
mod chart;
mod cost;
mod faults;
mod functions;
mod import;
mod large;
mod processor;
mod ready;
mod report;
mod scale;
mod service;
mod setting;
mod terraform;
mod tour;
mod trial;
mod work;

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{Parser, ValueEnum};

use crate::{report::Report, terraform::Terraform};

#[derive(Parser)]
struct Args {
    /// Default: all.
    cases: Vec<Case>,
    /// Leave Terraform out.
    #[arg(long)]
    no_peer: bool,
    /// How many times to run each case that has a median.
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Draw the times to ready in this SVG file.
    #[arg(long, conflicts_with = "no_peer")]
    chart: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    /// Time and calls, with the profile usable after 5 to 30 s.
    Ready,
    /// Overlapping writes refused, and then an apply with no change.
    Contention,
    /// Denial, expired credentials, no capacity, wrong trust, a lost reply and three minutes of delay.
    Faults,
    /// A service's task role is replaced.
    Service,
    /// What one run costs, and an idle month.
    Cost,
    /// Each function's size, start and memory.
    Functions,
    /// The fleet through our Terraform provider.
    Provider,
    /// Twenty deployments at once.
    Concurrency,
    /// Hundreds of instances, and the largest spec.
    Scale,
    /// A plan of 300 resources with no change.
    Plan,
    /// 300 resources under IAM's rate limits.
    RateLimits,
    /// The speed of the access checks, and their findings on AWS's managed policies.
    Access,
    /// The import of a large Terraform state.
    Import,
}

impl Args {
    fn wants(&self, case: Case) -> bool {
        self.cases.is_empty() || self.cases.contains(&case)
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let args = &Args::parse();
    let with_peer =
        [Case::Ready, Case::Contention, Case::Faults, Case::Service, Case::Provider, Case::Scale, Case::Plan];
    let has_peer = !args.no_peer && with_peer.into_iter().any(|it| args.wants(it));
    let terraform = has_peer.then(Terraform::find).transpose()?;
    let peer = |case| terraform.as_ref().filter(|_| args.wants(case));
    let (sandbox, report, runs) = (&setting::sandbox_with_latency().await, &Report::default(), args.runs.get());
    let [hopeless, finite, quick, slow] = [&faults::HOPELESS[..], &faults::FINITE, &faults::QUICK, &faults::SLOW]
        .map(|faults| if args.wants(Case::Faults) { faults::repeated(faults, runs) } else { Vec::new() });

    // Terraform mostly sleeps, so its runs overlap. None of them goes on while `settle` is timed over seconds.
    let (mut peer_faults, peer_finite, peer_ready, peer_contention, mut our_faults) = tokio::join!(
        faults::peer(sandbox, peer(Case::Faults), &hopeless),
        faults::peer(sandbox, peer(Case::Faults), &finite),
        ready::peer_delays(sandbox, peer(Case::Ready), runs),
        ready::peer_contention(sandbox, peer(Case::Contention), runs),
        faults::side_by_side(sandbox, &slow),
    );
    peer_faults.extend(peer_finite);
    if args.wants(Case::Ready) {
        ready::delays(sandbox, peer_ready.as_ref(), runs, args.chart.as_deref(), report).await;
    }
    if args.wants(Case::Contention) {
        ready::contention(sandbox, &peer_contention, runs, report).await;
    }
    for fault in quick {
        our_faults.push(faults::ours(sandbox, fault).await);
    }
    faults::compare(&our_faults, &peer_faults, report);

    if let Some(terraform) = peer(Case::Provider) {
        ready::through_provider(sandbox, terraform, runs, report).await;
    }
    if args.wants(Case::Service) {
        service::measure(sandbox, terraform.as_ref(), report).await;
    }
    if args.wants(Case::Cost) {
        cost::measure(report).await;
    }
    if args.wants(Case::Functions) {
        functions::measure(report).await?;
    }
    if args.wants(Case::Concurrency) {
        scale::many_at_once(report).await;
    }
    if args.wants(Case::Scale) {
        scale::large_fleets(terraform.as_ref(), report).await;
    }
    if args.wants(Case::Plan) {
        large::plan_with_no_change(terraform.as_ref(), runs, report).await;
    }
    if args.wants(Case::RateLimits) {
        large::under_rate_limits(report).await;
    }
    if args.wants(Case::Access) {
        access::measure(report)?;
    }
    if args.wants(Case::Import) {
        import::measure(report)?;
    }
    println!("\n{report}");
    Ok(())
}
