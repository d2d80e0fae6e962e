fn main() -> std::process::ExitCode {
    settle_functions::programs::S3.serve()
}
