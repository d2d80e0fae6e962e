mod changes;
mod evaluation;
mod findings;
mod generated;
mod iam_simulate;
mod questions;

use std::borrow::Cow;

use serde_json::{Value, json};
use settle_access::{Context, Layer, Permissions, default_boundary};
use settle_spec::{Account, PolicyDocument, Spec};

const IAM: &str = "arn:aws:iam::123456789012";

fn allow(action: impl Into<Value>, resource: impl Into<Value>) -> Value {
    json!({"Effect": "Allow", "Action": action.into(), "Resource": resource.into()})
}

fn deny(action: impl Into<Value>, resource: impl Into<Value>) -> Value {
    json!({"Effect": "Deny", "Action": action.into(), "Resource": resource.into()})
}

fn when(mut statement: Value, operator: &str, key: &str, values: impl Into<Value>) -> Value {
    statement["Condition"][operator][key] = values.into();
    statement
}

fn document(statements: &[Value]) -> PolicyDocument {
    PolicyDocument(json!({"Version": "2012-10-17", "Statement": statements}))
}

/// A role with one policy, `own`, and no boundary.
fn role(statements: &[Value]) -> Permissions<'static> {
    with(Permissions::of_role(), Layer::Identity, document(statements))
}

fn with(mut role: Permissions<'static>, layer: Layer, document: PolicyDocument) -> Permissions<'static> {
    role.add(layer, if layer == Layer::Identity { "own" } else { "the boundary" }, Some(Cow::Owned(document)));
    role
}

fn under_default_boundary(statements: &[Value]) -> Permissions<'static> {
    let account = Account { id: "123456789012".into(), ..Account::placeholder() };
    with(role(statements), Layer::DefaultBoundary, default_boundary(&account, "settle"))
}

/// Each is `KEY=VALUE`, or `KEY` for one that is absent.
fn context(assignments: &[&str]) -> Context {
    Context::of_assignments(&Vec::from_iter(assignments.iter().map(|&text| text.to_owned()))).unwrap()
}

fn spec(text: &str) -> Spec {
    let context = settle_spec::Context { default_name: Some("shop".into()), ..Default::default() };
    settle_spec::parse(text.as_bytes(), &context).unwrap_or_else(|problems| panic!("{problems:?}"))
}
