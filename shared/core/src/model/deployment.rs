use serde::{Deserialize, Serialize};

use super::{
    blob::Blob,
    holding::Holding,
    inventory::Inventory,
    limits::LANDING_TIME,
    scope::Scope,
    stack::{Abandonment, StackCall, StackOwner},
    time::Time,
};

/// A deployment's record. It outlives a destroy, so that a late event still meets the last `sequence`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Deployment {
    /// The run that holds the deployment's lock, from its acceptance to its finish.
    pub holder: Option<String>,
    /// The newest run that was requested meanwhile.
    pub queued: Option<String>,
    pub latest_run: Option<String>,
    /// Seeds the next plan's names. It changes with every run that had steps, so no name is used twice.
    pub seed: String,
    pub sequence: Option<i64>,
    pub latest_event_at: Option<Time>,
    /// When a request without a sequence last destroyed or released it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removed_at: Option<Time>,
    pub inventory: Option<Blob<Inventory>>,
    /// When a run last changed a permission without waiting for it to settle.
    pub unsettled_since: Option<Time>,
    /// When a run last undid an adoption, or tried to. No holding says what that run restored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adoption_undone_at: Option<Time>,
    /// When it last stopped managing an entity without deleting it. The reaper must not sweep what was held before
    /// then, which may have been kept on purpose.
    pub forgot_at: Option<Time>,
    pub stack: Option<StackOwner>,
    pub abandoned: Option<Abandonment>,
    /// It was destroyed or released.
    pub gone: bool,
    /// It changes only while the deployment holds nothing.
    #[serde(skip_serializing_if = "Scope::is_home")]
    pub scope: Scope,
}

impl Deployment {
    /// Whether a tombstone's resource may have been retained or released since, rather than deleted.
    pub fn may_have_forgotten(&self, holding: &Holding) -> bool {
        self.forgot_at.zip(holding.written_at).is_some_and(|(forgot, held)| held <= forgot.plus(LANDING_TIME))
    }

    /// Whether it belongs to somebody other than the stack resource that calls.
    pub fn is_foreign_to(&self, call: &StackCall) -> bool {
        match &self.stack {
            Some(owner) => !owner.is_for(call),
            None => self.inventory.is_some() || self.holder.is_some(),
        }
    }
}
