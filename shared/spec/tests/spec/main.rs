//! The crate through its public API. One executable, so it links once.

mod conditions;
mod documents;
mod file_forms;
mod guardrails;
mod inputs;
mod limits;
mod mistakes;
mod moves_and_options;
mod pinned;
mod properties;
mod public_paths;
mod reading;
mod root_volumes;
mod samples;
mod schema;
mod scopes;

use std::{fs, path::PathBuf};

use settle_spec::{Account, Context, Problem, Spec, parse};

fn account() -> Account {
    Account { id: "123456789012".into(), region: "eu-west-1".into(), partition: "aws".into() }
}

fn online() -> Context {
    Context { account: Some(account()), default_name: Some("shop".into()), ..Context::default() }
}

fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn fixture(name: &str) -> String {
    fs::read_to_string(repository().join("tests/specs").join(name)).unwrap()
}

#[track_caller]
fn read(text: impl AsRef<[u8]>) -> Spec {
    match parse(text.as_ref(), &online()) {
        Ok(spec) => spec,
        Err(problems) => panic!("refused: {problems:#?}"),
    }
}

#[track_caller]
fn problems(text: impl AsRef<[u8]>) -> Vec<Problem> {
    parse(text.as_ref(), &online()).expect_err("the spec was accepted")
}

/// One mistake gives one problem, and it says this.
#[track_caller]
fn assert_refused(text: &str, words: &str) {
    let Err(found) = parse(text.as_bytes(), &online()) else { panic!("accepted: {text}") };
    assert_one_problem(&found, words);
}

#[track_caller]
fn assert_one_problem(found: &[Problem], words: &str) {
    let found: Vec<_> = found.iter().map(Problem::to_string).collect();
    assert!(matches!(found.as_slice(), [only] if only.contains(words)), "wanted only {words:?}, found {found:#?}");
}
