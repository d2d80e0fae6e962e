//! Findings: what is valid in a spec, and probably not what its author meant.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{address::Address, place::Place};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub resource: Address,
    pub code: FindingCode,
    /// Such as `policies.read.document.Statement[0].Action[1]`.
    pub path: String,
    pub message: String,
    pub hint: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The included file that `place` is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// What a finding is about. There will be more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FindingCode {
    UnknownAction,
    ResourceMismatch,
    OutsideBoundary,
    BroadGrant,
    StrayVariable,
    UnguardedForAllValues,
    NotChecked,
}

impl FindingCode {
    /// Such as `unknown-action`.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().into()
    }
}
