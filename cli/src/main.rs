#[tokio::main]
async fn main() -> std::process::ExitCode {
    settle_cli::run().await
}
