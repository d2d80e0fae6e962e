//! The Python environment that holds the emulator, made once in the cache.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use sha2::{Digest, Sha256};

use crate::directory::{cache, tail};
use crate::progress;

const REQUIREMENTS: &str = include_str!("../python/requirements.txt");
const INTERPRETERS: [&str; 5] = ["python3", "python3.14", "python3.13", "python3.12", "python3.11"];

/// The interpreter of an environment with the pinned packages, installing them if need be.
pub fn installed() -> Result<PathBuf> {
    let digest: String = Sha256::digest(REQUIREMENTS).iter().take(6).map(|byte| format!("{byte:02x}")).collect();
    let cache = cache()?;
    let environment = cache.join(format!("emulator-{digest}"));
    let python = environment.join("bin/python");
    let finished = environment.join("installed");
    fs::create_dir_all(&cache).with_context(|| format!("cannot create the cache {cache:?}"))?;
    // Several sandboxes may start at once, and only one must install.
    let lock = File::create(environment.with_extension("lock"))?;
    lock.lock()?;
    // The link to the interpreter breaks when the system's Python is replaced.
    if !(finished.exists() && python.exists()) {
        install(&system_python()?, &environment)?;
        File::create(finished)?;
    }
    Ok(python)
}

fn system_python() -> Result<OsString> {
    let chosen = std::env::var_os("SETTLE_PYTHON");
    let candidates = chosen.map_or_else(|| INTERPRETERS.map(OsString::from).to_vec(), |python| vec![python]);
    let is_recent = |python: &OsString| {
        let check = Command::new(python).args(["-c", "import sys; sys.exit(sys.version_info < (3, 11))"]).output();
        check.is_ok_and(|output| output.status.success())
    };
    candidates.into_iter().find(is_recent).context(
        "the sandbox needs Python 3.11 or newer, and found none. Install it (on Debian or Ubuntu, \
         `apt install python3 python3-venv`), or set SETTLE_PYTHON to its path",
    )
}

fn install(python: &OsString, environment: &Path) -> Result<()> {
    let progress = progress::show("Installing the AWS emulator, which takes about a minute the first time");
    let mut create = Command::new(python);
    create.args(["-m", "venv", "--clear"]).arg(environment);
    run(create, &progress).context("cannot create a Python environment (on Debian or Ubuntu, install python3-venv)")?;
    let requirements = environment.join("requirements.txt");
    fs::write(&requirements, REQUIREMENTS)?;
    let mut pip = Command::new(environment.join("bin/python"));
    pip.args(["-m", "pip", "install", "--no-compile", "--no-input", "--disable-pip-version-check", "-r"]);
    pip.arg(requirements);
    run(pip, &progress).context("cannot install the emulator from PyPI; check the network and pip's configuration")
}

/// Shows each line of the command's output as it comes.
fn run(mut command: Command, progress: &ProgressBar) -> Result<()> {
    let (reader, writer) = std::io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // The command holds the pipe's writing end, and the loop below would never end while that is open.
    drop(command);
    let mut output = Vec::new();
    for line in BufReader::new(reader).lines().map_while(Result::ok) {
        progress.set_message(line.trim().to_owned());
        output.push(line);
    }
    ensure!(child.wait()?.success(), "{}", tail(&output.join("\n")));
    Ok(())
}
