//! A spinner on a terminal, and one plain line elsewhere.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Shows `task` until the result is dropped.
pub fn show(task: &'static str) -> ProgressBar {
    if !std::io::stderr().is_terminal() {
        eprintln!("{task}");
        return ProgressBar::hidden();
    }
    let style =
        ProgressStyle::with_template("{spinner} {prefix} ({elapsed}) {wide_msg:.dim}").expect("a valid template");
    let spinner = ProgressBar::new_spinner().with_style(style).with_prefix(task).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
