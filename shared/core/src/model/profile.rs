use serde::{Deserialize, Serialize};

use super::entity::HeldEntity;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldProfile {
    pub entity: HeldEntity,
    pub role: String,
}
