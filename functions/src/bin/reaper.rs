use settle_functions::{serve, services, watchers::reaper};

fn main() -> std::process::ExitCode {
    serve(
        env!("CARGO_BIN_NAME"),
        reaper::handle,
        &[services::workflow, services::events, services::stack_replies, services::iam, services::ec2],
    )
}
