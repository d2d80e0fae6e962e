//! Holds the files in infra/ against the code.

mod openapi;
mod state_machine;
mod template;

use std::{collections::BTreeSet, fs, path::Path};

use saphyr_parser::{Event, Parser};
use serde_json::Value;

/// A file, from the root of the repository.
fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}

/// Every scalar is a string, and tags are dropped: `!Ref Table` reads as "Table".
fn yaml(path: &str) -> Value {
    let mut open = vec![Vec::new()];
    for event in Parser::new_from_str(&read(path)) {
        let value = match event.unwrap().0 {
            Event::Scalar(text, ..) => Value::from(&*text),
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceEnd => Value::Array(open.pop().unwrap()),
            Event::MappingEnd => {
                open.pop().unwrap().chunks(2).map(|pair| (pair[0].as_str().unwrap(), pair[1].clone())).collect()
            }
            _ => continue,
        };
        open.last_mut().unwrap().push(value);
    }
    open.remove(0).remove(0)
}

fn keys(object: &Value) -> BTreeSet<String> {
    object.as_object().unwrap().keys().cloned().collect()
}

/// The value of each field called `key`, at any depth.
fn all_under<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| all_under(item, key)).collect(),
        Value::Object(fields) => {
            fields.values().flat_map(|field| all_under(field, key)).chain(fields.get(key)).collect()
        }
        _ => Vec::new(),
    }
}

/// create-role gives CreateRoleFunction.
fn logical_id(name: &str) -> String {
    name.split('-').map(|word| word[..1].to_uppercase() + &word[1..]).collect::<String>() + "Function"
}
