use settle_functions::{serve, services, watchers::reaper};

fn main() -> std::process::ExitCode {
    serve(
        reaper::handle,
        &[services::workflow, services::events, services::stack_replies, services::iam_reader, services::ec2_reader],
    )
}
