//! The programs that the functions run.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// By the name of the binary, such as `settle-fn-iam`.
pub type Programs = BTreeMap<String, ProgramFile>;

/// A binary as Cargo builds it, or its zip for Lambda, which is all that the package holds.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramFile {
    path: PathBuf,
    /// So that `up` can tell when a running sandbox has older code.
    modified: SystemTime,
}

/// Looks in `SETTLE_FUNCTIONS_DIR`, or else beside this executable.
pub fn find() -> Result<Programs> {
    let dir = match std::env::var_os("SETTLE_FUNCTIONS_DIR") {
        Some(dir) => std::path::absolute(dir)?,
        None => std::env::current_exe()?.canonicalize()?.with_file_name(""),
    };
    find_in(&dir)
}

fn find_in(dir: &Path) -> Result<Programs> {
    let mut programs = Programs::new();
    for function in settle_catalog::functions() {
        let binary = function.program.binary();
        let candidates = [dir.join(binary), dir.join(format!("{binary}.zip"))];
        let path = candidates.into_iter().find(|path| path.exists()).with_context(|| {
            format!(
                "the function binaries, such as {binary}, are not in {dir:?}. Build them with \
                 `cargo build --workspace --bins`, or set SETTLE_FUNCTIONS_DIR to where they are"
            )
        })?;
        let modified = path.metadata()?.modified()?;
        programs.insert(binary.to_owned(), ProgramFile { path, modified });
    }
    Ok(programs)
}

/// Puts the programs into `dir`, so that a rebuild does not change a running sandbox. Returns the executable of each
/// function, by logical id.
pub fn install(programs: &Programs, dir: &Path, python: &Path) -> Result<BTreeMap<String, PathBuf>> {
    fs::create_dir_all(dir)?;
    for (binary, ProgramFile { path, .. }) in programs {
        let destination = dir.join(binary);
        let is_zip = path.extension().is_some_and(|extension| extension == "zip");
        let installed = if is_zip { unzip(path, &destination, python) } else { link_or_copy(path, &destination) };
        installed.with_context(|| format!("cannot copy {path:?} to {dir:?}"))?;
    }
    // Each function runs from a link of its own name, so that its processes can be told from the others'.
    let mut executables = BTreeMap::new();
    for function in settle_catalog::functions() {
        let link = dir.join(format!("settle-fn-{}", function.name));
        link_or_copy(&dir.join(function.program.binary()), &link).with_context(|| format!("cannot create {link:?}"))?;
        executables.insert(function.logical_id(), link);
    }
    Ok(executables)
}

fn link_or_copy(source: &Path, destination: &Path) -> Result<()> {
    let source = source.canonicalize()?;
    if fs::hard_link(&source, destination).is_err() {
        fs::copy(&source, destination)?;
    }
    Ok(())
}

/// The zip holds one file, `bootstrap`.
fn unzip(zip: &Path, destination: &Path, python: &Path) -> Result<()> {
    let dir = destination.with_file_name("");
    let output = Command::new(python).args(["-I", "-m", "zipfile", "--extract"]).args([zip, &dir]).output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", errors.lines().last().unwrap_or_default());
    fs::rename(dir.join("bootstrap"), destination).context("it holds no `bootstrap`")?;
    Ok(fs::set_permissions(destination, Permissions::from_mode(0o755))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PYTHON: &str = "python3";

    /// Each program is a script that prints its own name.
    fn stand_ins() -> tempfile::TempDir {
        let built = tempfile::tempdir().unwrap();
        for function in settle_catalog::functions() {
            let binary = function.program.binary();
            fs::write(built.path().join(binary), format!("#!/bin/sh\nprintf {binary}")).unwrap();
        }
        built
    }

    fn install_from(built: &Path) -> Result<BTreeMap<String, PathBuf>> {
        install(&find_in(built)?, &built.join("sandbox"), Path::new(PYTHON))
    }

    #[test]
    fn each_function_gets_its_program_under_its_own_name() {
        let built = stand_ins();
        let executables = install_from(built.path()).unwrap();
        assert_eq!(executables.len(), settle_catalog::functions().len());
        let check = &executables["CheckFunctionFunction"];
        assert!(check.ends_with("sandbox/settle-fn-check-function"), "{check:?}");
        assert!(fs::read_to_string(check).unwrap().ends_with("settle-fn-lambda"));
    }

    #[test]
    fn a_zipped_program_is_unpacked_and_runs() {
        let built = stand_ins();
        fs::rename(built.path().join("settle-fn-iam"), built.path().join("bootstrap")).unwrap();
        let zip = ["-m", "zipfile", "--create", "settle-fn-iam.zip", "bootstrap"];
        assert!(Command::new(PYTHON).args(zip).current_dir(&built).status().unwrap().success());

        let executables = install_from(built.path()).unwrap();

        assert_eq!(Command::new(&executables["CreateRoleFunction"]).output().unwrap().stdout, b"settle-fn-iam");
    }

    #[test]
    fn a_damaged_zip_is_named() {
        let built = stand_ins();
        fs::rename(built.path().join("settle-fn-iam"), built.path().join("settle-fn-iam.zip")).unwrap();
        let message = format!("{:#}", install_from(built.path()).unwrap_err());
        assert!(message.contains("settle-fn-iam.zip") && message.contains("not a zip file"), "{message}");
    }
}
