//! The types that several sections share.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub type Tags = BTreeMap<String, String>;
/// What roles, policies and profiles have in common.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Entity {
    pub naming: Naming,
    /// Below the installation's path; starts and ends with `/`. `None` is `/`.
    pub path: Option<String>,
    /// Its own tags, without the spec's.
    pub tags: Tags,
    pub lifecycle: Lifecycle,
    /// Only with [`Naming::Fixed`].
    pub adopt: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Naming {
    /// `<deployment>-<key>-<suffix>`, cut to fit.
    #[default]
    Generated,
    /// Leaves room for [`Naming::SUFFIX_LENGTH`] characters.
    Prefix(String),
    Fixed(String),
}

impl Naming {
    pub const SUFFIX_LENGTH: usize = 8;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lifecycle {
    pub retain: bool,
    pub protect: bool,
}

/// A key of this spec, or the ARN of something that exists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reference {
    Key(String),
    Arn(String),
}

impl Reference {
    pub(crate) fn as_written(&self) -> &str {
        let (Self::Key(text) | Self::Arn(text)) = self;
        text
    }
}

/// Where an installation or a deployment lives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub id: String,
    pub region: String,
    pub partition: String,
}

impl Account {
    /// The ARN of something in this account and region.
    pub fn arn(&self, service: &str, resource: &str) -> String {
        format!("arn:{}:{service}:{}:{}:{resource}", self.partition, self.region, self.id)
    }
    /// What the built-in variables are offline.
    pub fn placeholder() -> Self {
        Self { id: "000000000000".into(), region: "us-east-1".into(), partition: "aws".into() }
    }
}
