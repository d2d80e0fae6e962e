use serde::{Deserialize, Serialize};
use settle_spec::Seconds;

pub const LATEST: &str = "$LATEST";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionView {
    pub role: String,
    pub revision: String,
    pub code_sha256: String,
    /// Equal for two versions exactly when their code and configuration differ in the role at most. The
    /// description does not count, since publishing may set its own.
    pub fingerprint: String,
    /// How long one execution may run. For a durable function, that is its execution timeout.
    pub timeout: Seconds,
    pub update: Update,
}

/// `LastUpdateStatus`. A `State` of `Pending` counts as in progress, and one of `Failed` as failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Update {
    Successful,
    InProgress,
    Failed { code: String, reason: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VersionView {
    pub version: String,
    pub role: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AliasView {
    pub name: String,
    pub version: String,
    /// Further versions that get a share of its traffic.
    pub weighted_versions: Vec<String>,
    pub revision: String,
}
