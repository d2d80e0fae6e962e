//! Policy documents. What IAM would call malformed is refused here, with its line. Each comes out in one spelling:
//! `Version` present, `Statement` a list, every leaf text, and no list of one.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    advice,
    field::{Field, all_of},
    names,
    policy_values::{one_or_list, one_or_more, text_or_arn},
    principals, references,
};
use crate::{address::Address, document::Document, form, model::Naming, problem::quoted};

pub(crate) const VERSION: &str = "2012-10-17";
const OLD_VERSION: &str = "2008-10-17";

/// Stands in for a document whose mistakes have been reported.
pub(crate) const BROKEN: Document = Document(Value::Null);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Managed,
    Inline,
    Trust,
}

/// `None` if anything in it is wrong.
pub(crate) fn read(field: &Field, purpose: Purpose) -> Option<Document> {
    let problems_before = field.reader.problems.count();
    let document = parse_if_text(&field.with_file_parsed()?)?.object::<form::Document>()?;
    // IAM refuses the old version in a managed policy.
    let versions: &[_] = if purpose == Purpose::Managed { &[VERSION] } else { &[VERSION, OLD_VERSION] };
    let version = document.optional("Version", |field| field.one_of(versions));
    let id = document.optional("Id", Field::text).filter(|id| !id.is_empty());
    let statements = document.require("Statement", "a policy needs at least one statement")?.not_empty()?.items();
    if purpose != Purpose::Trust {
        note_places(field, &statements);
    }
    let mut sids = BTreeSet::new();
    let statements: Vec<_> = all_of(statements.iter().map(|field| statement(field, purpose, &mut sids)))?;
    let mut value = json!({"Version": version.unwrap_or(VERSION), "Statement": statements});
    if let Some(id) = id {
        value["Id"] = id.into();
    }
    (field.reader.problems.count() == problems_before).then_some(Document(value))
}

/// The paths have an index even where the text has one statement or action in place of a list.
fn note_places(document: &Field, statements: &[Field]) {
    for (index, statement) in statements.iter().enumerate() {
        let path = || format!("{}.Statement[{index}]", document.path);
        statement.note_place(path);
        for name in ["Action", "NotAction"] {
            for (index, action) in statement.child(name).iter().flat_map(Field::items).enumerate() {
                action.note_place(|| format!("{}.{name}[{index}]", path()));
            }
        }
    }
}

/// A document may be given as a string that holds it. Anything else is returned as it is.
fn parse_if_text<'a>(field: &Field<'a>) -> Option<Field<'a>> {
    if field.is_include() {
        return field.with_file_parsed();
    }
    let is_text = field.node.scalar().is_some() || field.is_computed();
    if field.is_blank() || !is_text {
        return Some(field.clone());
    }
    let document = field.embedded(&field.text()?)?;
    if document.is_map() {
        return Some(document);
    }
    document.expected("a policy document", "write the policy itself here, as a map or as JSON, or {file: PATH}")
}

fn statement(field: &Field, purpose: Purpose, sids: &mut BTreeSet<String>) -> Option<Value> {
    let statement = field.object::<form::Statement>()?;
    let hint = "write `Effect: Allow` or `Effect: Deny`";
    let mut value = json!({"Effect": statement.required("Effect", hint, |field| field.one_of(&["Allow", "Deny"]))});
    if let Some(field) = statement.get("Sid") {
        value["Sid"] = sid(&field, sids).into();
    }
    let hint = "say what it covers, as in `Action: s3:GetObject`";
    if let Some((name, field)) = statement.exactly_one(&["Action", "NotAction"], hint) {
        value[name] = one_or_more(&field, action).into();
    }
    if purpose == Purpose::Trust {
        if let Some((name, field)) = statement.at_most_one(&["Resource", "NotResource"]) {
            field.report_key(format!("a trust policy takes no {name}"), "its resource is the role; remove this");
        }
        let hint = "say who, as in `Principal: {Service: ec2.amazonaws.com}`";
        value["Principal"] = statement.required("Principal", hint, principals::read).into();
    } else {
        if let Some(field) = statement.get("Principal") {
            let hint = "it applies to whatever it is attached to; who may assume a role goes under `trust`";
            field.report_key("a permissions policy takes no Principal", hint);
        }
        let hint = "give ARNs, or \"*\" in quotes";
        if let Some((name, field)) = statement.exactly_one(&["Resource", "NotResource"], hint) {
            value[name] = one_or_more(&field, resource).into();
        }
    }
    if let Some(field) = statement.get("Condition") {
        let condition = Value::from(field.each_entry(tests_of_operator));
        if condition != json!({}) {
            value["Condition"] = condition;
        }
    }
    // Each part that could not be read is null.
    let is_complete = value.as_object()?.values().all(|part| !part.is_null());
    is_complete.then_some(value)
}

fn sid(field: &Field, taken: &mut BTreeSet<String>) -> Option<String> {
    let is_sid = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric());
    let sid = field.valid_word("a Sid", "IAM takes only letters and digits", is_sid)?;
    if !taken.insert(sid.clone()) {
        return field.refuse(format!("another statement has the Sid {}", quoted(&sid)), "rename one");
    }
    Some(sid)
}

pub(crate) fn action(field: &Field) -> Option<String> {
    field.valid_word("an action", "write SERVICE:Action, such as s3:GetObject, one to an item", is_action)
}

