use settle_functions::{doors::cloudformation, serve, services};

fn main() -> std::process::ExitCode {
    serve(env!("CARGO_BIN_NAME"), cloudformation::handle, &[services::workflow, services::stack_replies])
}
