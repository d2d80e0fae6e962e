//! The `settle` command line.

mod args;
mod check;
mod client;
mod commands;
mod failure;
mod follow;
mod output;
mod render;
mod source;

use std::process::ExitCode;

use clap::Parser;
use settle_core::Kind;

pub use follow::pause_before_poll;

use crate::{args::Cli, failure::Failure, output::Output};

/// Runs the command in the process's arguments.
pub async fn run() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return refuse_usage(&error),
    };
    let output = Output::new(cli.json);
    let exit = commands::dispatch(cli.command, &cli.target, &output).await.unwrap_or_else(|failure| {
        output.failure(&failure);
        failure.exit
    });
    ExitCode::from(exit as u8)
}

fn refuse_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || !std::env::args_os().any(|argument| argument == "--json") {
        error.exit();
    }
    let text = error.render().to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let failure = Failure::refused(Kind::Invalid.fault(message).hint("see `settle --help`"));
    Output::new(true).failure(&failure);
    ExitCode::from(failure.exit as u8)
}
