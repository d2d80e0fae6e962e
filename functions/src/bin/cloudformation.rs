use settle_functions::{doors::cloudformation, serve, services};

fn main() -> std::process::ExitCode {
    serve(cloudformation::handle, &[services::workflow, services::stack_replies])
}
