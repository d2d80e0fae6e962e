use settle_functions::{serve, services, tasks};

fn main() -> std::process::ExitCode {
    serve(tasks::work, &[services::iam])
}
