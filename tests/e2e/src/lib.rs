//! The harness of the end-to-end tests, which drive the real `settle` binary and the deployed functions.
//!
//! Build first, since Cargo does not build other packages' binaries for a test:
//!
//! ```text
//! cargo build --workspace --bins
//! cargo test --workspace --test e2e -- FILTER
//! ```
//!
//! A test is a function in a module of `tests/e2e/main.rs`. It starts from a [`Deployment`]: a unique name in the
//! shared sandbox, which is `calm`. Its faults, rules, calls and snapshots cover only what mentions that name, so
//! **start every name that a test chooses with `$NAME`**, and tests can run side by side.
//!
//! ```no_run
//! use settle_e2e::{Deployment, Effect, Rule, quick};
//!
//! # async fn a_denied_launch_is_rolled_back() {
//! let shop = Deployment::new("shop");
//! let before = shop.snapshot().await;
//! let denial = shop.rule(Rule::new(Effect::Deny).action("RunInstances")).await;
//!
//! let run = shop.apply(&quick(&shop.example("web-fleet"))).await.exits(1);
//!
//! assert_eq!(run["error"]["kind"], "denied");
//! assert!(denial.fired().await > 0);
//! assert_eq!(shop.snapshot().await, before);
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | run a command | [`Deployment::apply`], `plan`, `destroy`, `start` then `finish`, `command`; [`Sandbox::settle`] |
//! | make AWS lag | [`Deployment::faults`] with [`Faults::typical`], [`Faults::consumers_lag`] or single fields |
//! | break or hold one call | [`Deployment::rule`] with a [`Rule`] and an [`Effect`] |
//! | see what was called | [`Deployment::calls`], `calls_to`, `writes`, `forget_calls` |
//! | compare the account | [`Deployment::snapshot`], [`Deployment::instances`] |
//! | have things exist already | [`Deployment::existing_role`] and its siblings |
//! | call AWS | [`Deployment::direct`] (the truth, unlogged) or [`Deployment::proxied`] (faults, checks and log) |
//! | call the API, read logs, kill a function | [`Sandbox::http`], [`Sandbox::logs`], [`Sandbox::kill_function`] |
//! | see locks and claims, invoke a function, reach an execution | [`Deployment::assert_back_to`], [`Sandbox::backstage`] |
//! | change parameters, quotas or everybody's faults | [`Sandbox::private`], which takes about two seconds |
//! | wait | [`eventually`] |
//!
//! | Variable | |
//! |---|---|
//! | `SETTLE_E2E_SANDBOX` | the directory of a running sandbox to share, instead of starting one |
//! | `SETTLE_E2E_RECORDING` | a directory for the sandboxes, which then log every call, for `tests/policies` |
//! | `SETTLE_BIN` | the `settle` executable, if not the one in Cargo's output directory |
//! | `SETTLE_TERRAFORM`, `SETTLE_OPENTOFU`, `SETTLE_TERRAFORM_MIRROR` | a `terraform`, a `tofu` and the AWS provider, if not those of `make tools` |
//!
//! Sandboxes stop when the test process ends. Their logs stay for an hour in `e2e-sandboxes/`, in that same directory.
//! Helpers panic when something fails, as a test wants.

mod aws;
mod backstage;
mod command;
mod deployment;
mod existing;
mod existing_fleets;
mod existing_hosts;
mod footprint;
mod moto;
mod sandbox;
mod snapshot;

use std::time::{Duration, Instant};

pub use aws::{Aws, failure};
pub use backstage::Backstage;
pub use command::Outcome;
pub use deployment::{ActiveRule, Deployment, is_own_machinery, quick};
pub use existing::{IMAGE, Named, READ_POLICY, trust};
pub use existing_fleets::{CLUSTER, launch_data};
pub use footprint::{Footprint, item_bytes};
pub use moto::python_with_moto;
pub use sandbox::{Sandbox, repository, settle_binary};
pub use settle_proxy::{AwsError, Call, Delay, Effect, Faults, Rule};
pub use settle_sandbox::{ACCOUNT, REGION};
pub use snapshot::Snapshot;

/// Only a hang takes this long. No test may depend on it.
const PATIENCE: Duration = Duration::from_secs(240);

/// Polls until `check` gives a value, and panics with `what` if it never does.
///
/// ```
/// # async fn example(fleet: settle_e2e::Deployment) {
/// settle_e2e::eventually("five instances run", async || (fleet.instances().await.len() == 5).then_some(())).await;
/// # }
/// ```
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep((start.elapsed() / 10).clamp(Duration::from_millis(50), Duration::from_millis(500))).await;
    }
}

/// `label` and a random suffix.
pub fn unique(label: &str) -> String {
    format!("{label}-{}", &uuid::Uuid::new_v4().simple().to_string()[..8])
}
