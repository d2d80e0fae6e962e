//! Principals, and the `trust` shorthand that stands for a whole trust policy.

use serde_json::{Value, json};

use super::{
    field::Field,
    names::{self, Owner},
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

enum Trusted {
    Service(Value),
    Aws(Value),
    Statement(Value),
}

pub(crate) fn shorthand(field: &Field) -> Option<Document> {
    let (mut services, mut principals, mut statements) = (Vec::new(), Vec::new(), Vec::new());
    for item in field.clone().not_empty()?.each(trusted)? {
        match item {
            Trusted::Service(service) => services.push(service),
            Trusted::Aws(principal) => principals.push(principal),
            Trusted::Statement(statement) => statements.push(statement),
        }
    }
    let plain = [("Service", services), ("AWS", principals)].into_iter().filter(|(_, names)| !names.is_empty());
    let plain = plain.map(|(kind, names)| allow(kind, one_or_list(names), json!("sts:AssumeRole")));
    Some(Document(json!({"Version": VERSION, "Statement": plain.chain(statements).collect::<Value>()})))
}

fn allow(kind: &str, who: Value, action: Value) -> Value {
    json!({"Effect": "Allow", "Principal": {kind: who}, "Action": action})
}

fn trusted(field: &Field) -> Option<Trusted> {
    let has_any = |keys: &[&str]| keys.iter().any(|key| field.child(key).is_some());
    if has_any(&["oidc", "subjects"]) {
        return oidc(field).map(Trusted::Statement);
    }
    if has_any(&["Statement", "Effect", "Service", "AWS"]) || field.node.scalar().is_some_and(|it| it.starts_with('{'))
    {
        let hint = "write `trust: [ec2.amazonaws.com]`, or put a whole document under `trustPolicy`";
        return field.refuse("`trust` lists principals, and this is part of a policy", hint);
    }
    let value = text_or_arn(field)?;
    let word = value.as_str().map(str::trim);
    let names_aws = |word: &str| word == "*" || word.starts_with("arn:") || word.bytes().all(|b| b.is_ascii_digit());
    let Some(word) = word.filter(|word| !names_aws(word)) else {
        return principals::aws(field, value).map(Trusted::Aws);
    };
    if field.reader.declared.contains(&Section::Roles.at(word)) {
        let hint = format!("to trust that role write {{arnOf: roles.{word}}}; a service ends in .amazonaws.com");
        return field.refuse(format!("{} is not a principal", quoted(word)), hint);
    }
    let service = principals::service(field, word)?;
    // EKS Pod Identity tags every session, and fails without leave to.
    Some(if service_of(word) == Some("pods.eks") {
        Trusted::Statement(allow("Service", service, json!(["sts:AssumeRole", "sts:TagSession"])))
    } else {
        Trusted::Service(service)
    })
}

fn oidc(field: &Field) -> Option<Value> {
    let trust = field.object::<form::Oidc>()?;
    let provider = trust.require("oidc", "give the ARN of the OIDC provider").and_then(|field| {
        let arn = field.word()?;
        names::iam_arn(&field, &arn, "oidc-provider", Owner::ThisAccount).map(|()| arn)
    });
    let hint = "without one, anyone the provider knows could assume the role; give one such as repo:ORG/REPO:*";
    let subjects = trust.required_set("subjects", hint, Field::word);
    let mut audiences = trust.set("audience", Field::word);
    if audiences.is_empty() {
        audiences.push("sts.amazonaws.com".into());
    }
    let provider = provider.filter(|_| !subjects.is_empty())?;
    let issuer = oidc_issuer(&provider);
    let operator = if subjects.iter().any(|it| it.contains(['*', '?'])) { "StringLike" } else { "StringEquals" };
    let list = |words: Vec<String>| one_or_list(words.into_iter().map(Value::from).collect());
    let mut statement = allow("Federated", json!(provider), json!("sts:AssumeRoleWithWebIdentity"));
    statement["Condition"]["StringEquals"][format!("{issuer}:aud")] = list(audiences);
    statement["Condition"][operator][format!("{issuer}:sub")] = list(subjects);
    Some(statement)
}
