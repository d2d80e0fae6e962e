//! `terraform-provider-settle`, for Terraform and OpenTofu. It knows only the HTTP API.

mod api;
mod deployment;
mod diagnostics;
mod generation;
mod install;
mod outputs;
mod plugin;
mod protocol;
mod provider;
mod schema;
mod value;

use std::path::PathBuf;

use clap::Parser;

/// The Terraform provider for settle. Terraform starts it by itself, once it is installed
#[derive(Parser)]
#[command(name = "terraform-provider-settle", version)]
enum Command {
    /// Copy this provider into a filesystem mirror
    Install {
        /// The mirror [default: ~/.terraform.d/plugins, where Terraform and OpenTofu look by themselves]
        mirror: Option<PathBuf>,
    },
}

/// Serves Terraform if that started this process, and otherwise runs the command in its arguments.
pub async fn run() -> anyhow::Result<()> {
    if plugin::was_started_by_terraform() {
        return plugin::serve().await;
    }
    let Command::Install { mirror } = Command::parse();
    println!("Installed {}", install::install(mirror)?.display());
    Ok(())
}
