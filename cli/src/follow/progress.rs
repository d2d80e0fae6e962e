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
    Live { board: ProgressBar, _keys: Option<QuietKeys> },
    Lines { shown: Option<Box<RunView>> },
}

impl Progress {
    pub fn new() -> Self {
        let target = ProgressDrawTarget::stderr();
        if target.is_hidden() || std::env::var_os("CI").is_some_and(|value| !value.is_empty()) {
            return Self::Lines { shown: None };
        }
        let style = ProgressStyle::with_template("{msg}").expect("the template is a constant");
        Self::Live { board: ProgressBar::with_draw_target(None, target).with_style(style), _keys: QuietKeys::new() }
    }

    pub fn show(&mut self, run: &RunView) {
        match self {
            Self::Live { board, .. } => {
                let rows = usize::from(Term::stderr().size().0).saturating_sub(2);
                board.set_message(Screen::stderr().draw(|sheet| render::board(sheet, run, rows)).trim_end().to_owned());
            }
            Self::Lines { shown } if shown.as_deref() != Some(run) => {
                to_stderr(&Screen::stderr().draw(|sheet| render::news(sheet, shown.as_deref(), run)));
                *shown = Some(Box::new(run.clone()));
            }
            Self::Lines { .. } => {}
        }
    }

    /// A line that stays, above the board.
    pub fn note(&self, text: &str, command: Option<&str>) {
        let note = Screen::stderr().draw(|sheet| {
            sheet.line(0, [Tone::Caution.of(text)]);
            command.into_iter().for_each(|command| sheet.command(command));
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
            _ => {}
        }
    }
}

/// Stops the terminal from echoing `^C`, which would push the board down a line and leave a stale copy.
pub struct QuietKeys(Termios);

impl QuietKeys {
    fn new() -> Option<Self> {
        // A background job that changes the terminal's settings is stopped.
        nix::unistd::tcgetpgrp(io::stderr()).ok().filter(|group| *group == nix::unistd::getpgrp())?;
        let original = tcgetattr(io::stderr()).ok()?;
        let mut quiet = original.clone();
        quiet.local_flags.remove(LocalFlags::ECHOCTL);
        tcsetattr(io::stderr(), SetArg::TCSANOW, &quiet).ok()?;
        Some(Self(original))
    }
}

impl Drop for QuietKeys {
    fn drop(&mut self) {
        if nix::unistd::tcgetpgrp(io::stderr()) == Ok(nix::unistd::getpgrp()) {
            let _ = tcsetattr(io::stderr(), SetArg::TCSANOW, &self.0);
        }
    }
}
