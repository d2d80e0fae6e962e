//! Policy documents. What IAM would call malformed is refused here, with its line. Each comes out in one spelling:
//! `Version` present, `Statement` a list, every leaf text, and no list of one.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    advice,
    field::{Field, all_of},
    names,
    object::Object,
    policy_values::{self, text_or_arn},
    principals, references,
};
use crate::{address::Address, document::Document, form, model::Naming, problem::quoted};

pub(crate) const VERSION: &str = "2012-10-17";
const OLD_VERSION: &str = "2008-10-17";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Managed,
    Inline,
    Trust,
}

/// `None` if anything in it is wrong.
pub(crate) fn read(field: &Field, purpose: Purpose) -> Option<Document> {
    let problems_before = field.reader.problems.count();
    let document = unwrapped(field)?.object::<form::Document>()?;
    let versions = [(VERSION, VERSION), (OLD_VERSION, OLD_VERSION)];
    // IAM creates no managed policy in the old language.
    let version = document.choice("Version", &versions[..if purpose == Purpose::Managed { 1 } else { 2 }]);
    let id = document.get("Id").and_then(|field| field.text()).filter(|id| !id.is_empty());
    let statements = document.require("Statement", "a policy needs at least one statement")?.not_empty()?.items();
    let mut sids = BTreeSet::new();
    let statements: Vec<_> = statements.iter().map(|field| statement(field, purpose, &mut sids)).collect();
    let statements: Vec<_> = statements.into_iter().collect::<Option<_>>()?;
    let mut value = json!({"Version": version.unwrap_or(VERSION), "Statement": statements});
    if let Some(id) = id {
        value["Id"] = id.into();
    }
    (field.reader.problems.count() == problems_before).then_some(Document(value))
}

/// The document itself, when it was pasted as a string.
fn unwrapped<'a>(field: &Field<'a>) -> Option<Field<'a>> {
    let is_computed = field.call("var").or_else(|| field.call("join")).is_some();
    if field.is_blank() || field.node.scalar().is_none() && !is_computed {
        return Some(field.clone());
    }
    let document = field.embedded(&field.text()?)?;
    if document.is_map() {
        return Some(document);
    }
    document.expected("a policy document", "write the policy itself here, as a map or as JSON; files are not read")
}

fn statement(field: &Field, purpose: Purpose, sids: &mut BTreeSet<String>) -> Option<Value> {
    let statement = field.object::<form::Statement>()?;
    let effect = statement.require("Effect", "write `Effect: Allow` or `Effect: Deny`");
    let effect = effect.and_then(|field| field.choice(&[("Allow", "Allow"), ("Deny", "Deny")]));
    let mut fields = vec![("Effect", effect.map(Value::from))];
    fields.extend(statement.get("Sid").map(|field| ("Sid", sid(&field, sids))));
    let actions = statement.exactly_one(&["Action", "NotAction"], "say what it covers, as in `Action: s3:GetObject`");
    fields.extend(
        actions.map(|(name, field)| (name, policy_values::values(&field, |item| action(item).map(Value::from)))),
    );
    fields.extend(if purpose == Purpose::Trust { principals(&statement) } else { resources(&statement) });
    let tests = statement.get("Condition").map(|field| condition(&field));
    fields.extend(tests.filter(|tests| *tests != Some(json!({}))).map(|tests| ("Condition", tests)));
    fields.into_iter().map(|(name, value)| Some((name, value?))).collect()
}

fn principals(statement: &Object) -> Option<(&'static str, Option<Value>)> {
    if let Some((name, field)) = statement.at_most_one(&["Resource", "NotResource"]) {
        field.report_key(format!("a trust policy takes no {name}"), "its resource is the role; remove this");
    }
    let field = statement.require("Principal", "say who, as in `Principal: {Service: ec2.amazonaws.com}`")?;
    Some(("Principal", principals::principal(&field)))
}

