use settle_functions::{serve, services, tasks};

fn main() -> std::process::ExitCode {
    serve(tasks::work, &[services::ec2, services::iam_reader])
}
