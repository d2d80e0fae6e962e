use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::aws::{AliasView, FunctionView, VersionView};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldFunction {
    pub name: String,
    pub role: String,
    /// What the function had before we first changed it.
    pub first_role: String,
    /// Every alias that was ever listed.
    pub aliases: BTreeSet<String>,
    /// Other people's roles that we have put it on before. An alias may have stayed on one.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub earlier_roles: BTreeSet<String>,
}

/// What Lambda shows of one function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionFacts {
    pub latest: FunctionView,
    pub versions: Vec<VersionView>,
    pub aliases: Vec<AliasView>,
    /// By version, for the versions that managed aliases point to.
    pub fingerprints: BTreeMap<String, String>,
}

impl FunctionFacts {
    pub fn role_of(&self, version: &str) -> Option<&str> {
        self.versions.iter().find(|view| view.version == version).map(|view| view.role.as_str())
    }

    /// Whether `$LATEST` or an alias runs as the role.
    pub fn runs_as(&self, role: &str) -> bool {
        self.latest.role == role || self.aliases.iter().any(|alias| self.roles_of(alias).any(|other| other == role))
    }

    /// The roles that an alias sends traffic to.
    pub fn roles_of<'a>(&'a self, alias: &'a AliasView) -> impl Iterator<Item = &'a str> {
        alias.weighted_versions.iter().chain([&alias.version]).filter_map(|version| self.role_of(version))
    }
}
