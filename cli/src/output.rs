//! The two streams: results on stdout, and progress, questions and errors on stderr.

use std::io::{self, IsTerminal, Write};

use serde_json::Value;
use settle_core::Kind;

use crate::{
    failure::Failure,
    render::{self, Screen, Sheet, Tone},
};

pub struct Output {
    pub json: bool,
}

impl Output {
    /// A command's result: `json` under `--json`, and otherwise what `draw` writes.
    pub fn result(&self, json: &Value, draw: impl FnOnce(&mut Sheet)) -> Result<(), Failure> {
        self.verbatim(&if self.json { render::json(json) } else { Screen::stdout().draw(draw) })
    }

    /// Writes to stdout without escaping, so `text` must not come from a server or a spec.
    pub fn verbatim(&self, text: &str) -> Result<(), Failure> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
            // A reader such as `head` may leave early.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::failed(Kind::Internal.fault(format!("cannot write to stdout: {error}"))))
            }
            _ => Ok(()),
        }
    }

    /// Writes to stderr, with or without `--json`.
    pub fn message(&self, draw: impl FnOnce(&mut Sheet)) {
        to_stderr(&Screen::stderr().draw(draw));
    }

    pub fn failure(&self, failure: &Failure) {
        self.message(|sheet| match &failure.target {
            Some(target) => render::failure_of(sheet, target, failure),
            None => render::failure(sheet, failure),
        });
        if self.json {
            let _ = self.verbatim(&render::json(&failure.to_json()));
        }
    }

    pub fn can_ask(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Fails unless the answer is yes. The end of input counts as no.
    pub fn confirm(&self, question: &str) -> Result<(), Failure> {
        to_stderr(&format!("\n{} [y/N] ", Screen::stderr().paint(Tone::Strong, question)));
        let mut answer = String::new();
        let _ = io::stdin().read_line(&mut answer);
        to_stderr("\n");
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Failure::failed(Kind::Cancelled.fault("not confirmed; nothing was changed"))),
        }
    }
}

/// Ignores errors, because a closed stderr must not end a command that is following a run.
pub fn to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
