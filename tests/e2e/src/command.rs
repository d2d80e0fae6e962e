//! Running `settle` and reading its result.

use std::process::Stdio;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::PATIENCE;

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    /// Standard output parsed, or null if it is not JSON.
    pub json: Value,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Runs `command` to its end with `input` on its standard input.
    pub async fn of(mut command: Command, input: &[u8]) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        // A command may end without reading.
        let _ = child.stdin.take().expect("a pipe").write_all(input).await;
        let output = tokio::time::timeout(PATIENCE, child.wait_with_output()).await;
        let output = output.unwrap_or_else(|_| panic!("{command:?} hangs")).expect("the command's output");
        Self {
            code: output.status.code().unwrap_or(-1),
            json: serde_json::from_slice(&output.stdout).unwrap_or_default(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Asserts the exit code and gives the JSON document.
    #[track_caller]
    pub fn exits(self, code: i32) -> Value {
        assert_eq!(self.code, code, "wrong exit code\n{}\n{}", self.stdout, self.stderr);
        self.json
    }

    #[track_caller]
    pub fn succeeds(self) -> Value {
        self.exits(0)
    }
}
