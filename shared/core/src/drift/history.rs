//! What the automatic checks remember of a deployment.

use serde::{Deserialize, Serialize};
use settle_spec::Spec;

use crate::{
    env::Env,
    model::{CoreResult, DriftCheck, Time, digest},
    store::{self, Record, Stored},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct History {
    /// When an event last caused an immediate check.
    pub prompted_at: Time,
    /// A digest of the drift that was last published; empty when there was none.
    pub published: String,
    /// A digest of the spec that `repairs` were made for.
    pub spec: String,
    pub repairs: Vec<Time>,
    pub halted: bool,
    pub last_check: Option<DriftCheck>,
}

impl Record for History {}

impl History {
    pub async fn load(env: &Env, name: &str) -> CoreResult<Stored<Self>> {
        store::get_or_default(env, store::key(store::deployment_partition(name), "drift")).await
    }

    pub fn is_halted_for(&self, spec: &Spec) -> bool {
        self.halted && self.spec == digest(spec, 16)
    }
}
