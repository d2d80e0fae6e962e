//! `functions`: existing Lambda functions whose execution role is managed.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    address::Section,
    arn::Arn,
    form::{Many, Text, objects},
    limits::MAX_CHECK_BYTES,
    model::Reference,
    problem::quoted,
    read::{
        field::{Field, all_of},
        names::{self, Name, Owner},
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
    }

    #[schemars(rename = "Check")]
    pub struct CheckForm {
        /// The event: any value, or JSON in a string. Default {}.
        payload: Option<Value>,
    }
}

pub(crate) fn function(field: &Field) -> Option<Function> {
    let function = field.object::<FunctionForm>()?;
    let name = function.require("functionName", "name an existing function").and_then(|field| function_name(&field));
    let aliases = function.set("aliases", alias);
    let check = function.get("check").and_then(|field| check_payload(&field));
    let role = references::reference(&function.require("role", ROLE_HINT)?, Section::Roles, Owner::ThisAccount)?;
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
    let Some(field) = field.object::<CheckForm>()?.get("payload") else { return Some(json!({}).to_string()) };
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
        Kind::Map(_) => all_of(field.entries().into_iter().map(|(key, it)| Some((key, json_value(&it)?)))),
        Kind::Broken => None,
    }
}
