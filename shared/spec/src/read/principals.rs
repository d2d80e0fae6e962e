//! The principals of a trust policy.

use serde_json::{Value, json};

use super::{
    field::{Field, all_of},
    names::{self, Name, Owner},
    policy_values::{self, text_or_arn},
};
use crate::{
    address::Section,
    arn::{Arn, is_account_id, service_of},
    document::references_in,
    form,
    problem::quoted,
};

/// The `Principal` of a statement in a trust policy.
pub(crate) fn principal(field: &Field) -> Option<Value> {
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
    let given = crate::spec::schema::fields_of::<form::Principal>()
        .into_iter()
        .filter_map(|kind| Some((kind, kinds.get(kind)?)));
    all_of(given.map(|(kind, field)| Some((kind.to_owned(), policy_values::values(&field, |item| name(kind, item))?))))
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
