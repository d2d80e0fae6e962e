//! Writes what repeats for each function and each guardrail, from the tables in `shared/catalog`.

mod block;
mod member;
mod policy;
mod template;

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use settle_catalog::Function;

use block::Block;

pub const TEMPLATE: &str = "infra/template.yaml";
pub const MEMBER_TEMPLATE: &str = "infra/member.yaml";
const STATE_MACHINE: &str = "infra/state-machine.asl.json";
const SAM_MAKEFILE: &str = "functions/Makefile";
const FUNCTION_LIST: &str = "infra/functions.json";

/// Lambda allows 64 characters. The stack's name may take 36, and `-fn-` takes four.
const MAX_NAME_LENGTH: usize = 24;

/// A file with the contents that it should have.
#[derive(Debug)]
pub struct Generated {
    path: &'static str,
    contents: String,
}

/// The files below `root` that differ from what the table gives.
pub fn stale_files(root: &Path, functions: &[Function]) -> Result<Vec<Generated>> {
    for Function { name, .. } in functions {
        ensure!(
            name.len() <= MAX_NAME_LENGTH,
            "the name {name} has {} characters, and a function's may have {MAX_NAME_LENGTH}",
            name.len()
        );
    }
    let template = with_blocks(root, TEMPLATE, &template::blocks(functions)?)?;
    let member = with_blocks(root, MEMBER_TEMPLATE, &member::blocks(functions, &template.contents)?)?;
    let mut files = vec![
        template,
        member,
        with_blocks(root, STATE_MACHINE, &[operation_map(functions)])?,
        with_blocks(root, SAM_MAKEFILE, &[make_rules(functions)])?,
        Generated { path: FUNCTION_LIST, contents: function_list(functions) },
    ];
    files.retain(|file| !fs::read_to_string(root.join(file.path)).is_ok_and(|current| current == file.contents));
    Ok(files)
}

pub fn write(root: &Path, stale: &[Generated]) -> Result<()> {
    for Generated { path, contents } in stale {
        fs::write(root.join(path), contents).with_context(|| format!("cannot write {path}"))?;
        eprintln!("Wrote {path}");
    }
    Ok(())
}

pub fn ensure_none(stale: &[Generated]) -> Result<()> {
    let paths: Vec<&str> = stale.iter().map(|file| file.path).collect();
    ensure!(
        paths.is_empty(),
        "out of date with shared/catalog: {}. Make your change there, and run `cargo xtask codegen`",
        paths.join(", ")
    );
    Ok(())
}

fn with_blocks(root: &Path, path: &'static str, blocks: &[Block]) -> Result<Generated> {
    let mut contents = fs::read_to_string(root.join(path)).with_context(|| format!("cannot read {path}"))?;
    for block in blocks {
        contents = block.replace_in(&contents).with_context(|| format!("cannot update {path}"))?;
    }
    Ok(Generated { path, contents })
}

/// Tells the state machine which function performs each operation.
fn operation_map(functions: &[Function]) -> Block {
    let entries: Vec<String> = functions
        .iter()
        .filter(|function| function.operation.is_some())
        .map(|function| format!(r#""{}": "${{{}}}""#, function.name, function.logical_id()))
        .collect();
    Block::json_object("functions", &entries)
}

/// `sam build` must work without Python or jq, so its Makefile cannot read the list that the scripts get.
fn make_rules(functions: &[Function]) -> Block {
    let rule = |function: &Function| format!("build-{}: {}", function.logical_id(), function.program.binary());
    let rules: Vec<String> = functions.iter().map(rule).collect();
    Block::marked("the program of each function", &rules.join("\n"))
}

/// For the scripts, which cannot read the table.
fn function_list(functions: &[Function]) -> String {
    let entry = |function: &Function| json!({"name": function.name, "logicalId": function.logical_id(), "binary": function.program.binary()});
    let entries: Vec<String> = functions.iter().map(|function| format!("  {}", entry(function))).collect();
    format!("[\n{}\n]\n", entries.join(",\n"))
}
