//! Short keys for the spec's entries, and names for its files.

use std::collections::{BTreeMap, BTreeSet};

use settle_spec::{limits::MAX_NAME_LENGTH, name_in_arn};

use crate::found::{Entity, Found};

/// The section and the key of each entry, by the ARN of what it is about.
pub struct Keys(BTreeMap<String, (&'static str, String)>);

impl Keys {
    pub fn of(found: &Found) -> Self {
        let choices = |entity: &Entity| (entity.arn.clone(), entity.key_choices.clone());
        let targets = found.attachments_by_target().into_keys().map(|arn| (arn.into(), vec![name_in_arn(arn).into()]));
        let mut keys = Self(BTreeMap::new());
        keys.add("policies", found.policies.iter().map(|policy| choices(&policy.entity)).collect());
        keys.add("roles", found.roles.iter().map(|role| choices(&role.entity)).collect());
        keys.add("instanceProfiles", found.profiles.iter().map(|profile| choices(&profile.entity)).collect());
        keys.add("attachments", targets.collect());
        keys
    }

    /// Each entry gets its first choice that no other entry has in the same place, or else a number.
    fn add(&mut self, section: &'static str, entries: Vec<(String, Vec<String>)>) {
        let words = |choices: Vec<String>| choices.iter().map(|choice| as_word(choice)).collect::<Vec<_>>();
        let entries: Vec<_> = entries.into_iter().map(|(arn, choices)| (arn, words(choices))).collect();
        let mut taken = BTreeSet::new();
        for (arn, choices) in &entries {
            let is_own = |(rank, word): &(usize, &String)| {
                let rivals = entries.iter().filter(|(_, others)| others.get(*rank) == Some(word));
                word.len() <= MAX_NAME_LENGTH && rivals.count() == 1
            };
            let best = choices.iter().enumerate().find(is_own).map_or(&choices[0], |(_, word)| word);
            self.0.insert(arn.clone(), (section, unused(best, &mut taken)));
        }
    }

    pub fn get(&self, arn: &str) -> Option<&str> {
        self.0.get(arn).map(|(_, key)| key.as_str())
    }

    /// The entry that a problem's path, such as `roles.app.trust[0]`, lies in.
    pub fn arn_at(&self, path: &str) -> Option<&str> {
        let mut parts = path.split(['.', '[']);
        let (section, key) = (parts.next()?, parts.next()?);
        self.0.iter().find(|(_, entry)| entry.0 == section && entry.1 == key).map(|(arn, _)| arn.as_str())
    }
}

/// In lower case, so that no two files differ only by case.
pub fn as_word(text: &str) -> String {
    let parts: Vec<_> =
        text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    if parts.is_empty() { "unnamed".into() } else { parts.join("-").to_ascii_lowercase() }
}

/// `word`, shortened to the length of a key, and numbered if it is taken.
pub fn unused(word: &str, taken: &mut BTreeSet<String>) -> String {
    let numbered = |number: usize| {
        let suffix = if number == 1 { String::new() } else { format!("-{number}") };
        format!("{:.room$}{suffix}", word, room = MAX_NAME_LENGTH - suffix.len())
    };
    (1..).map(numbered).find(|candidate| taken.insert(candidate.clone())).expect("the numbers never run out")
}
