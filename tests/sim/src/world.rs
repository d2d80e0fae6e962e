//! Everything that one simulation holds, and its virtual clock.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;
use settle_core::{Env, Installation, Reach, ports::Metric};
use tokio::time::Instant;

use crate::{
    Sabotage, account,
    aws::{Aws, Millis, Table},
    faults::Faults,
    machine::Executions,
    members::{AccountState, Accounts, HOME, furnished},
    promises::Audit,
};

/// Runs `story` in a fresh account. The same seed and story always do the same.
pub fn simulate<T>(seed: u64, trace: bool, story: impl AsyncFnOnce(&Sim) -> T) -> Result<T, Broken> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().expect("a runtime needs nothing from the system");
    runtime.block_on(async {
        let world = Mutex::new(World::new(seed, trace));
        let sim = Sim { shared: Arc::new(Shared { world, origin: Instant::now() }), account: HOME };
        sim.start_reaper();
        let result = story(&sim).await;
        let mut world = sim.world();
        // It points back at the world.
        world.warm = None;
        let findings = std::mem::take(&mut world.audit.findings);
        if findings.is_empty() { Ok(result) } else { Err(Broken { seed, findings }) }
    })
}

/// The promises that a simulation saw broken.
#[derive(Clone, Debug)]
pub struct Broken {
    pub seed: u64,
    pub findings: Vec<String>,
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {}: {}", self.seed, self.findings.join("\n  "))
    }
}

/// The simulation, as seen from one of its accounts.
#[derive(Clone)]
pub struct Sim {
    shared: Arc<Shared>,
    pub(crate) account: usize,
}

struct Shared {
    world: Mutex<World>,
    origin: Instant,
}

/// `aws`, `audit` and `account` are those of the [`Sim`] through which it was reached. The rest is the installation's.
pub struct World {
    pub aws: Aws,
    pub account: AccountState,
    pub(crate) accounts: Accounts,
    /// Read when a function starts cold.
    pub reach: Reach,
    pub table: Table,
    pub faults: Faults,
    pub audit: Audit,
    pub executions: Executions,
    /// Read when a function starts cold, so change it before the first request.
    pub installation: Installation,
    /// The detail type and detail of everything put on the bus.
    pub events: Vec<(String, Value)>,
    /// Each metric that a function has counted.
    pub metrics: Vec<Metric>,
    pub usage: Usage,
    /// The chance that an invocation starts with nothing cached.
    pub cold_starts: f64,
    /// What a warm function has kept. Take it away to have the next one start cold.
    pub warm: Option<Env>,

    /// The name of the function behind each invocation that is under way.
    pub(crate) running_functions: BTreeMap<u64, &'static str>,
    pub(crate) sabotage: Option<Sabotage>,
    trace: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// By action, refused ones included.
    pub calls: BTreeMap<&'static str, u64>,
    /// Each function with each action that it called.
    pub permissions: BTreeSet<(&'static str, &'static str)>,
    pub invocations: u64,
    pub running: usize,
    pub most_running: usize,
    pub transitions: u64,
    /// For how long invocations have run, in all.
    pub running_time: Millis,
    pub longest_history: u32,
    pub largest_payload: usize,
    pub conflicts: u64,
    /// How often each disturbance happened that is not a call's mishap.
    pub disturbances: BTreeMap<&'static str, u64>,
}

impl Usage {
    pub fn calls_to(&self, start: &str) -> u64 {
        self.calls.iter().filter(|(action, _)| action.starts_with(start)).map(|(_, count)| count).sum()
    }
}

impl World {
    fn new(seed: u64, trace: bool) -> Self {
        let (aws, audit) = furnished(account::installation().account, ChaCha8Rng::seed_from_u64(seed));
        Self {
            aws,
            account: AccountState::default(),
            accounts: Accounts::default(),
            reach: Reach::default(),
            table: Table::default(),
            faults: Faults::default(),
            audit,
            executions: Executions::default(),
            installation: account::installation(),
            events: Vec::new(),
            metrics: Vec::new(),
            usage: Usage::default(),
            cold_starts: 0.05,
            warm: None,

            running_functions: BTreeMap::new(),
            sabotage: None,
            trace,
        }
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.aws.rng.random_bool(probability)
    }

    /// Counts the disturbance if it `happens`, and says whether it does.
    pub(crate) fn disturbs(&mut self, name: &'static str, happens: bool) -> bool {
        if happens {
            *self.usage.disturbances.entry(name).or_default() += 1;
        }
        happens
    }

    pub(crate) fn may_disturb(&mut self, name: &'static str, probability: f64) -> bool {
        let happens = self.chance(probability);
        self.disturbs(name, happens)
    }

    pub fn note(&self, line: fmt::Arguments<'_>) {
        if self.trace {
            println!("{:9.3} {line}", self.aws.now as f64 / 1000.0);
        }
    }

    pub fn broken(&mut self, finding: impl Into<String>) {
        let finding = format!("{} (at {:.3} s)", finding.into(), self.aws.now as f64 / 1000.0);
        self.note(format_args!("BROKEN {finding}"));
        self.audit.findings.push(finding);
    }
}

impl Sim {
    /// Never hold it across an `await`.
    pub fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.shared.world.lock().unwrap_or_else(PoisonError::into_inner);
        world.select(self.account);
        world.aws.now = self.now();
        world.aws.run_scheduler();
        world
    }

    pub(crate) fn at(&self, account: usize) -> Self {
        Self { shared: self.shared.clone(), account }
    }

    pub fn with<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        change(&mut self.world())
    }

    pub fn now(&self) -> Millis {
        self.shared.origin.elapsed().as_millis() as Millis
    }

    pub fn is_broken(&self) -> bool {
        !self.world().audit.findings.is_empty()
    }

    pub fn random(&self, range: std::ops::Range<u64>) -> u64 {
        self.world().aws.rng.random_range(range)
    }

    /// Runs `task` beside the caller, after a delay.
    pub fn later<F>(&self, delay: Millis, task: impl FnOnce(Self) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let task = task(self.clone());
        tokio::spawn(async move {
            sleep(delay).await;
            task.await;
        });
    }
}

pub async fn sleep(millis: Millis) {
    if millis > 0 {
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}
