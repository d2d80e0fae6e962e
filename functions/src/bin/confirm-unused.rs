use settle_functions::{serve, services, tasks};

fn main() -> std::process::ExitCode {
    serve(tasks::work, &[services::iam_reader, services::ec2_reader, services::lambda_reader])
}
