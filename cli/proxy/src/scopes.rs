//! Which settings apply to a call.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::{faults::Faults, mutex::lock};

/// The settings in force, by lower-cased text. Every call mentions the empty text, which holds the general ones.
pub struct Scopes(Mutex<BTreeMap<String, Arc<Faults>>>);

impl Scopes {
    pub fn new(general: Faults, scoped: BTreeMap<String, Faults>) -> Self {
        let scopes = Self(Mutex::default());
        scopes.set("", general);
        for (text, faults) in scoped {
            scopes.set(&text, faults);
        }
        scopes
    }

    pub fn set(&self, text: &str, faults: Faults) {
        lock(&self.0).insert(text.to_lowercase(), Arc::new(faults));
    }

    pub fn remove(&self, text: &str) {
        lock(&self.0).remove(&text.to_lowercase());
    }

    /// The settings of the longest scope that `search_text` contains.
    pub fn of(&self, search_text: &str) -> Arc<Faults> {
        let scopes = lock(&self.0);
        let mentioned = scopes.iter().filter(|(text, _)| search_text.contains(text.as_str()));
        mentioned.max_by_key(|(text, _)| text.len()).map(|(_, faults)| faults.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_scope_that_a_call_mentions_wins() {
        let scoped = [("Shop".to_owned(), Faults::typical()), ("shop-eu".to_owned(), Faults::hostile())];
        let scopes = Scopes::new(Faults::calm(), scoped.into());
        assert_eq!(*scopes.of("rolename=shop-eu-app"), Faults::hostile());
        assert_eq!(*scopes.of("rolename=shop-app"), Faults::typical());
        assert_eq!(*scopes.of("rolename=blog-app"), Faults::calm());
    }
}
