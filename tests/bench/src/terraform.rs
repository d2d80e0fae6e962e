//! Finding and running the peer.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::Context;
use settle_e2e::{Deployment, eventually};
use tokio::sync::Mutex;

use crate::trial::Trial;

/// After its first write, a run is busy for about this long, and then sleeps between retries.
const BUSY: Duration = Duration::from_secs(3);

pub const FLEET: &str = include_str!("../terraform/fleet.tf");
pub const SERVICE: &str = include_str!("../terraform/service.tf");
pub const WRONG_TRUST: &str = include_str!("../terraform/wrong-trust.tf");

pub struct Terraform {
    executable: PathBuf,
    provider_dir: PathBuf,
    /// Loading the provider takes a whole core, so runs start one at a time.
    gate: Mutex<()>,
}

impl Terraform {
    /// The user's own, if `SETTLE_BENCH_PROVIDER_DIR` is set, or else conda-forge's.
    pub fn find() -> anyhow::Result<Self> {
        let (executable, provider_dir) = match env::var_os("SETTLE_BENCH_PROVIDER_DIR") {
            Some(dir) => ("terraform".into(), fs::canonicalize(&dir).with_context(|| format!("cannot find {dir:?}"))?),
            None => installed()?,
        };
        let executable = env::var_os("SETTLE_BENCH_TERRAFORM").map_or(executable, PathBuf::from);
        let version = Command::new(&executable).arg("version").env("CHECKPOINT_DISABLE", "1").output();
        let version = version.with_context(|| format!("cannot run {executable:?}"))?.stdout;
        eprintln!("{}, with {provider_dir:?}", String::from_utf8_lossy(&version).lines().next().unwrap_or_default());
        Ok(Self { executable, provider_dir, gate: Mutex::default() })
    }

    /// `terraform apply` of `configuration` under the deployment's name. Its state stays for the next apply.
    pub async fn apply(&self, deployment: &Deployment, configuration: &str, flags: &[&str]) -> Trial {
        let dir = deployment.sandbox.state.dir.join(&deployment.name);
        self.write_files(&dir, configuration).expect("a Terraform configuration");
        let mut command = deployment.sandbox.command(&self.executable);
        command.args(["apply", "-auto-approve", "-input=false", "-no-color"]).args(flags).current_dir(&dir);
        command.env("TF_CLI_CONFIG_FILE", dir.join("cli.tfrc")).env("CHECKPOINT_DISABLE", "1");
        // The proxy logs the application id as the caller.
        command.env("TF_VAR_name", &deployment.name).env("TF_APPEND_USER_AGENT", format!("app/{}", deployment.name));

        let turn = self.gate.lock().await;
        deployment.forget_calls().await;
        let give_way = async {
            eventually("Terraform writes", async || deployment.writes().await.pop()).await;
            tokio::time::sleep(BUSY).await;
            drop(turn);
            std::future::pending().await
        };
        tokio::select! {
            trial = Trial::of(deployment, command, &deployment.name) => trial,
            never = give_way => never,
        }
    }

    /// An override needs no `init`, and spares each run the checksum of a provider of over a gigabyte.
    fn write_files(&self, dir: &Path, configuration: &str) -> std::io::Result<()> {
        let overrides = format!("dev_overrides {{\n\"hashicorp/aws\" = {:?}\n}}", self.provider_dir);
        fs::create_dir_all(dir)?;
        fs::write(
            dir.join("cli.tfrc"),
            format!("disable_checkpoint = true\nprovider_installation {{\n{overrides}\n}}\n"),
        )?;
        fs::write(dir.join("provider.tf"), include_str!("../terraform/provider.tf"))?;
        fs::write(dir.join("main.tf"), configuration)
    }
}

/// The executable and the provider's directory that `make tools` installs.
fn installed() -> anyhow::Result<(PathBuf, PathBuf)> {
    let cache = env::var_os("XDG_CACHE_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache"))).context("HOME is not set")?;
    let prefix = cache.join("settle/tools/terraform");
    let only_entry = |dir: PathBuf| Some(fs::read_dir(dir).ok()?.next()?.ok()?.path());
    let provider_dir = only_entry(prefix.join("plugins/registry.terraform.io/hashicorp/aws")).and_then(only_entry);
    let provider_dir = provider_dir.context(
        "Terraform is not installed; run `make tools`, set \
         SETTLE_BENCH_PROVIDER_DIR to the directory of your own terraform-provider-aws, or pass --no-peer",
    )?;
    Ok((prefix.join("bin/terraform"), provider_dir))
}
