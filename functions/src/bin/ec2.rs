fn main() -> std::process::ExitCode {
    settle_functions::programs::EC2.serve()
}