/// Whether it has the form of an action, or of a pattern of actions.
pub fn is_action(word: &str) -> bool {
    let is_plain = |part: &str, punctuation: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
    };
    word == "*" || word.split_once(':').is_some_and(|(service, name)| is_plain(service, "-") && is_plain(name, "*?-_"))
}

pub(crate) fn resource(field: &Field) -> Option<Value> {
    let value = text_or_arn(field)?;
    let Some(text) = value.as_str().filter(|text| *text != "*") else { return Some(value) };
    let Some((partition, _)) = text.strip_prefix("arn:").and_then(|rest| rest.split_once(':')) else {
        let hint = "write an ARN such as arn:aws:s3:::BUCKET/*, {arnOf: roles.KEY}, or \"*\"";
        return field.refuse(format!("{} is not an ARN", quoted(text)), hint);
    };
    if text.contains("${AWS::") {
        let hint = "write {join: [...]} with {var: accountId}, {var: region} or {var: partition}";
        return field.refuse("only CloudFormation fills in ${AWS::...}", hint);
    }
    if !partition.contains(['*', '?']) {
        names::check_partition(field, partition)?;
    }
    Some(value)
}

#[rustfmt::skip]
const OPERATORS: [&str; 27] = [
    "StringEquals", "StringNotEquals", "StringEqualsIgnoreCase", "StringNotEqualsIgnoreCase", "StringLike",
    "StringNotLike", "NumericEquals", "NumericNotEquals", "NumericLessThan", "NumericLessThanEquals",
    "NumericGreaterThan", "NumericGreaterThanEquals", "DateEquals", "DateNotEquals", "DateLessThan",
    "DateLessThanEquals", "DateGreaterThan", "DateGreaterThanEquals", "Bool", "BinaryEquals", "IpAddress",
    "NotIpAddress", "ArnEquals", "ArnNotEquals", "ArnLike", "ArnNotLike", "Null",
];

/// The keys and values under one operator of a `Condition`.
fn tests_of_operator(operator: &str, tests: &Field) -> Option<Value> {
    let base = ["ForAllValues:", "ForAnyValue:"].iter().find_map(|set| operator.strip_prefix(set)).unwrap_or(operator);
    let base = base.strip_suffix("IfExists").unwrap_or(base);
    if !OPERATORS.contains(&base) {
        let hint = advice::did_you_mean(tests, base, OPERATORS.into_iter());
        let hint = hint.unwrap_or("write {OPERATOR: {KEY: VALUE}}, with an operator such as StringEquals".into());
        tests.report_key(format!("{} is not a condition operator", quoted(operator)), hint);
        return None;
    }
    if tests.items().is_empty() || (tests.is_map() && tests.node.entries().is_empty()) {
        return tests.refuse("this operator tests nothing", "indent KEY: VALUE below it, or remove it");
    }
    let is_boolean = matches!(base, "Bool" | "Null");
    if !tests.is_list() {
        return tests.each_entry(|key, field| condition_values(key, field, is_boolean));
    }
    let mut by_key = serde_json::Map::new();
    let added = tests.items().into_iter().map(|test| {
        let test = test.object::<form::ConditionTest>()?;
        let hint = "write {key: KEY, value: VALUE}";
        let key = test.required("key", hint, Field::word)?;
        let values = test.field.child("value").or_else(|| test.missing("value", hint))?;
        match by_key.insert(key.clone(), condition_values(&key, &values, is_boolean)?) {
            Some(_) => test.field.refuse(format!("the key {} is repeated", quoted(&key)), "merge the two"),
            None => Some(()),
        }
    });
    all_of::<(), ()>(added)?;
    Some(by_key.into())
}

fn condition_values(key: &str, field: &Field, is_boolean: bool) -> Option<Value> {
    let value = |item: &Field| match item.node.scalar() {
        Some(variable) if variable.starts_with("${") => text_or_arn(item),
        _ if is_boolean => item.boolean().map(|flag| flag.to_string().into()),
        _ => text_or_arn(item),
    };
    values_of_key(key, field, value).map(one_or_list)
}

/// The values under a condition key.
pub(crate) fn values_of_key(key: &str, field: &Field, value: impl Fn(&Field) -> Option<Value>) -> Option<Vec<Value>> {
    if !key.contains(':') {
        field.report_key(format!("{} is not a condition key", quoted(key)), "write one such as aws:SourceAccount");
        return None;
    }
    if field.node.is_null() {
        return field.refuse("this key has no value", "give one, or write \"\" for empty text or [] for an empty list");
    }
    // Here the empty string is a value to compare with, and IAM takes an empty list.
    if field.is_empty_text() { Some(vec![value(field)?]) } else { field.each(value) }
}

/// Counts each `arnOf` as the shortest ARN that it could be, so nothing that IAM would take is refused.
pub(crate) fn check_size<'a>(
    field: &Field,
    documents: impl IntoIterator<Item = &'a Document>,
    limit: usize,
    what: &str,
    hint: &str,
) {
    let name = "x".repeat(Naming::SUFFIX_LENGTH);
    let shortest = |address: &Address| {
        format!("arn:aws:iam::000000000000:{}/{name}", references::iam_kind(address.section).unwrap_or_default())
    };
    let size: usize = documents.into_iter().map(|document| document.resolve(&shortest).size()).sum();
    if size > limit {
        field.report_key(format!("this is {size} characters as compact JSON; IAM allows {limit} for {what}"), hint);
    }
}
