use settle_functions::{doors::http, serve, services};

fn main() -> std::process::ExitCode {
    serve(env!("CARGO_BIN_NAME"), http::handle, &[services::workflow, services::readers])
}
