//! Terraform or OpenTofu, pointed at a sandbox and kept off the network.

use std::path::{Path, PathBuf};
use std::{env, fs, os::unix::fs::symlink};

use settle_e2e::{Outcome, Sandbox, repository, settle_binary};
use tempfile::TempDir;
use tokio::process::Command;

const HOW_TO_INSTALL: &str = "Run `make tools`. Or set SETTLE_TERRAFORM and SETTLE_OPENTOFU to your terraform and tofu, \
    and SETTLE_TERRAFORM_MIRROR to the absolute path of a folder made by running `terraform providers mirror FOLDER` \
    in examples/doors/terraform.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Terraform,
    OpenTofu,
}

pub struct Terraform {
    /// Stands for the repository and for the home folder, so that state, lock files and plugins stay out of both.
    pub root: TempDir,
    /// The configuration's folder, below the root.
    pub dir: PathBuf,
    sandbox: Sandbox,
}

impl Terraform {
    /// Copies `configuration`, a folder of the repository, and the module. In both tools `terraform` is the command.
    pub fn new(tool: Tool, sandbox: &Sandbox, configuration: &str) -> Self {
        let executable = match tool {
            Tool::Terraform => setting_or_installed("SETTLE_TERRAFORM", "terraform/bin/terraform"),
            Tool::OpenTofu => setting_or_installed("SETTLE_OPENTOFU", "opentofu/bin/tofu"),
        };
        let root = tempfile::tempdir().unwrap();
        for folder in [configuration, "infra/terraform"] {
            copy(&repository(folder), &root.path().join(folder));
        }
        let plugins = root.path().join(".terraform.d/plugins");
        for folder in [&plugins, &root.path().join("bin")] {
            fs::create_dir_all(folder).unwrap();
        }
        symlink(executable, root.path().join("bin/terraform")).unwrap();
        // With mirrors as its only sources of providers, Terraform asks no registry.
        let mirrors = [plugins, setting_or_installed("SETTLE_TERRAFORM_MIRROR", "terraform/plugins")];
        let mirrors = mirrors.map(|mirror| format!("  filesystem_mirror {{ path = {mirror:?} }}\n")).concat();
        fs::write(root.path().join("cli.tfrc"), format!("provider_installation {{\n{mirrors}}}\n")).unwrap();
        Self { dir: root.path().join(configuration), root, sandbox: sandbox.clone() }
    }

    /// Runs in the configuration's folder, with `terraform`, `settle` and the provider on its path.
    pub fn command(&self, program: &str) -> Command {
        let own = [self.root.path().join("bin"), settle_binary().with_file_name("")];
        let path = env::join_paths(own.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        let mut command = self.sandbox.command(program);
        command.current_dir(&self.dir).env("PATH", path).env("HOME", self.root.path());
        command.env("TF_CLI_CONFIG_FILE", self.root.path().join("cli.tfrc")).env("CHECKPOINT_DISABLE", "1");
        command.env("TF_INPUT", "0").env("TF_CLI_ARGS", "-no-color");
        command
    }

    pub async fn run(&self, args: &[&str]) -> Outcome {
        let mut command = self.command("terraform");
        command.args(args);
        Outcome::of(command, b"").await
    }

    /// Runs a script from the root, and gives what it printed.
    pub async fn shell(&self, script: &str) -> String {
        let mut command = self.command("bash");
        command.args(["-euo", "pipefail", "-c", script]).current_dir(&self.root);
        let outcome = Outcome::of(command, b"").await;
        assert_eq!(outcome.code, 0, "{script}\n{}\n{}", outcome.stdout, outcome.stderr);
        outcome.stdout
    }
}

/// Leaves out what an earlier `terraform init` or `apply` in the repository has made.
fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if name.starts_with('.') || name.contains(".tfstate") {
            continue;
        }
        if entry.path().is_dir() {
            copy(&entry.path(), &to.join(name));
        } else {
            fs::copy(entry.path(), to.join(name)).unwrap();
        }
    }
}

/// The value of `variable`, or else `path` among the tools that `make tools` installs.
fn setting_or_installed(variable: &str, path: &str) -> PathBuf {
    let setting = |name: &str| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    setting(variable).unwrap_or_else(|| {
        let cache = setting("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
        let installed = cache.join("settle/tools").join(path);
        assert!(installed.exists(), "{variable} is not set, and there is no {installed:?}. {HOW_TO_INSTALL}");
        installed
    })
}
