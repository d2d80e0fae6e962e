//! moto, which the first use installs beside the emulator, in settle's cache.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Command,
};

use crate::sandbox::repository;

pub fn python_with_moto() -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let environment = cache.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache")).join("settle/moto");
    let (python, installed) = (environment.join("bin/python"), environment.join("requirements.txt"));
    let requirements = repository("tests/moto/requirements.txt");
    fs::create_dir_all(&environment).unwrap();
    let turn = File::create(environment.with_extension("lock")).unwrap();
    turn.lock().unwrap();
    if !python.exists() || fs::read(&installed).ok() != fs::read(&requirements).ok() {
        let system = std::env::var_os("SETTLE_PYTHON").unwrap_or("python3".into());
        run(Command::new(system).args(["-m", "venv", "--clear"]).arg(&environment));
        let pip = ["-m", "pip", "install", "--no-compile", "--no-input", "--disable-pip-version-check", "-r"];
        run(Command::new(&python).args(pip).arg(&requirements));
        fs::copy(requirements, installed).unwrap();
    }
    python
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
}
