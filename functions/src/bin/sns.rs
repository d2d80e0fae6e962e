fn main() -> std::process::ExitCode {
    settle_functions::programs::SNS.serve()
}
