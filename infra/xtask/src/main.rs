use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use settle_xtask::codegen;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write the generated parts of the template, the state machine and the build scripts from shared/catalog
    Codegen {
        /// Write nothing, and fail if a file is stale
        #[arg(long)]
        check: bool,
    },
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> Result<()> {
    let Task::Codegen { check } = task;
    let root = repository()?;
    let stale = codegen::stale_files(&root, &settle_catalog::functions())?;
    if check { codegen::ensure_none(&stale) } else { codegen::write(&root, &stale) }
}

/// Found from the working directory, because several checkouts may share one build of this program.
fn repository() -> Result<PathBuf> {
    let here = std::env::current_dir()?;
    let root = here.ancestors().find(|dir| dir.join(codegen::TEMPLATE).exists());
    Ok(root.context("run this inside the repository")?.to_owned())
}
