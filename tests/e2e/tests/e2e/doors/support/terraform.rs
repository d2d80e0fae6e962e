//! Terraform, pointed at a sandbox and kept off the network.

use std::path::{Path, PathBuf};
use std::{env, fs};

use settle_e2e::{Outcome, Sandbox};
use tempfile::TempDir;

const HOW_TO_INSTALL: &str = "Install micromamba and run `make tools`. Or set SETTLE_TERRAFORM to your terraform or \
    tofu, and SETTLE_TERRAFORM_MIRROR to the absolute path of a folder made by running its `providers mirror FOLDER` \
    in examples/doors/terraform.";

pub struct Terraform {
    executable: PathBuf,
    /// Holds a copy of the configuration, so that its state and lock file stay out of the repository.
    dir: TempDir,
    sandbox: Sandbox,
}

impl Terraform {
    pub fn new(sandbox: &Sandbox, configuration: &Path) -> Self {
        let executable = setting_or_installed("SETTLE_TERRAFORM", "bin/terraform");
        let mirror = setting_or_installed("SETTLE_TERRAFORM_MIRROR", "plugins");
        let dir = tempfile::tempdir().unwrap();
        for file in fs::read_dir(configuration).unwrap().map(|entry| entry.unwrap().path()) {
            if file.extension().is_some_and(|extension| extension == "tf") {
                fs::copy(&file, dir.path().join(file.file_name().unwrap())).unwrap();
            }
        }
        // With a mirror as its only source of providers, Terraform asks no registry.
        let settings = format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n");
        fs::write(dir.path().join("cli.tfrc"), settings).unwrap();
        Self { executable, dir, sandbox: sandbox.clone() }
    }

    pub async fn run(&self, args: &[&str]) -> Outcome {
        let mut command = self.sandbox.command(&self.executable);
        command.args(args).current_dir(&self.dir);
        command.env("TF_CLI_CONFIG_FILE", self.dir.path().join("cli.tfrc")).env("CHECKPOINT_DISABLE", "1");
        Outcome::of(command, b"").await
    }
}

/// The value of `variable`, or else `path` in the Terraform that `make tools` installs.
fn setting_or_installed(variable: &str, path: &str) -> PathBuf {
    let setting = |name: &str| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    setting(variable).unwrap_or_else(|| {
        let cache = setting("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
        let installed = cache.join("settle/tools/terraform").join(path);
        assert!(installed.exists(), "{variable} is not set, and there is no {installed:?}. {HOW_TO_INSTALL}");
        installed
    })
}