fn resources(statement: &Object) -> Option<(&'static str, Option<Value>)> {
    if let Some(field) = statement.get("Principal") {
        let hint = "it applies to whatever it is attached to; who may assume a role goes under `trust`";
        field.report_key("a permissions policy takes no Principal", hint);
    }
    let (name, field) = statement.exactly_one(&["Resource", "NotResource"], "give ARNs, or \"*\" in quotes")?;
    Some((name, policy_values::values(&field, resource)))
}

fn sid(field: &Field, taken: &mut BTreeSet<String>) -> Option<Value> {
    let sid = field.word()?;
    if sid.is_empty() || !sid.bytes().all(|b| b.is_ascii_alphanumeric()) {
        return field.refuse(format!("{} is not a Sid", quoted(&sid)), "IAM takes only letters and digits");
    }
    if !taken.insert(sid.clone()) {
        return field.refuse(format!("another statement has the Sid {}", quoted(&sid)), "rename one");
    }
    Some(sid.into())
}

pub(crate) fn action(field: &Field) -> Option<String> {
    let action = field.word()?;
    let is_plain = |part: &str, more: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
    };
    if action == "*" || action.split_once(':').is_some_and(|(of, name)| is_plain(of, "-") && is_plain(name, "*?-_")) {
        return Some(action);
    }
    field.refuse(
        format!("{} is not an action", quoted(&action)),
        "write SERVICE:Action, such as s3:GetObject, one to an item",
    )
}

fn resource(field: &Field) -> Option<Value> {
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

fn condition(field: &Field) -> Option<Value> {
    let operator = |(operator, tests): (String, Field)| {
        let base = ["ForAllValues:", "ForAnyValue:"].iter().find_map(|set| operator.strip_prefix(set));
        let base = base.unwrap_or(&operator);
        let base = base.strip_suffix("IfExists").unwrap_or(base);
        if !OPERATORS.contains(&base) {
            let hint = advice::did_you_mean(&tests, base, OPERATORS.into_iter());
            let hint = hint.unwrap_or("write {OPERATOR: {KEY: VALUE}}, with an operator such as StringEquals".into());
            tests.report_key(format!("{} is not a condition operator", quoted(&operator)), hint);
            return None;
        }
        if tests.items().is_empty() || tests.is_map() && tests.node.entries().is_empty() {
            return tests.refuse("this operator tests nothing", "indent KEY: VALUE below it, or remove it");
        }
        let is_boolean = matches!(base, "Bool" | "Null");
        let tests = all_of(tests.entries().into_iter().map(|(key, field)| test(key, &field, is_boolean)))?;
        Some((operator, tests))
    };
    all_of(field.entries().into_iter().map(operator))
}

fn test(key: String, field: &Field, is_boolean: bool) -> Option<(String, Value)> {
    if !key.contains(':') {
        field.report_key(format!("{} is not a condition key", quoted(&key)), "write one such as aws:SourceAccount");
        return None;
    }
    let value = |item: &Field| match item.node.scalar() {
        Some(variable) if variable.starts_with("${") => text_or_arn(item),
        _ if is_boolean => item.boolean().map(|flag| flag.to_string().into()),
        _ => text_or_arn(item),
    };
    // Here the empty string is a value to compare with.
    let is_empty_text = field.is_blank() && !field.node.is_null();
    Some((key, if is_empty_text { value(field) } else { policy_values::values(field, value) }?))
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
    let shortest = |of: &Address| format!("arn:aws:iam::000000000000:{}/{name}", references::arn_kind(of.section));
    let size: usize = documents.into_iter().map(|document| document.resolve(&shortest).size()).sum();
    if size > limit {
        field.report_key(format!("this is {size} characters as compact JSON; IAM allows {limit} for {what}"), hint);
    }
}

/// Stands in for a document whose mistakes have been reported.
pub(crate) const BROKEN: Document = Document(Value::Null);
