//! What release 0.1.0 offered to other crates. A path that is lost or changes its type stops this from compiling.

use std::{process::ExitCode, time::Duration};

use settle_core::api::RunView;

const _: fn(&RunView, Duration, Duration) -> Duration = settle_cli::pause_before_poll;

// Never called, since it would read the test runner's arguments.
async fn _run() -> ExitCode {
    settle_cli::run().await
}
