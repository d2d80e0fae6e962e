//! What roles, policies and instance profiles have in common. IAM calls them entities.

use serde::{Deserialize, Serialize};
use settle_spec::{Naming, Tags, name_in_arn};

use super::{aws::Taggable, target::Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntityType {
    Role,
    Policy,
    Profile,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldEntity {
    pub arn: String,
    /// As the spec gave it, like `path`.
    pub naming: Naming,
    pub path: String,
    pub tags: Tags,
    pub adopted: bool,
}

/// An entity to delete, provided that its token or id shows that it is still the one that we made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owned {
    pub arn: String,
    pub token: String,
    pub id: Option<String>,
}

impl EntityType {
    pub fn target(self, name_or_arn: &str) -> Target {
        match self {
            Self::Role => Target::role(name_or_arn),
            Self::Policy => Target::policy(name_or_arn),
            Self::Profile => Target::profile(name_or_arn),
        }
    }

    pub fn taggable(self, entity: &HeldEntity) -> Taggable {
        match self {
            Self::Role => Taggable::Role(entity.name().into()),
            Self::Policy => Taggable::Policy(entity.arn.clone()),
            Self::Profile => Taggable::Profile(entity.name().into()),
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Role => "role",
            Self::Policy => "policy",
            Self::Profile => "instance profile",
        }
    }

    pub fn max_name_length(self) -> usize {
        match self {
            Self::Role => 64,
            Self::Policy | Self::Profile => 128,
        }
    }
}

impl HeldEntity {
    pub fn name(&self) -> &str {
        name_in_arn(&self.arn)
    }

    /// Unlike `path`, this starts with the installation's own, unless the entity was adopted.
    pub fn path_in_iam(&self) -> &str {
        &self.arn[self.arn.find('/').unwrap_or(0)..self.arn.len() - self.name().len()]
    }

    /// Whether `tags` include every tag that we recorded.
    pub fn is_tagged_in(&self, tags: &Tags) -> bool {
        self.tags.iter().all(|(key, value)| tags.get(key) == Some(value))
    }
}

/// IAM shows a role or user that was deleted as its unique id, which no new one of that name will ever match.
pub fn is_deleted_principal(principal: &str) -> bool {
    principal.starts_with("AROA") || principal.starts_with("AIDA")
}
