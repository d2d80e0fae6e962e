fn main() -> std::process::ExitCode {
    settle_functions::programs::KMS.serve()
}
