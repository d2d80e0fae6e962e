//! Finds the IAM resources in Terraform's state, and writes the blocks with which Terraform lets go of them.

mod attributes;
mod collect;
mod removed;
mod state;

pub use state::MAX_STATE_BYTES;

use crate::{import::Import, mode::Mode, refusal::Refusal};

pub const REMOVED_FILE: &str = "removed.tf";

/// Also returns the addresses that are imported. Every other one in the state is among the skipped.
pub fn import(state: &[u8], selected: &[String], name: &str, mode: Mode) -> Result<(Import, Vec<String>), Refusal> {
    let text = state::decode(state)?;
    let resources = state::resources(&text)?;
    let (found, parts) = collect::collect(&resources, selected)?;
    let mut import = Import::of(found, name, mode)?;
    let imported = parts.imported(&mut import.found);
    // A copy leaves the old roles with Terraform, which deletes them once their blocks go.
    if mode == Mode::Adopt {
        import.files.insert(REMOVED_FILE.into(), removed::blocks(&resources, &imported));
    }
    import.found.skipped.sort();
    import.found.skipped.dedup_by(|one, other| one.address == other.address);
    Ok((import, imported.into_iter().collect()))
}
