//! The provider is in no registry, so it is installed into a filesystem mirror.

use std::{env, fs, path::PathBuf};

use anyhow::Context;

const SOURCE: &str = "registry.terraform.io/settle/settle";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Returns the path of the copy.
pub fn install(mirror: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    let default = || Some(env::home_dir()?.join(".terraform.d/plugins"));
    let mirror = mirror.or_else(default).context("HOME is not set, so name the mirror's folder")?;
    let folder = mirror.join(SOURCE).join(VERSION).join(platform());
    let destination = folder.join(format!("terraform-provider-settle_v{VERSION}"));
    let copy = || {
        fs::create_dir_all(&folder)?;
        // A rename also replaces a copy that is running.
        let staged = tempfile::NamedTempFile::new_in(&folder)?.into_temp_path();
        fs::copy(env::current_exe()?, &staged)?;
        staged.persist(&destination).map_err(std::io::Error::from)
    };
    copy().with_context(|| format!("cannot write {}", destination.display()))?;
    Ok(destination)
}

/// In Go's words, such as `linux_amd64`.
fn platform() -> String {
    let architecture = env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    format!("{}_{architecture}", env::consts::OS.replace("macos", "darwin"))
}
