fn main() -> std::process::ExitCode {
    settle_functions::programs::AUTO_SCALING.serve()
}
