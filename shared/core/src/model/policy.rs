use serde::{Deserialize, Serialize};
use settle_spec::PolicyDocument;

use super::entity::HeldEntity;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldPolicy {
    pub entity: HeldEntity,
    pub description: String,
    pub document: PolicyDocument,
    pub version: String,
}
