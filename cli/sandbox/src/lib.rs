//! A local AWS on loopback with `settle` installed in it.

/// What `settle sandbox` can do.
#[derive(Debug, clap::Subcommand)]
pub enum SandboxCommand {
    /// Start a local AWS on loopback and install settle in it
    Up,
    /// Print the `export` lines that point a shell at the sandbox
    Env,
    /// Stop the sandbox
    Down,
}

/// Runs one `settle sandbox` command. With `json`, the result is one JSON document on stdout.
pub async fn run(command: SandboxCommand, json: bool) -> anyhow::Result<()> {
    anyhow::bail!("{command:?} (json: {json}) is not written yet")
}
