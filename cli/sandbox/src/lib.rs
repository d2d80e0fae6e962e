//! A local AWS on loopback with `settle` installed in it.
//!
//! `up` checks its input and starts a daemon. The daemon hosts the fault proxy, runs the emulator, deploys the template
//! and describes the result in the sandbox's directory, where `env` and `down` find it.

mod daemon;
mod directory;
mod emulator;
mod functions;
mod progress;
mod python;
mod state;
mod up;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;

use directory::Directory;
pub use state::{ACCOUNT, DUMMY_KEY, REGION, STACK, State};

/// What `settle sandbox` can do.
#[derive(Debug, Subcommand)]
pub enum SandboxCommand {
    /// Start a local AWS on loopback and install settle in it
    Up(UpArgs),
    /// Print the `export` lines that point a shell at the sandbox
    #[command(after_help = "Example:\n  eval \"$(settle sandbox env)\"")]
    Env(Place),
    /// Stop the sandbox and forget all that was in it
    Down(Place),
    /// The daemon that `up` starts
    #[command(hide = true)]
    Serve(Place),
}

#[derive(Debug, Args)]
pub struct Place {
    /// Where the sandbox's state and logs live; one directory for each sandbox [default: ~/.cache/settle/sandbox]
    #[arg(long, env = "SETTLE_SANDBOX_DIR")]
    dir: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct UpArgs {
    #[command(flatten)]
    place: Place,
    /// The emulator's port [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// What the fault proxy does
    #[arg(long, value_name = "calm|typical|hostile|FILE", default_value = "typical")]
    faults: String,
    /// The seed of the proxy's chance
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Send the functions' IAM, EC2, Lambda and S3 calls here instead of to the fault proxy
    #[arg(long, value_name = "URL", value_parser = up::parse_url)]
    via: Option<String>,
    /// Set a parameter of the template; may be repeated
    #[arg(long = "parameter", value_name = "KEY=VALUE", value_parser = up::parse_parameter)]
    parameters: Vec<(String, String)>,
    /// Also log the functions' DynamoDB, Step Functions and EventBridge calls, and what each write found
    #[arg(long)]
    log_all_calls: bool,
    /// Append the proxy's log to this file [default: calls.jsonl in the sandbox's directory]
    #[arg(long, value_name = "FILE")]
    call_log: Option<PathBuf>,
    /// Stop when this process ends
    #[arg(long, value_name = "PID", value_parser = clap::value_parser!(i32).range(1..))]
    owner: Option<i32>,
}

/// Runs one `settle sandbox` command. With `json`, the result is one JSON document on stdout.
pub async fn run(command: SandboxCommand, json: bool) -> anyhow::Result<()> {
    match command {
        SandboxCommand::Up(args) => {
            let dir_flag = match &args.place.dir {
                Some(dir) => format!(" --dir {}", shell_word(&dir.to_string_lossy())),
                None => String::new(),
            };
            let state = up::up(args).await?;
            if json {
                println!("{}", serde_json::to_string_pretty(&state)?);
            } else {
                eprintln!(
                    "The sandbox is ready. Point this shell at it with:\n\n  eval \"$(settle sandbox env{dir_flag})\"\n"
                );
            }
        }
        SandboxCommand::Env(place) => {
            let environment = Directory::at(place.dir)?.running()?.environment();
            if json {
                println!("{}", serde_json::to_string_pretty(&environment)?);
            } else {
                for (name, value) in &environment {
                    println!("export {name}={}", shell_word(value));
                }
            }
        }
        SandboxCommand::Down(place) => {
            let stopped = Directory::at(place.dir)?.stop().await?;
            if json {
                println!("{}", json!({"stopped": stopped}));
            } else if stopped {
                eprintln!("The sandbox has stopped.");
            } else {
                eprintln!("No sandbox was running.");
            }
        }
        SandboxCommand::Serve(place) => daemon::serve(&Directory::at(place.dir)?).await?,
    }
    Ok(())
}

/// Quotes `text` so that a POSIX shell reads it as one word.
pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|character| character.is_ascii_alphanumeric() || "-_.:/@".contains(character));
    if is_plain && !text.is_empty() { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_a_quoted_value_back_unchanged() {
        for value in ["http://127.0.0.1:1/a/$default", "it's `here`", "", "us-east-1"] {
            let script = format!("printf %s {}", shell_word(value));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stdout), value);
        }
    }
}
