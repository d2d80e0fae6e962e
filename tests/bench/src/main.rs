//! Measures `settle` beside Terraform in one sandbox. docs/performance.md explains the method.

mod access;
mod chart;
mod cost;
mod faults;
mod functions;
mod import;
mod ready;
mod report;
mod scale;
mod service;
mod terraform;
mod tour;
mod trial;
mod work;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use settle_e2e::Sandbox;

use crate::{report::Report, terraform::Terraform};

#[derive(Parser)]
struct Args {
    /// Default: all.
    cases: Vec<Case>,
    /// Leave Terraform out.
    #[arg(long)]
    no_peer: bool,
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
    /// Many deployments, and large ones.
    Scale,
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
    let has_peer = !args.no_peer
        && [Case::Ready, Case::Contention, Case::Faults, Case::Service].into_iter().any(|it| args.wants(it));
    let terraform = has_peer.then(Terraform::find).transpose()?;
    let peer = |case| terraform.as_ref().filter(|_| args.wants(case));
    let (sandbox, report) = (&Sandbox::private(&[]), &Report::default());

    // Terraform mostly sleeps, so its runs overlap. Only its hopeless ones go on while `settle` is timed.
    let rest = async {
        let (peer_faults, peer_ready, peer_contention, mut our_faults) = tokio::join!(
            faults::peer(sandbox, peer(Case::Faults), &faults::FINITE),
            ready::peer_delays(sandbox, peer(Case::Ready)),
            ready::peer_contention(sandbox, peer(Case::Contention)),
            faults::side_by_side(sandbox, if args.wants(Case::Faults) { &faults::SLOW } else { &[] }),
        );
        if args.wants(Case::Ready) {
            ready::delays(sandbox, &peer_ready, args.chart.as_deref(), report).await;
        }
        if args.wants(Case::Contention) {
            ready::contention(sandbox, peer_contention, report).await;
        }
        for fault in faults::QUICK.into_iter().filter(|_| args.wants(Case::Faults)) {
            our_faults.push(faults::ours(sandbox, fault).await);
        }
        (peer_faults, our_faults)
    };
    let (hopeless, (mut peer_faults, our_faults)) =
        tokio::join!(faults::peer(sandbox, peer(Case::Faults), &faults::HOPELESS), rest);
    peer_faults.extend(hopeless);
    faults::compare(&our_faults, &peer_faults, report);

    if args.wants(Case::Service) {
        service::measure(sandbox, terraform.as_ref(), report).await;
    }
    if args.wants(Case::Cost) {
        cost::measure(report).await;
    }
    if args.wants(Case::Functions) {
        functions::measure(report).await?;
    }
    if args.wants(Case::Scale) {
        scale::measure(report).await;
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
