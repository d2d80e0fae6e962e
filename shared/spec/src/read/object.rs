//! A map with fixed fields.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;

use super::{advice, field::Field};

/// A map with fixed fields.
pub(crate) struct Object<'a> {
    pub field: Field<'a>,
    present: BTreeMap<String, Field<'a>>,
    /// Fields that an unknown one was probably meant to be. Their absence is not a second mistake.
    misspelt: BTreeSet<&'static str>,
}

impl<'a> Object<'a> {
    /// `None` also when the field is there but blank.
    pub fn get(&self, name: &str) -> Option<Field<'a>> {
        self.present.get(name).filter(|field| !field.is_blank()).cloned()
    }

    pub fn optional<T>(&self, name: &str, read: impl FnOnce(&Field<'a>) -> Option<T>) -> Option<T> {
        read(&self.get(name)?)
    }

    /// Like `optional`, but a blank is reported, where taking it for the default could do harm.
    pub fn optional_not_blank<T>(&self, name: &str, read: impl FnOnce(&Field<'a>) -> Option<T>) -> Option<T> {
        self.present.get(name)?;
        self.required(name, "give it a value, or leave it out", read)
    }

    pub fn required<T>(&self, name: &str, hint: &str, read: impl FnOnce(&Field<'a>) -> Option<T>) -> Option<T> {
        read(&self.require(name, hint)?)
    }

    /// Reports the field if it is absent or blank.
    pub fn require(&self, name: &str, hint: &str) -> Option<Field<'a>> {
        self.get(name).or_else(|| self.missing(name, hint))
    }

    pub fn missing<T>(&self, name: &str, hint: &str) -> Option<T> {
        match self.present.get(name) {
            Some(blank) => blank.refuse(format!("`{name}` has no value"), hint),
            None if self.misspelt.contains(name) => None,
            None => self.field.refuse(format!("`{name}` is missing"), hint),
        }
    }

    /// The one of `names` that is given, if any.
    pub fn at_most_one(&self, names: &[&'static str]) -> Option<(&'static str, Field<'a>)> {
        let mut given = names.iter().filter_map(|&name| Some((name, self.get(name)?)));
        let (first_name, first_field) = given.next()?;
        for (name, field) in given {
            field.report_key(format!("`{first_name}` and `{name}` cannot both be given"), "keep one");
        }
        Some((first_name, first_field))
    }

    pub fn exactly_one(&self, names: &[&'static str], hint: &str) -> Option<(&'static str, Field<'a>)> {
        let is_misspelt = names.iter().any(|name| self.misspelt.contains(name));
        self.at_most_one(names).or_else(|| if is_misspelt { None } else { self.missing(names[0], hint) })
    }

    /// The entries of a map whose keys the user chooses.
    pub fn entries(&self, name: &str) -> Vec<(String, Field<'a>)> {
        self.get(name).map(|field| field.entries()).unwrap_or_default()
    }

    pub fn set<T: Ord + Clone>(&self, name: &str, read: impl Fn(&Field<'a>) -> Option<T>) -> Vec<T> {
        self.get(name).map(|field| field.set(read)).unwrap_or_default()
    }

    pub fn required_set<T: Ord + Clone>(&self, name: &str, hint: &str, read: fn(&Field<'a>) -> Option<T>) -> Vec<T> {
        self.required(name, hint, |field| Some(field.not_empty()?.set(read))).unwrap_or_default()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.optional(name, Field::boolean).unwrap_or(false)
    }
}

impl<'a> Field<'a> {
    /// A map with the fields of `Form`. Any other is reported.
    pub fn object<Form: JsonSchema>(&self) -> Option<Object<'a>> {
        let known = self.reader.fields_of::<Form>();
        if !self.is_map() && !self.items().is_empty() {
            return self.expected("a map", &format!("its fields are {}", known.join(", ")));
        }
        let mut object = Object { field: self.clone(), present: BTreeMap::new(), misspelt: BTreeSet::new() };
        for (key, field) in self.entries() {
            if known.contains(&key.as_str()) {
                object.present.insert(key, field);
            } else if !(self.path.is_root() && key.starts_with("x-")) {
                let meant = advice::report_unknown_field(&Form::schema_name(), &key, &field, &known);
                object.misspelt.extend(meant);
            }
        }
        Some(object)
    }
}
