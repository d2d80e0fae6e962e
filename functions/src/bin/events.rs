use settle_functions::{doors::events, serve, services};

fn main() -> std::process::ExitCode {
    serve(env!("CARGO_BIN_NAME"), events::handle, &[services::workflow, services::events])
}
