use serde::{Deserialize, Serialize};
use serde_json::Value;
use settle_spec::{Account, KeyGrant, Reference};

use super::aws::{KeyGrantView, KeyView};

/// A grant on somebody else's KMS key. KMS cannot edit one, so other operations make another holding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldKeyGrant {
    pub key: String,
    /// It holds the holding's token, and makes a repeated create harmless.
    pub name: String,
    pub role: String,
    pub operations: Vec<String>,
    pub id: Option<String>,
}

/// What KMS shows of one key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyFacts {
    pub view: KeyView,
    /// Only the deployment's own.
    pub grants: Vec<KeyGrantView>,
}

impl HeldKeyGrant {
    /// What it allows, as a key's policy would say it.
    pub fn statements(&self, account: &Account) -> Vec<Value> {
        let (key, role) = (self.key.clone(), Reference::Arn(self.role.clone()));
        KeyGrant { key, role, operations: self.operations.clone() }.statements(&self.role, account)
    }
}
