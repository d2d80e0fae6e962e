fn main() -> std::process::ExitCode {
    settle_functions::programs::ECS.serve()
}
