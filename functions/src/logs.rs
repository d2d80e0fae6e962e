//! One JSON object a line.

use std::io::{self, Write};

use settle_spec::escape_unprintable_in_json;
use tracing::{Level, Span, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// The levels are fixed: at lower ones, the SDK and the runtime print requests, with their secrets.
pub(crate) fn start() {
    let filter = Targets::new()
        .with_default(Level::WARN)
        .with_target("settle", Level::INFO)
        // This layer logs every failed invocation as an error, even an expected "not yet".
        .with_target("lambda_runtime::layers::panic", LevelFilter::OFF);
    let json =
        fmt::layer().json().flatten_event(true).with_span_list(false).with_target(false).with_writer(|| EscapingStdout);
    tracing_subscriber::registry().with(json).with(filter).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

/// A line may quote a user's text or a function's reply, and is read on terminals. Each write is one whole line.
struct EscapingStdout;

impl Write for EscapingStdout {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stdout().write_all(escape_unprintable_in_json(&String::from_utf8_lossy(line)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// Puts the run on every later line of this invocation.
pub(crate) fn set_run(deployment: &str, run: &str) {
    Span::current().record("deployment", deployment).record("run", run);
}
