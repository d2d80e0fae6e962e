//! The process that is the sandbox: it hosts the proxy and owns the emulator.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::kill;
use nix::unistd::{Pid, setsid};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::directory::{CALL_LOG, Directory, SETTINGS};
use crate::emulator::{self, Emulator};
use crate::functions;
use crate::state::{ACCOUNT, Settings, State};

const OWNER_POLL: Duration = Duration::from_millis(200);

pub async fn serve(directory: &Directory) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let _lock = directory.lock_as_daemon()?;
    let settings: Settings = directory.read(SETTINGS).context("start a sandbox with `settle sandbox up`")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let proxy = format!("http://{}", listener.local_addr()?);
    let mut emulator = Emulator::start(directory, &settings, emulator::choose_port(settings.port)?, &proxy)?;
    let config = settle_proxy::Config {
        upstream: emulator.address.clone(),
        account: ACCOUNT.to_owned(),
        seed: settings.seed,
        scenario: settings.scenario.clone(),
        call_log: Some(settings.call_log.clone().unwrap_or_else(|| directory.file(CALL_LOG))),
        logs_subjects: settings.log_all_calls,
    };
    let outcome = tokio::select! {
        failure = settle_proxy::serve(listener, config) => failure,
        failure = install_and_watch(directory, &settings, &mut emulator, proxy) => failure,
        () = wait_for_owner_to_exit(settings.owner) => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    };
    emulator.stop().await;
    // After a failure the state stays, which is how `env` tells a dead sandbox from none.
    if outcome.is_ok() {
        directory.clear();
    }
    outcome
}

/// Returns only when something has gone wrong.
async fn install_and_watch(
    directory: &Directory,
    settings: &Settings,
    emulator: &mut Emulator,
    proxy: String,
) -> Result<()> {
    let executables =
        functions::install(&settings.programs, &Directory::functions_in(directory.path()), &settings.python)?;
    emulator.wait_until_listening().await?;
    let outputs = emulator.deploy(settings, &executables).await?;
    // Until here, Ctrl-C on `up` reached this process too. From here it outlives the terminal.
    setsid().context("cannot leave the terminal's session")?;
    directory.write_state(&State {
        dir: directory.path().to_owned(),
        emulator: emulator.address.clone(),
        proxy,
        via: settings.via.clone(),
        parameters: settings.parameters.clone(),
        outputs,
    })?;
    Err(emulator.wait_for_exit().await)
}

async fn wait_for_owner_to_exit(owner: Option<i32>) {
    let Some(owner) = owner else { return std::future::pending().await };
    while kill(Pid::from_raw(owner), None).is_ok() {
        tokio::time::sleep(OWNER_POLL).await;
    }
}
