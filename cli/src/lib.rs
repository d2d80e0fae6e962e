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

pub use settle_client::pause_before_poll;

use crate::{args::Cli, failure::Failure, output::Output};

/// Runs the command in the process's arguments.
pub async fn run() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // A usage error quotes the argument that is wrong, so it is taken from a copy that is safe to show.
        Err(error) => {
            return refuse_usage(
                &Cli::try_parse_from(printable_arguments()).err().unwrap_or_else(|| unprintable(error)),
            );
        }
    };
    let output = Output { json: cli.json };
    match commands::dispatch(cli.command, &cli.target, &output).await {
        Ok(exit) => ExitCode::from(exit as u8),
        Err(failure) => fail(&output, &failure),
    }
}

fn printable_arguments() -> impl Iterator<Item = String> {
    std::env::args_os().map(|argument| render::printable(&argument.to_string_lossy()).into_owned())
}

/// For arguments that are wrong only because of their unprintable characters.
fn unprintable(error: clap::Error) -> clap::Error {
    clap::Error::raw(error.kind(), "an argument has a character that is not printable\n")
}

fn fail(output: &Output, failure: &Failure) -> ExitCode {
    output.failure(failure);
    ExitCode::from(failure.exit as u8)
}

/// Under `--json` a usage error is a JSON document like any other. Otherwise clap prints it.
fn refuse_usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || !std::env::args_os().any(|argument| argument == "--json") {
        error.exit();
    }
    let text = error.render().to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    fail(&Output { json: true }, &Failure::refused(Kind::Invalid.fault(message).hint("see `settle --help`")))
}
