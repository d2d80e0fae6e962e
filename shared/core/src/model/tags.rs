//! The tags that mark a resource as ours, and changes to tags.

use serde::{Deserialize, Serialize};
use settle_spec::Tags;

pub const INSTALLATION_TAG: &str = "settle:installation";
pub const DEPLOYMENT_TAG: &str = "settle:deployment";
pub const RESOURCE_TAG: &str = "settle:resource";
/// Holds the holding's token, which proves that a resource is the very one that we made.
pub const TOKEN_TAG: &str = "settle:token";

pub fn without_our_tags(tags: &Tags) -> Tags {
    let mut tags = tags.clone();
    tags.retain(|key, _| !key.starts_with("settle:"));
    tags
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TagEdit {
    pub set: Tags,
    pub remove: Vec<String>,
}

impl TagEdit {
    /// The edit that turns `current` into `wanted`. It removes only tags that are in `ours`.
    pub fn between(current: &Tags, ours: &Tags, wanted: &Tags) -> Self {
        let mut set = wanted.clone();
        set.retain(|key, value| current.get(key) != Some(value));
        let remove = ours.keys().filter(|key| !wanted.contains_key(*key) && current.contains_key(*key));
        Self { set, remove: remove.cloned().collect() }
    }

    /// The edit that undoes this one, given the tags from `before` it.
    pub fn inverse(&self, before: &Tags) -> Self {
        let mut set = before.clone();
        set.retain(|key, _| self.set.contains_key(key) || self.remove.contains(key));
        Self { set, remove: self.set.keys().filter(|key| !before.contains_key(*key)).cloned().collect() }
    }

    pub fn apply_to(&self, tags: &mut Tags) {
        tags.retain(|key, _| !self.remove.contains(key));
        tags.extend(self.set.clone());
    }

    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }
}
