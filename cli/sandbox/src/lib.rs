//! A local AWS on loopback with `settle` installed in it.
//!
//! `up` checks its input and starts a daemon. The daemon hosts the fault proxy, runs the emulator, deploys the template
//! and describes the result in the sandbox's directory, where `env` and `down` find it.

mod args;
mod daemon;
mod directory;
mod emulator;
mod functions;
mod progress;
mod python;
mod state;
mod up;

use serde_json::json;

pub use args::{Place, SandboxCommand, UpArgs};
use directory::Directory;
pub use state::{ACCOUNT, DUMMY_KEY, REGION, STACK, State};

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
