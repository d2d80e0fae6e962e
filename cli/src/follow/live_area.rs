//! The lines at the bottom of a terminal that are redrawn in place.

use std::io;

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

use crate::{
    output::to_stderr,
    render::{Screen, Sheet},
};

pub struct LiveArea {
    bar: ProgressBar,
    _echo: Option<CtrlEchoOff>,
}

impl LiveArea {
    /// `None` where stderr is a log.
    pub fn open() -> Option<Self> {
        let target = ProgressDrawTarget::stderr();
        if target.is_hidden() || std::env::var_os("CI").is_some_and(|value| !value.is_empty()) {
            return None;
        }
        let style = ProgressStyle::with_template("{msg}").expect("the template is a constant");
        Some(Self { bar: ProgressBar::with_draw_target(None, target).with_style(style), _echo: CtrlEchoOff::new() })
    }

    /// `draw` is told how many rows there is room for.
    pub fn show(&self, draw: impl FnOnce(&mut Sheet, usize)) {
        let rows = usize::from(Term::stderr().size().0).saturating_sub(2);
        self.bar.set_message(Screen::stderr().draw(|sheet| draw(sheet, rows)).trim_end().to_owned());
    }

    /// Redrawing does not erase it there.
    pub fn print_above(&self, text: &str) {
        self.bar.suspend(|| to_stderr(text));
    }

    /// Replaces what was shown, if anything was, with text that stays.
    pub fn close(&self, draw: impl FnOnce(&mut Sheet)) {
        if !self.bar.message().is_empty() {
            self.bar.finish_and_clear();
            to_stderr(&(Screen::stderr().draw(draw) + "\n"));
        }
    }
}

/// Stops the terminal from echoing `^C`, which would push the lines down and leave a stale copy.
struct CtrlEchoOff(Termios);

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
