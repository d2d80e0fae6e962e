//! `cargo xtask codegen`, run on a copy of the files that it writes.

use std::{
    fs,
    process::{Command, Output},
};

use settle_catalog::{Function, Guardrail, Program, Resource};
use settle_xtask::codegen::stale_files;
use tempfile::TempDir;

use crate::{STATE_MACHINE, TEMPLATE, read, repository};

const GENERATED: [&str; 5] =
    [TEMPLATE, "infra/member.yaml", STATE_MACHINE, "functions/Makefile", "infra/functions.json"];

fn copy_with_edit(edited: &str, from: &str, to: &str) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for path in GENERATED {
        let destination = copy.path().join(path);
        fs::create_dir_all(destination.parent().unwrap()).unwrap();
        let contents = if path == edited { read(path).replacen(from, to, 1) } else { read(path) };
        fs::write(destination, contents).unwrap();
    }
    assert_ne!(contents(&copy, edited), read(edited), "{edited} does not hold {from}");
    copy
}

fn contents(copy: &TempDir, path: &str) -> String {
    fs::read_to_string(copy.path().join(path)).unwrap()
}

fn xtask(copy: &TempDir, args: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_xtask")).args(args).current_dir(copy.path()).output().unwrap()
}

#[track_caller]
fn failure(output: Output) -> String {
    assert!(!output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn check_names_a_stale_file_and_the_command_that_mends_it() {
    for stale in GENERATED {
        let copy = copy_with_edit(stale, "AttachPolicyFunction", "RenamedFunction");

        let message = failure(xtask(&copy, &["codegen", "--check"]));

        assert!(message.contains("`cargo xtask codegen`"), "{message}");
        assert_eq!(Vec::from_iter(GENERATED.into_iter().filter(|path| message.contains(path))), [stale]);
        assert!(contents(&copy, stale).contains("RenamedFunction"), "--check wrote {stale}");

        assert!(xtask(&copy, &["codegen"]).status.success());
        assert_eq!(contents(&copy, stale), read(stale));
        assert!(xtask(&copy, &["codegen", "--check"]).status.success());
    }
}

#[test]
fn what_is_written_by_hand_stays() {
    let copy = copy_with_edit(TEMPLATE, "rate(1 minute)", "rate(2 minutes)");
    assert!(xtask(&copy, &["codegen"]).status.success());
    assert_eq!(contents(&copy, TEMPLATE), read(TEMPLATE).replacen("rate(1 minute)", "rate(2 minutes)", 1));
}

#[test]
fn a_missing_marker_is_named() {
    let copy = copy_with_edit(TEMPLATE, "# END codegen: invoke list", "");
    let message = failure(xtask(&copy, &["codegen"]));
    assert!(message.contains(TEMPLATE) && message.contains("`# END codegen: invoke list` is missing"), "{message}");
}

#[test]
fn a_name_over_24_characters_is_refused() {
    let generate = |name| stale_files(&repository(), &[Function::task(name, Program::Iam)]);
    assert!(generate("remove-role-from-profile").is_ok());
    let message = generate("remove-roles-from-profile").unwrap_err().to_string();
    assert!(message.contains("remove-roles-from-profile has 25 characters"), "{message}");
}

#[test]
fn a_policy_that_could_be_left_without_statements_is_refused() {
    let mut function = settle_catalog::functions().into_iter().find(|row| row.name == "edit-bucket-policy").unwrap();
    function.permissions[1].resources = vec![Resource::Listed(Guardrail::Adoptable)];
    let message = format!("{:#}", stale_files(&repository(), &[function]).unwrap_err());
    assert!(message.contains("edit-bucket-policy: its policy would be empty"), "{message}");
}
