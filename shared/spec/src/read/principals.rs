//! The principals of a trust policy.

use serde_json::{Value, json};

use super::{
    field::{Field, all_of},
    names::{self, NameRule, Owner},
    policy_values::{one_or_more, text_or_arn},
};
use crate::{
    address::Section,
    arn::{Arn, is_account_id, service_of},
    document::references_in,
    form,
    problem::quoted,
};

const CANONICAL_USER: NameRule = NameRule { punctuation: "", longest: 128 };
/// Such as accounts.google.com.
const BUILT_IN_PROVIDER: NameRule = NameRule { punctuation: "-./", longest: 255 };

/// The `Principal` of a statement in a trust policy.
pub(crate) fn read(field: &Field) -> Option<Value> {
    // IAM refuses a bare "*" in a trust policy.
    if field.node.scalar() == Some("*") {
        return Some(json!({"AWS": "*"}));
    }
    let kinds = field.object::<form::Principal>()?;
    if field.entries().iter().all(|(_, names)| names.is_blank()) {
        return field.refuse("this names nobody", "write `Principal: {Service: ec2.amazonaws.com}`, or give AWS");
    }
    let known_kinds = field.reader.fields_of::<form::Principal>();
    let given = known_kinds.into_iter().filter_map(|kind| Some((kind, kinds.get(kind)?)));
    all_of(given.map(|(kind, names)| Some((kind, one_or_more(&names, |name| of_kind(kind, name))?))))
}

fn of_kind(kind: &str, field: &Field) -> Option<Value> {
    match kind {
        "AWS" => aws(field, text_or_arn(field)?),
        "Service" => service(field, &field.word()?),
        "Federated" => federated(field).map(Value::from),
        _ => CANONICAL_USER.read(field).map(Value::from),
    }
}

pub(crate) fn service(field: &Field, name: &str) -> Option<Value> {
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

pub(crate) fn aws(field: &Field, value: Value) -> Option<Value> {
    let Some(name) = value.as_str().map(str::trim) else {
        // What is not text holds an `arnOf`.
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
    let kind = arn.resource.split_once('/').map_or(arn.resource, |(kind, _)| kind);
    match (arn.service, kind) {
        ("iam", "role" | "user") => names::check_iam_arn(field, name, kind, Owner::Anyone)?,
        ("iam", "root") | ("sts", "assumed-role" | "federated-user") => names::check_partition(field, arn.partition)?,
        ("iam", "oidc-provider" | "saml-provider") => field.refuse(
            "an identity provider cannot be trusted by its ARN alone",
            "write {oidc: ARN, subjects: [...]} under `trust`, or use Federated in a `trustPolicy`",
        )?,
        _ => field.refuse(format!("{} cannot be a principal", quoted(name)), "name an account, a role or a user")?,
    }
    Some(name.into())
}

fn federated(field: &Field) -> Option<String> {
    let provider = field.word()?;
    if !provider.starts_with("arn:") {
        return BUILT_IN_PROVIDER.accept(field, &provider);
    }
    let kind = if provider.contains(":saml-provider/") { "saml-provider" } else { "oidc-provider" };
    names::check_iam_arn(field, &provider, kind, Owner::Anyone)?;
    Some(provider)
}
