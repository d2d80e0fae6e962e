use settle_functions::{doors::http, serve, services};

fn main() -> std::process::ExitCode {
    serve(http::handle, &[services::workflow, services::readers])
}
