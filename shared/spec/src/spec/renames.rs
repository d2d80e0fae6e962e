//! Finds keys that were renamed without `movedFrom`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Spec;
use crate::address::Address;

impl Spec {
    /// Each pair of a key that only `earlier` has and a key that only this has, whose entries are the same.
    pub fn probable_renames(&self, earlier: &Self) -> Vec<(Address, Address)> {
        let written =
            |spec: &Self| -> BTreeMap<_, _> { spec.entries().map(|(at, entry)| (at, entry.write())).collect() };
        let (old, new) = (written(earlier), written(self));
        let declared = self.moved.iter().flat_map(|(at, keys)| keys.iter().map(|key| (at.section.at(key), at.clone())));
        let mut renames: Vec<_> = declared.collect();
        let declared = renames.len();
        // Sections come in the order in which they refer to one another, so a renamed reference is known by then.
        for (from, entry) in old.iter().filter(|(at, _)| !new.contains_key(at)) {
            let is_free = |to: &Address| renames.iter().all(|(taken_from, taken)| taken_from != from && taken != to);
            let mut added =
                new.iter().filter(|(to, _)| to.section == from.section && !old.contains_key(to) && is_free(to));
            if let Some((to, _)) = added.find(|(_, other)| is_same(entry, other, &renames)) {
                renames.push((from.clone(), to.clone()));
            }
        }
        renames.split_off(declared)
    }
}

fn is_same(old: &Value, new: &Value, renames: &[(Address, Address)]) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.keys().eq(new.keys()) && old.iter().all(|(key, old)| is_same(old, &new[key], renames))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_same(old, new, renames))
        }
        (Value::String(old), Value::String(new)) if old != new => renames.iter().any(|(from, to)| {
            (from.key == *old && to.key == *new) || (from.to_string() == *old && to.to_string() == *new)
        }),
        _ => old == new,
    }
}
