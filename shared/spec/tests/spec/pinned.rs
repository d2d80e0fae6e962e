//! What users and stored runs rely on, compared with the files in `tests/pinned`. `UPDATE_EXPECT=1` rewrites them.

use std::fmt::Display;

use expect_test::expect_file;
use serde_json::{Value, json};
use settle_spec::{Guardrails, Spec, parse_value, schema};

use crate::{account, online, problems, read};

const EVERY_FIELD: &str = include_str!("../pinned/every-field.yaml");
const EXAMPLES: &str = include_str!("../pinned/examples.yaml");
const MANY_MISTAKES: &str = include_str!("../pinned/many-mistakes.yaml");

fn specs() -> impl Iterator<Item = Spec> {
    [EVERY_FIELD, "{}"].into_iter().chain(EXAMPLES.split("\n---\n")).map(read)
}

fn lines(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}

/// Idempotency keys and plans hold digests of these bytes, so never rewrite this file. If a new field shows up in it,
/// give that field `skip_serializing_if`.
#[test]
fn the_stored_json_of_a_spec_never_changes() {
    let stored = specs().map(|spec| serde_json::to_string(&spec).unwrap());
    assert_eq!(lines(stored), include_str!("../pinned/stored.jsonl"));
}

#[test]
fn the_stored_json_opens_as_the_same_spec() {
    let opened = include_str!("../pinned/stored.jsonl").lines().map(|line| serde_json::from_str(line).unwrap());
    assert_eq!(opened.collect::<Vec<Spec>>(), specs().collect::<Vec<_>>());
}

#[test]
fn a_spec_is_written_as_the_pinned_document() {
    expect_file!["../pinned/documents.jsonl"].assert_eq(&lines(specs().map(|spec| spec.to_document())));
}

#[test]
fn the_schema_is_the_pinned_one() {
    expect_file!["../pinned/schema.json"].assert_eq(&format!("{:#}\n", schema()));
}

#[test]
fn problems_in_a_file_keep_their_words_and_order() {
    expect_file!["../pinned/problems-in-a-file.txt"].assert_eq(&lines(problems(MANY_MISTAKES)));
}

fn with_every_leaf_wrong(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(with_every_leaf_wrong).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, with_every_leaf_wrong(value))).collect(),
        _ => json!("\u{7}"),
    }
}

/// An object has no lines to sort by, so its problems come in the order in which its fields are read.
#[test]
fn problems_in_an_object_keep_their_words_and_order() {
    let mut document = read(EVERY_FIELD).to_document();
    // Keeps the list below the limit of problems.
    document["roles"].as_object_mut().unwrap().remove("helper");
    document["policies"].as_object_mut().unwrap().remove("spare");
    document["attachments"].as_object_mut().unwrap().remove("to-group");
    let found = parse_value(&with_every_leaf_wrong(document), &online()).unwrap_err();
    expect_file!["../pinned/problems-in-an-object.txt"].assert_eq(&lines(found));
}

#[test]
fn refusals_of_the_guardrails_keep_their_words_and_order() {
    let outsider = "role: 'arn:aws:iam::210987654321:role/outsider', actions";
    let spec = read(EVERY_FIELD.replace("role: app, actions", outsider).replace("/shop/\n", "/a-long-path/\n"));
    let guardrails = Guardrails {
        path: format!("/{}/", "a".repeat(500)),
        own_resources: vec!["*/legacy".into(), "*/AmazonSSM*".into()],
        ..Guardrails::default()
    };
    let refusals = lines(guardrails.check(&spec, &account())).replace(&guardrails.path, "PATH");
    expect_file!["../pinned/refusals.txt"].assert_eq(&refusals);
}
