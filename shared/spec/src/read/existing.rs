//! Changes to what exists already: functions, attachments, associations and bucket grants.

use serde_json::{Value, json};

use super::{
    field::Field,
    iam, instances,
    names::{self, IAM_NAME, Name, Owner, ROLE_NAME},
    policy,
};
use crate::{
    Arn, Association, Attachment, BucketGrant, Function, Principal, PrincipalKind, Section, form,
    limits::MAX_CHECK_BYTES, name_in_arn, problem::quoted, tree::Kind,
};

const ROLE_HINT: &str = "give a key under `roles`, or a role's ARN";

pub(super) fn function(field: &Field) -> Option<Function> {
    let function = field.object::<form::Function>()?;
    let name = function.require("functionName", "name an existing function").and_then(|field| function_name(&field));
    let aliases = function.set("aliases", alias);
    let check = function.get("check").and_then(|field| check_payload(&field));
    let role = names::reference(&function.require("role", ROLE_HINT)?, Section::Roles, Owner::ThisAccount)?;
    Some(Function { function_name: name?, role, aliases, check })
}

fn function_name(field: &Field) -> Option<String> {
    let word = field.word()?;
    let mut name = word.as_str();
    if let Some(arn) = Arn::parse(&word) {
        let Some(rest) = arn.resource.strip_prefix("function:").filter(|_| arn.service == "lambda") else {
            return field.refuse(format!("{} is not a function's ARN", quoted(&word)), "write the function's name");
        };
        names::check_partition(field, arn.partition)?;
        names::check_account(field, arn.account)?;
        if let Some(ours) = field.reader.context.account.as_ref().filter(|ours| ours.region != arn.region) {
            let message =
                format!("the function is in {}, but the installation is in {}", quoted(arn.region), ours.region);
            return field.refuse(message, "use an installation in the function's region");
        }
        name = rest;
    }
    if name.contains(':') {
        return field.refuse("this names a version or an alias", "name the function alone, and list `aliases`");
    }
    field.accept(Name { punctuation: "-_", longest: 64 }.check(name)).map(|()| name.to_owned())
}

fn alias(field: &Field) -> Option<String> {
    let name = field.word()?;
    if name == "$LATEST" || name.parse::<u64>().is_ok() {
        let hint = "$LATEST always gets the role, and a published version never can; list only aliases";
        return field.refuse(format!("{name} is a version, not an alias"), hint);
    }
    field.accept(Name { punctuation: "-_", longest: 128 }.check(&name)).map(|()| name)
}

fn check_payload(field: &Field) -> Option<String> {
    let Some(field) = field.object::<form::Check>()?.get("payload") else { return Some(json!({}).to_string()) };
    let payload = match json_value(&field)? {
        // A string is the one way to get a number or a boolean through CloudFormation.
        Value::String(text) => match serde_json::from_str::<Value>(&text) {
            Ok(inner) => inner,
            Err(error) if text.trim_start().starts_with(['{', '[']) => {
                return field.refuse(format!("this string is not valid JSON: {error}"), "");
            }
            Err(_) => text.into(),
        },
        other => other,
    };
    let text = payload.to_string();
    if text.len() > MAX_CHECK_BYTES {
        return field.refuse(format!("the payload is {} bytes; the limit is {MAX_CHECK_BYTES}", text.len()), "");
    }
    Some(text)
}

/// Free-form data: the one place where a bare scalar's looks decide its type.
fn json_value(field: &Field) -> Option<Value> {
    match &field.node.kind {
        _ if field.node.is_null() => Some(Value::Null),
        _ if field.call("var").or_else(|| field.call("join")).is_some() => field.text().map(Value::from),
        Kind::Bare(text) => match serde_json::from_str(&text.to_ascii_lowercase()) {
            Ok(value @ (Value::Bool(_) | Value::Number(_))) => Some(value),
            _ => Some((**text).into()),
        },
        Kind::Quoted(text) => Some((**text).into()),
        Kind::List(_) => field.each(json_value).map(Value::from),
        Kind::Map(_) => policy::all_of(field.entries().into_iter().map(|(key, it)| Some((key, json_value(&it)?)))),
        Kind::Broken => None,
    }
}

pub(super) fn attachment(field: &Field) -> Option<Attachment> {
    let attachment = field.object::<form::Attachment>()?;
    let policies = attachment.required_set("policies", "list keys under `policies`, or ARNs", iam::policy_reference);
    let hint = "name the existing `role`, `user` or `group` to attach to";
    let (label, field) = attachment.exactly_one(&["role", "user", "group"], hint)?;
    let (kind, rule) = match label {
        "role" => (PrincipalKind::Role, ROLE_NAME),
        "user" => (PrincipalKind::User, ROLE_NAME),
        _ => (PrincipalKind::Group, IAM_NAME),
    };
    let mut name = field.word()?;
    if name.starts_with("arn:") {
        names::iam_arn(&field, &name, label, Owner::ThisAccount)?;
        name = name_in_arn(&name).to_owned();
    }
    field.accept(rule.check(&name))?;
    Some(Attachment { target: Principal { kind, name }, policies })
}

pub(super) fn association(field: &Field) -> Option<Association> {
    let association = field.object::<form::Association>()?;
    let instance_ids = association.required_set("instanceIds", "list existing instances", |id| names::ec2_id(id, "i"));
    let profile = association.require("instanceProfile", "give a key under `instanceProfiles`, or a profile's ARN")?;
    Some(Association { instance_ids, instance_profile: instances::profile_reference(&profile)? })
}

pub(super) fn bucket_grant(field: &Field) -> Option<BucketGrant> {
    let grant = field.object::<form::BucketGrant>()?;
    let bucket = grant.require("bucket", "name an existing bucket").and_then(|field| bucket_name(&field));
    let actions = grant.required_set("actions", "list S3 actions, such as s3:GetObject", s3_action);
    let prefixes = grant.set("prefixes", key_prefix);
    // An empty parameter of a template must not widen the grant to the whole bucket.
    if let Some(blank) = field.child("prefixes").filter(|it| it.is_blank() && !it.node.is_null()) {
        key_prefix(&blank);
    }
    let role = names::reference(&grant.require("role", ROLE_HINT)?, Section::Roles, Owner::Anyone)?;
    Some(BucketGrant { bucket: bucket?, role, actions, prefixes })
}

fn bucket_name(field: &Field) -> Option<String> {
    let name = field.word()?;
    if let Some(rest) = name.strip_prefix("s3://") {
        let hint = format!("write only the name: {}", quoted(rest.split('/').next().unwrap_or_default()));
        return field.refuse("this is a URL, where a name belongs", hint);
    }
    // Buckets from before 2018 may have capitals, underscores and long names.
    field.accept(Name { punctuation: "-._", longest: 255 }.check(&name)).map(|()| name)
}

fn s3_action(field: &Field) -> Option<String> {
    let action = policy::action(field)?;
    if action.to_ascii_lowercase().starts_with("s3:") {
        return Some(action);
    }
    field.refuse(format!("{} is not an S3 action", quoted(&action)), "a bucket's policy takes only s3:...")
}

fn key_prefix(field: &Field) -> Option<String> {
    let prefix = field.text()?;
    if prefix.is_empty() {
        return field.refuse("this prefix is empty", "to grant the whole bucket, leave `prefixes` out");
    }
    if prefix.len() > 1024 || prefix.contains(char::is_control) {
        return field.refuse("a prefix takes up to 1024 bytes of printable text", "");
    }
    Some(prefix)
}
