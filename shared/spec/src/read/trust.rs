//! Principals, and the `trust` shorthand that stands for a whole trust policy.

use serde_json::{Value, json};

use super::{
    field::Field,
    names::{self, Name, Owner},
    policy::{VERSION, all_of, one_or_list, text_or_arn, values},
};
use crate::{
    Arn, Document, Section,
    arn::{is_account_id, oidc_issuer, service_of},
    document::references_in,
    form,
    problem::quoted,
};

enum Trusted {
    Service(Value),
    Aws(Value),
    Statement(Value),
}

pub(super) fn shorthand(field: &Field) -> Option<Document> {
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
    let Some(word) = word.filter(|word| !names_aws(word)) else { return aws(field, value).map(Trusted::Aws) };
    if field.reader.declared.contains(&Section::Roles.at(word)) {
        let hint = format!("to trust that role write {{arnOf: roles.{word}}}; a service ends in .amazonaws.com");
        return field.refuse(format!("{} is not a principal", quoted(word)), hint);
    }
    let service = service(field, word)?;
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

/// The `Principal` of a statement in a trust policy.
pub(super) fn principal(field: &Field) -> Option<Value> {
    // A trust policy takes only the longer spelling.
    if field.node.scalar() == Some("*") {
        return Some(json!({"AWS": "*"}));
    }
    let kinds = field.object::<form::Principal>()?;
    if field.node.entries().iter().all(|entry| entry.value.is_null() || entry.value.scalar() == Some("")) {
        return field.refuse("this names nobody", "write `Principal: {Service: ec2.amazonaws.com}`, or give AWS");
    }
    let name = |kind, field: &Field| match kind {
        "AWS" => aws(field, text_or_arn(field)?),
        "Service" => service(field, &field.word()?),
        "Federated" => federated(field),
        _ => Name { punctuation: "", longest: 128 }.read(field).map(Value::from),
    };
    let given = form::fields_of::<form::Principal>().into_iter().filter_map(|kind| Some((kind, kinds.get(kind)?)));
    all_of(given.map(|(kind, field)| Some((kind.to_owned(), values(&field, |item| name(kind, item))?))))
}

fn service(field: &Field, name: &str) -> Option<Value> {
    if let Some(service) = service_of(name) {
        if name.ends_with(".cn") && names::partition(field).is_some_and(|ours| ours != "aws-cn") {
            return field.refuse("this spelling is for the partition aws-cn", format!("write {service}.amazonaws.com"));
        }
        return Some(name.into());
    }
    let meant = format!("{}.amazonaws.com", name.split('.').next().unwrap_or_default().to_ascii_lowercase());
    let hint = match service_of(&meant).filter(|service| service.len() < 40) {
        Some(_) => format!("did you mean `{meant}`?"),
        None => "write one such as ec2.amazonaws.com, one to an item".into(),
    };
    field.refuse(format!("{} is not a service principal", quoted(name)), hint)
}

fn aws(field: &Field, value: Value) -> Option<Value> {
    let Some(name) = value.as_str().map(str::trim) else {
        return match references_in(&value).into_iter().find(|address| address.section != Section::Roles) {
            Some(address) => field.refuse(format!("{address} cannot be a principal"), "name a role"),
            None => Some(value),
        };
    };
    if name == "*" || is_account_id(name) {
        return Some(name.into());
    }
    if name.contains(['*', '?']) {
        let hint = "name each one, or trust the account under an ArnLike condition on aws:PrincipalArn";
        return field.refuse("IAM takes no wildcard inside a principal", hint);
    }
    let Some(arn) = Arn::parse(name).filter(|arn| is_account_id(arn.account) && arn.region.is_empty()) else {
        let hint = match name.parse::<f64>() {
            Ok(_) => "an account id has 12 digits; put it in quotes so that no tool drops its leading zeros",
            Err(_) if service_of(name).is_some() => "a service goes under Service",
            Err(_) => "write arn:aws:iam::ACCOUNT:role/NAME, or {arnOf: roles.KEY}",
        };
        return field.refuse(format!("{} is not an account id or a principal's ARN", quoted(name)), hint);
    };
    match (arn.service, arn.resource.split_once('/').map_or(arn.resource, |(kind, _)| kind)) {
        ("iam", kind @ ("role" | "user")) => names::iam_arn(field, name, kind, Owner::Anyone),
        ("iam", "root") | ("sts", "assumed-role" | "federated-user") => names::check_partition(field, arn.partition),
        ("iam", "oidc-provider" | "saml-provider") => field.refuse(
            "an identity provider cannot be trusted by its ARN alone",
            "write {oidc: ARN, subjects: [...]} under `trust`, or use Federated in a `trustPolicy`",
        ),
        _ => field.refuse(format!("{} cannot be a principal", quoted(name)), "name an account, a role or a user"),
    }?;
    Some(name.into())
}

fn federated(field: &Field) -> Option<Value> {
    let provider = field.word()?;
    // What is not an ARN is a built-in provider, such as accounts.google.com.
    if provider.starts_with("arn:") {
        let kind = if provider.contains(":saml-provider/") { "saml-provider" } else { "oidc-provider" };
        names::iam_arn(field, &provider, kind, Owner::Anyone)?;
    } else {
        field.accept(Name { punctuation: "-./", longest: 255 }.check(&provider))?;
    }
    Some(provider.into())
}
