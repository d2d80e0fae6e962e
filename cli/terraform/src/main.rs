#[tokio::main]
async fn main() -> anyhow::Result<()> {
    settle_terraform::run().await
}
