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
        let first = given.next()?;
        for (name, field) in given {
            field.report_key(format!("`{}` and `{name}` cannot both be given", first.0), "keep one");
        }
        Some(first)
    }

    pub fn exactly_one(&self, names: &[&'static str], hint: &str) -> Option<(&'static str, Field<'a>)> {
        let was_meant = names.iter().any(|name| self.misspelt.contains(name));
        self.at_most_one(names).or_else(|| if was_meant { None } else { self.missing(names[0], hint) })
    }

    pub fn set<T: Ord + Clone>(&self, name: &str, read: impl Fn(&Field<'a>) -> Option<T>) -> Vec<T> {
        self.get(name).map(|field| field.set(read)).unwrap_or_default()
    }

    pub fn required_set<T: Ord + Clone>(&self, name: &str, hint: &str, read: fn(&Field<'a>) -> Option<T>) -> Vec<T> {
        self.require(name, hint).and_then(Field::not_empty).map(|field| field.set(read)).unwrap_or_default()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name).and_then(|field| field.boolean()).unwrap_or(false)
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Option<T> {
        self.get(name)?.choice(choices)
    }
}

impl<'a> Field<'a> {
    /// A map with the fields of `T`. Any other is reported.
    pub fn object<T: JsonSchema>(&self) -> Option<Object<'a>> {
        let known = crate::spec::schema::fields_of::<T>();
        if !self.is_map() && !self.items().is_empty() {
            return self.expected("a map", &format!("its fields are {}", known.join(", ")));
        }
        let mut object = Object { field: self.clone(), present: BTreeMap::new(), misspelt: BTreeSet::new() };
        for (key, field) in self.entries() {
            if known.contains(&key.as_str()) {
                object.present.insert(key, field);
            } else if !(self.path.is_empty() && key.starts_with("x-")) {
                object.misspelt.extend(advice::unknown_field(&T::schema_name(), &key, &field, &known));
            }
        }
        Some(object)
    }
}
