//! Runs the simulation for longer than the tests do.

use std::{
    process::ExitCode,
    sync::atomic::{AtomicU64, Ordering},
    time::Instant,
};

use clap::{Parser, Subcommand};
use settle_sim::{
    Tally,
    many_accounts::{self, Estate},
    run_seed,
    scale::{Load, measure},
};

/// Checks settle's promises under random faults, on a virtual clock.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    /// How many seeds to run
    #[arg(long, default_value_t = 100_000)]
    seeds: u64,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Replay one seed, and print all that happens
    #[arg(long, conflicts_with_all = ["seeds", "from", "jobs"])]
    seed: Option<u64>,
    /// Threads [default: one for each core]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Also list the AWS actions that each function called
    #[arg(long)]
    calls: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Measure bursts of deployments under AWS's rate limits
    Scale {
        /// The size of each burst
        #[arg(long, value_delimiter = ',', default_value = "1000,10000")]
        bursts: Vec<usize>,
        /// How many deployments contend for one role
        #[arg(long, default_value_t = 200)]
        contenders: usize,
        /// The template's MaxConcurrentRuns
        #[arg(long, default_value_t = settle_sim::account::MAX_CONCURRENT_RUNS)]
        max_concurrent_runs: usize,
        /// Print all that happens
        #[arg(long)]
        trace: bool,
    },
    /// Measure a burst over many member accounts
    Accounts {
        /// How many members there are
        #[arg(long, default_value_t = 1000)]
        accounts: usize,
        /// How many deployments each has
        #[arg(long, default_value_t = 10)]
        each: usize,
        /// Have one account in ten shut off, unreachable, throttled or slow
        #[arg(long)]
        failing: bool,
        /// The template's MaxMemberRuns
        #[arg(long, default_value_t = settle_core::limits::MAX_MEMBER_RUNS)]
        max_member_runs: usize,
    },
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let passed = match (&arguments.command, arguments.seed) {
        (Some(Command::Scale { bursts, contenders, max_concurrent_runs, trace }), _) => {
            let loads = bursts.iter().map(|size| (Load::Burst, *size)).chain([(Load::OneRole, *contenders)]);
            let loads = loads.filter(|(_, size)| *size > 0);
            loads.filter(|(load, size)| !scale(*load, *size, *max_concurrent_runs, *trace)).count() == 0
        }
        (&Some(Command::Accounts { accounts, each, failing, max_member_runs }), _) => {
            let estate = Estate { accounts, deployments_each: each, some_fail: failing, max_member_runs };
            let measured = many_accounts::measure(estate).inspect_err(|broken| println!("{broken}"));
            measured.inspect(|measured| println!("{measured}")).is_ok_and(|measured| measured.meets_targets())
        }
        (None, Some(seed)) => run_seed(seed, None, true).inspect_err(|broken| println!("{broken}")).is_ok(),
        (None, None) => soak(&arguments),
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn soak(arguments: &Arguments) -> bool {
    let (began, next, failures) = (Instant::now(), AtomicU64::new(arguments.from), AtomicU64::new(0));
    let end = arguments.from.saturating_add(arguments.seeds);
    let work = || {
        let mut tally = Tally::default();
        for seed in std::iter::from_fn(|| Some(next.fetch_add(1, Ordering::Relaxed)).filter(|seed| *seed < end)) {
            match run_seed(seed, None, false) {
                Ok(one) => tally.add(one),
                Err(broken) => {
                    failures.fetch_add(1, Ordering::Relaxed);
                    println!("{broken}\n  replay: settle-soak --seed {seed}");
                }
            }
        }
        tally
    };
    let jobs = arguments.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    let mut tally = Tally::default();
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        threads.into_iter().for_each(|thread| tally.add(thread.join().expect("a seed panicked")));
    });
    for (name, count) in tally.0.iter().filter(|(name, _)| arguments.calls || !name.starts_with("call ")) {
        println!("{count:>12} {name}");
    }
    let failures = failures.into_inner();
    println!("{} seeds in {:.0?}: {failures} broke a promise", arguments.seeds, began.elapsed());
    failures == 0
}

fn scale(load: Load, deployments: usize, max_concurrent_runs: usize, trace: bool) -> bool {
    let measured = measure(load, deployments, max_concurrent_runs, trace).inspect_err(|broken| println!("{broken}"));
    measured.is_ok_and(|measured| {
        println!("{measured}{}", if measured.meets_targets() { "" } else { "\n  MISSED A TARGET" });
        measured.meets_targets()
    })
}
