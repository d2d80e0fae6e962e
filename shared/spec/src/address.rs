//! The name of a resource inside a spec, such as `roles.app`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Address {
    pub section: Section,
    pub key: String,
}

/// Declares [`Section`] from one list, so that `ALL` cannot miss a variant.
macro_rules! sections {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Section { $($variant),* }

        impl Section {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

sections! {
    Policies = "policies",
    Roles = "roles",
    InstanceProfiles = "instanceProfiles",
    Instances = "instances",
    Functions = "functions",
    Attachments = "attachments",
    Associations = "associations",
    BucketGrants = "bucketGrants",
    QueueGrants = "queueGrants",
    TopicGrants = "topicGrants",
    KeyGrants = "keyGrants",
    Services = "services",
    AutoScalingGroups = "autoScalingGroups",
}

impl Section {
    pub fn at(self, key: impl Into<String>) -> Address {
        Address { section: self, key: key.into() }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.section.as_str(), self.key)
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('.')
            .and_then(|(name, key)| Some(Section::ALL.into_iter().find(|section| section.as_str() == name)?.at(key)))
            .ok_or_else(|| format!("{text:?} is not an address such as roles.app"))
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
