use settle_functions::{serve, services, tasks};

fn main() -> std::process::ExitCode {
    serve(tasks::finish, &[services::workflow, services::events, services::stack_replies])
}
