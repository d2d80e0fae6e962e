//! `account` and `region`: where a deployment lives. They are read first, since the built-in variables follow them.

use super::{field::Field, object::Object, vars};
use crate::{arn::is_account_id, problem::quoted};

/// The spec's `account` and `region`, if it has them.
pub(crate) fn read(top: &Object) -> (Option<String>, Option<String>) {
    let reader = top.field.reader;
    let account = top.optional_not_blank("account", |field| account_id(field, text(field, "accountId")?));
    let region = top.optional_not_blank("region", |field| region(field, text(field, "region")?));
    let mut scope = reader.account.borrow_mut();
    if let Some(id) = &account {
        scope.id.clone_from(id);
    }
    if let Some(region) = &region {
        scope.region.clone_from(region);
    }
    (account, region)
}

/// `built_in` is the variable that stands for this field. A spec that writes it here lets its caller set it.
fn text(field: &Field, built_in: &'static str) -> Option<String> {
    let variables = &field.reader.vars;
    let used_before = variables.used.take();
    let text = if field.node.variable_name() == Some(built_in) {
        variables.settable_built_ins.borrow_mut().push(built_in);
        match variables.given.get(built_in).and_then(|node| node.scalar()) {
            Some(given) => Some(given.to_owned()),
            None => vars::declared_value(built_in, field),
        }
    } else {
        field.text()
    };
    let circular = ["accountId", "region"].into_iter().find(|name| variables.used.borrow().contains(*name));
    variables.used.borrow_mut().extend(used_before);
    match circular {
        Some(name) => field
            .refuse(format!("this cannot be built from `{name}`, which follows from it"), "use a variable of your own"),
        None => Some(text?.trim().to_owned()),
    }
}

fn account_id(field: &Field, id: String) -> Option<String> {
    if is_account_id(&id) {
        return Some(id);
    }
    let as_text = "format the column as text and enter the ids again, or put the id in quotes";
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let mantissa = id.split_once(['E', 'e']).filter(|(_, exponent)| is_digits(exponent.trim_start_matches('+')));
    if mantissa.is_some_and(|(mantissa, _)| is_digits(&mantissa.replace(['.', ','], ""))) {
        let message = format!(
            "{} was an account id until a spreadsheet turned it into a number, and its digits are lost",
            quoted(&id)
        );
        field.refuse(message, as_text)
    } else if is_digits(&id) && id.len() < 12 {
        let message = format!(
            "{} has {} digits, and an account id has 12: it may have lost its leading zeros",
            quoted(&id),
            id.len()
        );
        field.refuse(message, format!("if it is {id:0>12}, {as_text}"))
    } else {
        field.refuse(format!("{} is not an account id", quoted(&id)), "write its 12 digits, as in \"111122223333\"")
    }
}

fn region(field: &Field, name: String) -> Option<String> {
    let is_word = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_region = name.rsplit_once('-').is_some_and(|(words, number)| {
        words.contains('-') && words.split('-').all(is_word) && number.parse::<u8>().is_ok() && name.len() <= 32
    });
    if is_region {
        Some(name)
    } else {
        field.refuse(format!("{} is not a region", quoted(&name)), "write it as in eu-west-1")
    }
}
