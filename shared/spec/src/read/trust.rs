//! The `trust` shorthand, which stands for a whole trust policy.

use serde_json::{Value, json};

use super::{
    field::Field,
    names,
    policy::VERSION,
    policy_values::{one_or_list, text_or_arn},
    principals,
};
use crate::{
    address::Section,
    arn::{oidc_issuer, service_of},
    document::Document,
    form,
    problem::quoted,
};

/// An item of `trust`. Services share one statement, and so do AWS principals.
enum Trusted {
    Service(Value),
    Aws(Value),
    Statement(Value),
}

pub(crate) fn shorthand(field: &Field) -> Option<Document> {
    let mut services = Vec::new();
    let mut principals = Vec::new();
    let mut statements = Vec::new();
    for item in field.not_empty()?.each(trusted)? {
        match item {
            Trusted::Service(service) => services.push(service),
            Trusted::Aws(principal) => principals.push(principal),
            Trusted::Statement(statement) => statements.push(statement),
        }
    }
    let groups = [("Service", services), ("AWS", principals)].into_iter().filter(|(_, names)| !names.is_empty());
    let shared = groups.map(|(kind, names)| allow(kind, one_or_list(names), json!("sts:AssumeRole")));
    Some(Document(json!({"Version": VERSION, "Statement": shared.chain(statements).collect::<Value>()})))
}

fn allow(kind: &str, who: Value, action: Value) -> Value {
    json!({"Effect": "Allow", "Principal": {kind: who}, "Action": action})
}

fn trusted(field: &Field) -> Option<Trusted> {
    let has_any = |keys: &[&str]| keys.iter().any(|key| field.child(key).is_some());
    if has_any(&["oidc", "subjects"]) {
        return oidc(field).map(Trusted::Statement);
    }
    let is_json_text = field.node.scalar().is_some_and(|text| text.starts_with('{'));
    if is_json_text || has_any(&["Statement", "Effect", "Service", "AWS"]) {
        let hint = "write `trust: [ec2.amazonaws.com]`, or put a whole document under `trustPolicy`";
        return field.refuse("`trust` lists principals, and this is part of a policy", hint);
    }
    let value = text_or_arn(field)?;
    let word = value.as_str().map(str::trim);
    let is_aws_principal =
        |word: &str| word == "*" || word.starts_with("arn:") || word.bytes().all(|b| b.is_ascii_digit());
    let Some(word) = word.filter(|word| !is_aws_principal(word)) else {
        return principals::aws(field, value).map(Trusted::Aws);
    };
    if field.reader.declares(Section::Roles, word) {
        let hint = format!("to trust that role write {{arnOf: roles.{word}}}; a service ends in .amazonaws.com");
        return field.refuse(format!("{} is not a principal", quoted(word)), hint);
    }
    let service = principals::service(field, word)?;
    // EKS Pod Identity tags every session, and fails unless the trust allows that.
    Some(if service_of(word) == Some("pods.eks") {
        Trusted::Statement(allow("Service", service, json!(["sts:AssumeRole", "sts:TagSession"])))
    } else {
        Trusted::Service(service)
    })
}

fn oidc(field: &Field) -> Option<Value> {
    let trust = field.object::<form::Oidc>()?;
    let hint = "give the ARN of the OIDC provider";
    let provider = trust.required("oidc", hint, |field| names::iam_arn(field, "oidc-provider"));
    let hint = "without one, anyone the provider knows could assume the role; give one such as repo:ORG/REPO:*";
    let subjects = trust.required_set("subjects", hint, claim);
    let mut audiences = trust.set("audience", claim);
    if audiences.is_empty() {
        audiences.push("sts.amazonaws.com".into());
    }
    if subjects.is_empty() {
        return None;
    }
    let provider = provider?;
    let issuer = oidc_issuer(&provider);
    let has_wildcard = subjects.iter().any(|subject| subject.contains(['*', '?']));
    let operator = if has_wildcard { "StringLike" } else { "StringEquals" };
    let mut statement = allow("Federated", json!(provider), json!("sts:AssumeRoleWithWebIdentity"));
    statement["Condition"]["StringEquals"][format!("{issuer}:aud")] = one_or_list(audiences);
    statement["Condition"][operator][format!("{issuer}:sub")] = one_or_list(subjects);
    Some(statement)
}

fn claim(field: &Field) -> Option<String> {
    let claim = field.word()?;
    field.note_stray_variable(&claim);
    Some(claim)
}
