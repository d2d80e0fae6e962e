use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyView {
    /// Such as `Enabled` or `PendingDeletion`.
    pub state: String,
    pub is_aws_managed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyGrantView {
    pub id: String,
    pub name: String,
    /// An ARN, or the unique id of a role that is new or deleted.
    pub grantee: String,
}
