//! An HTTP proxy that makes a local AWS emulator misbehave as AWS does.
//!
//! Any AWS client can use it as its endpoint. A call passes three layers (`pipeline`): scripted [`Rule`]s, the random
//! [`Faults`], and its service's own checks and delays (`iam`, `ec2`, `lambda`, `s3`). The emulator holds the account;
//! the proxy holds only when each thing changed. [`Control`] reconfigures a running proxy and reads its log.

mod client;
mod control;
mod dice;
mod ec2;
mod errors;
mod faults;
mod iam;
mod lag;
mod lambda;
mod locks;
mod log;
mod pipeline;
mod principals;
mod reply;
mod request;
mod rules;
mod s3;
mod script;
mod subjects;
mod upstream;
mod xml;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::serve::ListenerExt;
use tokio::net::TcpListener;

pub use client::Control;
pub use faults::{Delay, Faults, Scenario};
pub use log::Call;
pub use rules::{AwsError, Effect, Rule, RuleStatus};
pub use subjects::Subjects;

/// How to start a proxy.
#[derive(Debug, Clone)]
pub struct Config {
    /// The emulator's address, such as `http://127.0.0.1:4566`.
    pub upstream: String,
    /// The emulator's account id. Principals of other accounts are taken on trust.
    pub account: String,
    pub seed: u64,
    pub scenario: Scenario,
    /// A file to which each call is appended as a line of JSON.
    pub call_log: Option<PathBuf>,
    /// Whether to look up and log the [`Subjects`] of each write.
    pub logs_subjects: bool,
}

/// Serves AWS calls and the control routes on `listener` until the future is dropped.
pub async fn serve(listener: TcpListener, config: Config) -> anyhow::Result<()> {
    let proxy = Arc::new(Proxy::new(config)?);
    let routes = control::routes().fallback(pipeline::handle).with_state(proxy);
    // Without this, Nagle's algorithm can add 40 ms to a call; nothing else depends on it.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, routes).await?)
}

struct Proxy {
    account: String,
    upstream: upstream::Upstream,
    dice: dice::Dice,
    scopes: faults::Scopes,
    script: script::Script,
    log: log::Log,
    logs_subjects: bool,
    changes: lag::Changes,
    locks: locks::Locks,
    iam: iam::State,
    ec2: ec2::State,
    lambda: lambda::State,
}

impl Proxy {
    fn new(config: Config) -> anyhow::Result<Self> {
        let Scenario { faults, scopes, rules } = config.scenario;
        let script = script::Script::default();
        for rule in rules {
            script.add(rule);
        }
        Ok(Self {
            account: config.account,
            upstream: upstream::Upstream::new(config.upstream)?,
            dice: dice::Dice::new(config.seed),
            scopes: faults::Scopes::new(faults, scopes),
            script,
            log: log::Log::new(config.call_log.as_deref())?,
            logs_subjects: config.logs_subjects,
            changes: lag::Changes::default(),
            locks: locks::Locks::default(),
            iam: iam::State::default(),
            ec2: ec2::State::default(),
            lambda: lambda::State::default(),
        })
    }
}

/// A panic in one call must not take the proxy down for the others.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
