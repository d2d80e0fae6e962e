use settle_functions::{serve, services, watchers::drift};

fn main() -> std::process::ExitCode {
    serve(drift::handle, &[services::workflow, services::events, services::readers])
}
