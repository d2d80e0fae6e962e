//! A map that remembers its past, which is what a stale read sees.

use std::collections::BTreeMap;

use super::Millis;

pub struct Timelines<K, V>(BTreeMap<K, Vec<(Millis, Option<V>)>>);

impl<K, V> Default for Timelines<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord + Clone, V: Clone> Timelines<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.at(key, Millis::MAX)
    }

    pub fn at(&self, key: &K, moment: Millis) -> Option<&V> {
        value_at(self.0.get(key)?, moment)
    }

    /// The first value that the key ever had.
    pub fn first_known(&self, key: &K) -> Option<&V> {
        self.0.get(key)?.iter().find_map(|(_, value)| value.as_ref())
    }

    /// The present value, or else the one that was deleted.
    pub fn last_known(&self, key: &K) -> Option<&V> {
        self.0.get(key)?.iter().rev().find_map(|(_, value)| value.as_ref())
    }

    pub fn all(&self) -> impl Iterator<Item = (&K, &V)> {
        self.all_at(Millis::MAX)
    }

    pub fn all_at(&self, moment: Millis) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter().filter_map(move |(key, past)| Some((key, value_at(past, moment)?)))
    }

    pub fn set(&mut self, key: K, now: Millis, value: Option<V>) {
        self.0.entry(key).or_default().push((now, value));
    }

    /// Does nothing when there is no such key.
    pub fn edit(&mut self, key: &K, now: Millis, change: impl FnOnce(&mut V)) {
        if let Some(mut value) = self.get(key).cloned() {
            change(&mut value);
            self.set(key.clone(), now, Some(value));
        }
    }
}

fn value_at<V>(past: &[(Millis, Option<V>)], moment: Millis) -> Option<&V> {
    past.iter().rev().find(|(since, _)| *since <= moment)?.1.as_ref()
}
