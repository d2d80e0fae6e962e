use settle_functions::{doors::events, serve, services};

fn main() -> std::process::ExitCode {
    serve(events::handle, &[services::workflow, services::events])
}
