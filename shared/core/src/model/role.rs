use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use settle_spec::{PolicyDocument, Seconds};

use super::{aws::RoleSettings, entity::HeldEntity};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldRole {
    pub entity: HeldEntity,
    pub id: Option<String>,
    pub settings: RoleSettings,
    pub policies: BTreeSet<String>,
    pub inline_policies: BTreeMap<String, PolicyDocument>,
    /// Names of inline policies that are ours to delete and may still be there.
    pub former_inline_policies: BTreeSet<String>,
    /// Every function that was ever put on the role. One of its versions may still use it.
    pub functions: BTreeSet<String>,
    /// Those of them that were released, and so were never taken off the role.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub released_functions: BTreeSet<String>,
    /// How long after the holding's `written_at` invocations may still be running on the role. A plan that moves a
    /// function off the role clears `written_at`, and the end of the run sets it.
    pub drain: Seconds,
}

/// What we put in or on a role. A stale read may show any of it after it has gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RoleContents {
    pub policies: Vec<String>,
    pub inline_policies: Vec<String>,
    pub profiles: Vec<String>,
}
