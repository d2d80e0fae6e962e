//! The arguments of `settle sandbox`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};

use crate::state::ACCOUNT;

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
    pub(crate) dir: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct UpArgs {
    #[command(flatten)]
    pub(crate) place: Place,
    /// The emulator's port [default: a free one]
    #[arg(long, value_name = "N")]
    pub(crate) port: Option<u16>,
    /// What the fault proxy does
    #[arg(long, value_name = "calm|typical|hostile|FILE", default_value = "typical")]
    pub(crate) faults: String,
    /// The seed of the proxy's chance
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
    /// Send the functions' calls to IAM and to the services that specs change here instead of to the fault proxy
    #[arg(long, value_name = "URL", value_parser = parse_url)]
    pub(crate) via: Option<String>,
    /// Set a parameter of the template; may be repeated
    #[arg(long = "parameter", value_name = "KEY=VALUE", value_parser = parse_parameter)]
    pub(crate) parameters: Vec<(String, String)>,
    /// Add a member account that every caller may use, and the region eu-west-1; may be repeated
    #[arg(long = "member", value_name = "ACCOUNT", value_parser = parse_member)]
    pub(crate) members: Vec<String>,
    /// Set a parameter of every member's stack; may be repeated
    #[arg(long = "member-parameter", value_name = "KEY=VALUE", value_parser = parse_parameter, requires = "members")]
    pub(crate) member_parameters: Vec<(String, String)>,
    /// Also log the functions' DynamoDB, Step Functions and EventBridge calls, and what each write found
    #[arg(long)]
    pub(crate) log_all_calls: bool,
    /// Append the proxy's log to this file [default: calls.jsonl in the sandbox's directory]
    #[arg(long, value_name = "FILE")]
    pub(crate) call_log: Option<PathBuf>,
    /// Stop when this process ends
    #[arg(long, value_name = "PID", value_parser = clap::value_parser!(i32).range(1..))]
    pub(crate) owner: Option<i32>,
}

fn parse_parameter(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn parse_member(text: &str) -> Result<String> {
    ensure!(text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit()), "an account id has 12 digits");
    ensure!(text != ACCOUNT, "that is the installation's own account");
    Ok(text.to_owned())
}

fn parse_url(text: &str) -> Result<String> {
    let is_http = url::Url::parse(text).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
    ensure!(is_http, "expected an address such as http://127.0.0.1:8080");
    Ok(text.trim_end_matches('/').to_owned())
}
