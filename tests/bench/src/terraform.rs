//! Finding and running the peer.

use std::{env, fs, path::PathBuf, process::Command, time::Duration};

use anyhow::Context;
use serde_json::Value;
use settle_e2e::{Deployment, eventually, repository, settle_binary};
use tokio::sync::Mutex;

use crate::trial::{FUNCTIONS, Trial};

/// After its first write, a run is busy for about this long, and then sleeps between retries.
const BUSY: Duration = Duration::from_secs(3);

pub const FLEET: &str = include_str!("../terraform/fleet.tf");
pub const FLEETS: &str = include_str!("../terraform/fleets.tf");
pub const MIXED: &str = include_str!("../terraform/mixed.tf");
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
        self.write_files(deployment, &format!("{}\n{configuration}", include_str!("../terraform/provider.tf")));
        let mut command = self.command(deployment, &["apply", "-auto-approve", "-input=false"]);
        command.args(flags);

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

    /// `terraform plan` after an apply. It fails if it finds a change.
    pub async fn plan_with_no_change(&self, deployment: &Deployment) -> Trial {
        let command = self.command(deployment, &["plan", "-detailed-exitcode", "-input=false"]);
        Trial::of(deployment, command, &deployment.name).await
    }

    /// `terraform apply` of our module, which hands the spec to `settle`.
    pub async fn apply_through_provider(&self, deployment: &Deployment, spec: &Value) -> Trial {
        let (source, name) = (repository("infra/terraform"), &deployment.name);
        let spec = deployment.spec(&spec.to_string());
        let module = format!("module \"fleet\" {{\nsource = {source:?}\nname = {name:?}\nspec = {spec:?}\n}}\n");
        self.write_files(deployment, &module);
        let got = self.command(deployment, &["get"]).output().await.expect("Terraform's output");
        assert!(got.status.success(), "{got:?}");
        Trial::of(deployment, self.command(deployment, &["apply", "-auto-approve", "-input=false"]), FUNCTIONS).await
    }

    fn command(&self, deployment: &Deployment, arguments: &[&str]) -> tokio::process::Command {
        let (dir, mut command) = (directory(deployment), deployment.sandbox.command(&self.executable));
        command.args(arguments).arg("-no-color").current_dir(&dir);
        command.env("TF_CLI_CONFIG_FILE", dir.join("cli.tfrc")).env("CHECKPOINT_DISABLE", "1");
        // The proxy logs the application id as the caller.
        command.env("TF_VAR_name", &deployment.name).env("TF_APPEND_USER_AGENT", format!("app/{}", deployment.name));
        command
    }

    /// An override needs no `init`, and spares each run the checksum of a provider of over a gigabyte.
    fn write_files(&self, deployment: &Deployment, configuration: &str) {
        let (dir, theirs, ours) = (directory(deployment), &self.provider_dir, settle_binary().with_file_name(""));
        let overrides = format!("dev_overrides {{\n\"hashicorp/aws\" = {theirs:?}\n\"settle/settle\" = {ours:?}\n}}");
        let settings = format!("disable_checkpoint = true\nprovider_installation {{\n{overrides}\n}}\n");
        fs::create_dir_all(&dir).expect("a directory for Terraform");
        for (name, text) in [("cli.tfrc", settings.as_str()), ("main.tf", configuration)] {
            fs::write(dir.join(name), text).expect(name);
        }
    }
}

fn directory(deployment: &Deployment) -> PathBuf {
    deployment.sandbox.state.dir.join(&deployment.name)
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
