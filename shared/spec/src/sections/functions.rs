//! `functions`: existing Lambda functions whose execution role is managed.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{AssumedRole, Entry, Outline, Targets};
use crate::{
    address::Address,
    form::{Many, MovedForm, Text, objects},
    guardrails::{GuardList, review::Review},
    limits::MAX_CHECK_BYTES,
    model::{Account, Reference},
    read::{
        field::Field,
        names::{self, NameRule},
        references::{self, ROLE_HINT},
    },
    tree::Kind,
};

/// An existing function whose execution role is managed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Function {
    /// A bare name, even when the user gave an ARN.
    pub function_name: String,
    pub role: Reference,
    pub aliases: Vec<String>,
    /// The payload of `check`, as JSON text.
    pub check: Option<String>,
}

objects! {
    #[schemars(rename = "Function")]
    pub struct FunctionForm {
        /// The name or unqualified ARN of an existing function.
        function_name: Text,
        /// Its execution role: a key under `roles`, or an ARN.
        role: Text,
        /// Aliases to move to a version published with the new role.
        aliases: Option<Many<Text>>,
        /// An invocation before the aliases move. An error rolls the run back.
        check: Option<CheckForm>,
        #[schemars(flatten)]
        moved: MovedForm,
    }

    #[schemars(rename = "Check")]
    pub struct CheckForm {
        /// The event: any value, JSON in a string, or {file: PATH}. Default {}.
        payload: Option<Value>,
    }
}

impl Entry for Function {
    fn read(field: &Field) -> Option<Self> {
        let function = field.object::<FunctionForm>()?;
        let name = function.required("functionName", "name an existing function", function_name);
        let aliases = function.set("aliases", alias);
        let check = function.optional("check", check_payload);
        let role = function.required("role", ROLE_HINT, references::role);
        Some(Self { function_name: name?, role: role?, aliases, check })
    }

    fn write(&self) -> Value {
        json!({
            "functionName": self.function_name,
            "role": self.role.as_written(),
            "aliases": self.aliases,
            "check": self.check.as_ref().map(|payload| json!({"payload": payload})),
        })
    }

    fn check_guardrails(&self, at: &Address, review: &mut Review) {
        let Account { id, region, partition } = review.account;
        let arn = format!("arn:{partition}:lambda:{region}:{id}:function:{}", self.function_name);
        review.check_listed(at, GuardList::ManagedFunctions, &arn);
        review.check_references(at, [&self.role]);
    }

    fn outline(&self) -> Outline<'_> {
        Outline {
            assumed_roles: vec![AssumedRole { role: &self.role, service: "lambda" }],
            targets: Some(Targets { field: "functionName", names: vec![self.function_name.clone()] }),
            ..Outline::default()
        }
    }
}

fn function_name(field: &Field) -> Option<String> {
    let name = names::name_or_arn(field, "function", "lambda", "function:")?;
    if name.contains(':') {
        return field.refuse("this names a version or an alias", "name the function alone, and list `aliases`");
    }
    NameRule { punctuation: "-_", longest: 64 }.accept(field, &name)
}

fn alias(field: &Field) -> Option<String> {
    let name = field.word()?;
    if name == "$LATEST" || name.parse::<u64>().is_ok() {
        let hint = "$LATEST always gets the role, and a published version never can; list only aliases";
        return field.refuse(format!("{name} is a version, not an alias"), hint);
    }
    NameRule { punctuation: "-_", longest: 128 }.accept(field, &name)
}

fn check_payload(field: &Field) -> Option<String> {
    let Some(field) = field.object::<CheckForm>()?.get("payload") else { return Some(json!({}).to_string()) };
    let mut payload = json_value(&field.with_file_parsed()?)?;
    // JSON in a string is the only way to get a number or a boolean through CloudFormation.
    if let Some(text) = payload.as_str() {
        match serde_json::from_str(text) {
            Ok(inner) => payload = inner,
            Err(error) if text.trim_start().starts_with(['{', '[']) => {
                return field.refuse(format!("this string is not valid JSON: {error}"), "");
            }
            Err(_) => {}
        }
    }
    let text = payload.to_string();
    if text.len() > MAX_CHECK_BYTES {
        return field.refuse(format!("the payload is {} bytes; the limit is {MAX_CHECK_BYTES}", text.len()), "");
    }
    Some(text)
}

/// A payload has no form, so here alone an unquoted scalar's type is guessed from its text.
fn json_value(field: &Field) -> Option<Value> {
    match &field.node.kind {
        Kind::Bare(_) if field.node.is_null() => Some(Value::Null),
        Kind::Map(_) if field.list_variable().is_some() => field.each(json_value).map(Value::from),
        Kind::Map(_) if field.is_computed() => field.text().map(Value::from),
        Kind::Bare(text) => Some(typed_scalar(text)),
        Kind::Quoted(text) => Some((**text).into()),
        Kind::List(_) => field.each(json_value).map(Value::from),
        Kind::Map(_) => field.each_entry(|_, value| json_value(value)),
        Kind::Broken => None,
    }
}

pub(crate) fn typed_scalar(text: &str) -> Value {
    match serde_json::from_str(&text.to_ascii_lowercase()) {
        Ok(value @ (Value::Bool(_) | Value::Number(_))) => value,
        _ => text.into(),
    }
}
