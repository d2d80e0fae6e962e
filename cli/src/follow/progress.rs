//! A run's progress on stderr: a live board on a terminal, and plain lines elsewhere.

use std::io;

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};
use settle_core::api::RunView;

use crate::{
    output::to_stderr,
    render::{self, Screen, Tone},
};

pub enum Progress {
    Live { board: ProgressBar, _echo: Option<CtrlEchoOff> },
    Lines { shown: Option<Box<RunView>> },
}

impl Progress {
    pub fn new() -> Self {
        let target = ProgressDrawTarget::stderr();
        if target.is_hidden() || std::env::var_os("CI").is_some_and(|value| !value.is_empty()) {
            return Self::Lines { shown: None };
        }
        let style = ProgressStyle::with_template("{msg}").expect("the template is a constant");
        Self::Live { board: ProgressBar::with_draw_target(None, target).with_style(style), _echo: CtrlEchoOff::new() }
    }

    pub fn show(&mut self, run: &RunView) {
        match self {
            Self::Live { board, .. } => {
                let (height, _) = Term::stderr().size();
                let rows = usize::from(height).saturating_sub(2);
                board.set_message(Screen::stderr().draw(|sheet| render::board(sheet, run, rows)).trim_end().to_owned());
            }
            Self::Lines { shown } if shown.as_deref() != Some(run) => {
                to_stderr(&Screen::stderr().draw(|sheet| render::changes_since(sheet, shown.as_deref(), run)));
                *shown = Some(Box::new(run.clone()));
            }
            Self::Lines { .. } => {}
        }
    }

    /// Prints a line above the board, where redrawing does not erase it.
    pub fn note(&self, text: &str, command: Option<&str>) {
        let note = Screen::stderr().draw(|sheet| {
            sheet.line(0, [Tone::Caution.of(text)]);
            if let Some(command) = command {
                sheet.command(command);
            }
        });
        match self {
            Self::Live { board, .. } => board.suspend(|| to_stderr(&note)),
            Self::Lines { .. } => to_stderr(&note),
        }
    }

    /// Leaves the last state on the screen, if anything was shown at all.
    pub fn finish(&mut self, run: &RunView) {
        match self {
            Self::Live { board, .. } if !board.message().is_empty() && !run.steps.is_empty() => {
                board.finish_and_clear();
                to_stderr(&(Screen::stderr().draw(|sheet| render::resources(sheet, run, usize::MAX)) + "\n"));
            }
            Self::Lines { shown: Some(_) } => self.show(run),
            Self::Live { .. } | Self::Lines { shown: None } => {}
        }
    }
}

/// Stops the terminal from echoing `^C`, which would push the board down a line and leave a stale copy.
pub struct CtrlEchoOff(Termios);

impl CtrlEchoOff {
    fn new() -> Option<Self> {
        if !is_in_foreground() {
            return None;
        }
        let original = tcgetattr(io::stderr()).ok()?;
        let mut quiet = original.clone();
        quiet.local_flags.remove(LocalFlags::ECHOCTL);
        tcsetattr(io::stderr(), SetArg::TCSANOW, &quiet).ok()?;
        Some(Self(original))
    }
}

impl Drop for CtrlEchoOff {
    fn drop(&mut self) {
        if is_in_foreground() {
            let _ = tcsetattr(io::stderr(), SetArg::TCSANOW, &self.0);
        }
    }
}

/// A background job that changes the terminal's settings is stopped by the system.
fn is_in_foreground() -> bool {
    nix::unistd::tcgetpgrp(io::stderr()) == Ok(nix::unistd::getpgrp())
}
