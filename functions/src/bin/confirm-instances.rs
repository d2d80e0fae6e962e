use settle_functions::{serve, services, tasks};

fn main() -> std::process::ExitCode {
    serve(env!("CARGO_BIN_NAME"), tasks::work, &[services::ec2, services::iam])
}
