//! A sandbox's directory. It may be one that holds other things, so only files named here are ever removed.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::state::State;

/// Holds the daemon's process id, and is locked for as long as the daemon lives.
const LOCK: &str = "sandbox.pid";
const STATE: &str = "sandbox.json";
/// Holds the files that are deleted when the sandbox stops.
const SCRATCH: &str = "sandbox.tmp";
pub const SETTINGS: &str = "sandbox.tmp/settings.json";
pub const DAEMON_LOG: &str = "sandbox.log";
pub const EMULATOR_LOG: &str = "emulator.log";
pub const CALL_LOG: &str = "calls.jsonl";

pub const POLL: Duration = Duration::from_millis(50);
const STOP_TIMEOUT: Duration = Duration::from_secs(20);
const LOCK_ATTEMPTS: u32 = 10;
const TAIL_LINES: usize = 12;

pub struct Directory(PathBuf);

/// The user's cache for `settle`.
pub fn cache() -> Result<PathBuf> {
    let base = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = base.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(base.context("cannot find a cache directory: set HOME or XDG_CACHE_HOME")?.join("settle"))
}

impl State {
    /// The sandbox that runs in `dir`.
    pub fn of(dir: &Path) -> Result<Self> {
        Directory::at(Some(dir.to_owned()))?.running()
    }

    /// Where the function binaries run from.
    pub fn functions_dir(&self) -> PathBuf {
        Directory::functions_in(&self.dir)
    }
}

impl Directory {
    pub fn at(dir: Option<PathBuf>) -> Result<Self> {
        let dir = match dir {
            Some(dir) => dir,
            None => cache()?.join("sandbox"),
        };
        Ok(Self(std::path::absolute(dir)?))
    }

    pub fn functions_in(dir: &Path) -> PathBuf {
        dir.join(SCRATCH).join("functions")
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn scratch(&self) -> PathBuf {
        self.file(SCRATCH)
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.file(name)).ok()?).ok()
    }

    pub fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let path = self.file(name);
        fs::write(&path, serde_json::to_vec_pretty(value)?).with_context(|| format!("cannot write {path:?}"))
    }

    pub fn state(&self) -> Option<State> {
        self.read(STATE)
    }

    pub fn write_state(&self, state: &State) -> Result<()> {
        self.write(STATE, state)
    }

    /// The running sandbox. An error says why there is none, and what to do.
    pub fn running(&self) -> Result<State> {
        let dir = &self.0;
        match (self.daemon(), self.state()) {
            (Some(_), Some(state)) => Ok(state),
            (Some(_), None) => bail!("the sandbox in {dir:?} is still starting; try again in a moment"),
            (None, Some(_)) => bail!(
                "the sandbox in {dir:?} has died; {DAEMON_LOG} and {EMULATOR_LOG} there may say why. \
                 Start a new one with `settle sandbox up`"
            ),
            (None, None) => bail!("no sandbox is running in {dir:?}; start one with `settle sandbox up`"),
        }
    }

    /// The daemon's process id. A stale file gives none, so a reused id is never signalled.
    pub fn daemon(&self) -> Option<Pid> {
        let is_stale = File::open(self.file(LOCK)).ok()?.try_lock_shared().is_ok();
        if is_stale {
            return None;
        }
        self.read::<i32>(LOCK).filter(|pid| *pid > 0).map(Pid::from_raw)
    }

    /// Makes this process the daemon, for as long as the file stays open.
    pub fn lock_as_daemon(&self) -> Result<File> {
        let mut lock = File::options().create(true).append(true).open(self.file(LOCK))?;
        // `daemon` locks the file for an instant to test it, so one failure does not prove that a daemon runs.
        let mut attempts = 1;
        while lock.try_lock().is_err() {
            ensure!(attempts < LOCK_ATTEMPTS, "another sandbox is running in {:?}", self.0);
            attempts += 1;
            std::thread::sleep(POLL);
        }
        lock.set_len(0)?;
        write!(lock, "{}", std::process::id())?;
        Ok(lock)
    }

    /// Waits for any other `up` in this directory, and keeps the next one out while the file stays open.
    pub fn lock_for_start(&self) -> Result<File> {
        let dir = &self.0;
        let lock = fs::create_dir_all(dir)
            .and_then(|()| File::open(dir))
            .with_context(|| format!("cannot use {dir:?} as the sandbox's directory"))?;
        lock.lock()?;
        Ok(lock)
    }

    /// Returns whether a sandbox was running.
    pub async fn stop(&self) -> Result<bool> {
        let daemon = self.daemon();
        if let Some(pid) = daemon {
            kill(pid, Signal::SIGTERM).with_context(|| format!("cannot stop the sandbox's process {pid}"))?;
            let deadline = Instant::now() + STOP_TIMEOUT;
            while self.daemon().is_some() {
                ensure!(
                    Instant::now() < deadline,
                    "the sandbox's process {pid} does not stop; end it with `kill -9 {pid}`"
                );
                tokio::time::sleep(POLL).await;
            }
        }
        self.clear();
        Ok(daemon.is_some())
    }

    /// Forgets the sandbox. Its logs stay until the next one starts.
    pub fn clear(&self) {
        // Either may be absent already.
        let _ = fs::remove_file(self.file(STATE));
        let _ = fs::remove_dir_all(self.scratch());
    }
}

/// The last lines of a log, for an error's message.
pub fn tail(text: &str) -> String {
    let lines: Vec<&str> = text.trim().lines().collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stale_process_id_is_not_signalled_and_other_files_stay() {
        let temporary = tempfile::tempdir().unwrap();
        let directory = Directory::at(Some(temporary.path().to_owned())).unwrap();
        let lock = directory.lock_as_daemon().unwrap();
        assert_eq!(directory.daemon(), Some(Pid::this()));
        lock.unlock().unwrap();
        fs::write(directory.file("notes.txt"), "mine").unwrap();
        assert!(!directory.stop().await.unwrap());
        assert!(directory.file("notes.txt").exists());
    }
}
