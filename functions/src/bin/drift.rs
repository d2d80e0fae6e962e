use settle_functions::{serve, services, watchers::drift};

fn main() -> std::process::ExitCode {
    serve(env!("CARGO_BIN_NAME"), drift::handle, &[services::workflow, services::events, services::readers])
}
