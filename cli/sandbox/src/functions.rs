//! The template, and the binaries that its functions run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

pub const TEMPLATE: &str = include_str!("../../../infra/template.yaml");
pub const DEFINITION: &str = include_str!("../../../infra/state-machine.asl.json");

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    path: PathBuf,
    /// So that `up` can tell when a running sandbox has older code.
    modified: SystemTime,
}

/// Each function's binary, by logical id: in `SETTLE_FUNCTIONS_DIR`, or else beside this executable.
pub fn find() -> Result<BTreeMap<String, Binary>> {
    let dir = match std::env::var_os("SETTLE_FUNCTIONS_DIR") {
        Some(dir) => std::path::absolute(dir)?,
        None => std::env::current_exe()?.canonicalize()?.with_file_name(""),
    };
    let (mut binaries, mut missing) = (BTreeMap::new(), Vec::new());
    for id in logical_ids(TEMPLATE) {
        let path = dir.join(binary_name(id));
        match path.metadata().and_then(|file| file.modified()) {
            Ok(modified) => drop(binaries.insert(id.to_owned(), Binary { path, modified })),
            Err(_) => missing.push(binary_name(id)),
        }
    }
    if let Some(first) = missing.first() {
        bail!(
            "{} of the function binaries, such as {first}, are not in {dir:?}. Build them with \
             `cargo build --release --workspace --bins`, or set SETTLE_FUNCTIONS_DIR to where they are",
            missing.len()
        );
    }
    Ok(binaries)
}

/// Links or copies the binaries into `dir`, so that a rebuild does not change a running sandbox.
pub fn pin(binaries: &BTreeMap<String, Binary>, dir: &Path) -> Result<BTreeMap<String, PathBuf>> {
    fs::create_dir_all(dir)?;
    let pin = |(id, Binary { path, .. }): (&String, &Binary)| {
        let (source, pinned) = (path.canonicalize()?, dir.join(binary_name(id)));
        let linked = fs::hard_link(&source, &pinned).or_else(|_| fs::copy(&source, &pinned).map(drop));
        linked.with_context(|| format!("cannot copy {source:?} to {dir:?}"))?;
        Ok((id.clone(), pinned))
    };
    binaries.iter().map(pin).collect()
}

fn logical_ids(template: &str) -> impl Iterator<Item = &str> {
    let functions = template.split("\n    Type: AWS::Serverless::Function\n");
    let before_each = functions.clone().take(functions.count() - 1);
    before_each.filter_map(|text| text.lines().last()?.trim().strip_suffix(':'))
}

/// `CreateRoleFunction` runs `settle-fn-create-role`.
fn binary_name(logical_id: &str) -> String {
    let mut name = String::from("settle-fn");
    for letter in logical_id.strip_suffix("Function").unwrap_or(logical_id).chars() {
        if letter.is_ascii_uppercase() {
            name.push('-');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_of_the_template_is_found() {
        let names: Vec<String> = logical_ids(TEMPLATE).map(binary_name).collect();
        assert_eq!(names.len(), TEMPLATE.matches("Type: AWS::Serverless::Function").count());
        assert!(names.contains(&"settle-fn-create-role".to_owned()), "{names:?}");
        assert_eq!(binary_name("CheckFunctionFunction"), "settle-fn-check-function");
    }
}
