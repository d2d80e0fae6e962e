use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldAssociation {
    pub instance_id: String,
    pub profile: String,
    /// What the instance had before we first changed it.
    pub first_profile: Option<String>,
}
