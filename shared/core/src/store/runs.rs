//! Loads deployments and their runs.

use std::sync::Arc;

use settle_spec::Spec;

use super::{
    keys::{DEPLOYMENTS, RUN_PREFIX, deployment_partition, key},
    record::{Record, Stored, get, get_or_default, unreadable},
};
use crate::{
    env::Env,
    model::{
        Blob, CoreResult, Deployment, FIRST_FORMAT, FOURTH_FORMAT, Format, Inventory, Plan, RUN_RETENTION,
        RequestedSpec, Run, SECOND_FORMAT, THIRD_FORMAT, Time, format_of_addresses, format_of_holdings,
        format_of_scope,
    },
    ports::Key,
};

impl Record for Deployment {
    fn format(&self) -> Format {
        format_of_scope(&self.scope)
    }
}

impl Deployment {
    pub async fn load(env: &Env, name: &str) -> CoreResult<Stored<Self>> {
        get_or_default(env, key(DEPLOYMENTS, name)).await
    }

    pub async fn read_inventory(&self, env: &Env) -> CoreResult<Arc<Inventory>> {
        Blob::read_or_default(&self.inventory, env).await
    }
}

impl Record for Run {
    fn expires_at(&self, _now: Time) -> Option<Time> {
        // A week early, so that no run is listed after its plan and journal have expired.
        self.progress.ended_at.map(|_| self.requested_at.plus(RUN_RETENTION - 7 * 86_400))
    }

    fn format(&self) -> Format {
        let of_fields = if self.hold.is_some() || self.retires_through.is_some() {
            FOURTH_FORMAT
        } else if self.skips_bake || self.retires_only_due || self.progress.bake_started_at.is_some() {
            THIRD_FORMAT
        } else if self.resources.is_empty() {
            FIRST_FORMAT
        } else {
            // The first release would take the release of one resource for that of the whole deployment.
            SECOND_FORMAT
        };
        of_fields
            .max(format_of_scope(&self.scope))
            .max(format_of_holdings(&self.strays))
            .max(format_of_addresses(&self.resources))
    }
}

impl Run {
    pub fn key(deployment: &str, id: &str) -> Key {
        key(deployment_partition(deployment), format!("{RUN_PREFIX}{id}"))
    }

    pub async fn load(env: &Env, deployment: &str, id: &str) -> CoreResult<Stored<Self>> {
        let key = Self::key(deployment, id);
        get(env, &key).await?.ok_or_else(|| unreadable(&key, "no such run"))
    }

    pub async fn read_plan(&self, env: &Env) -> CoreResult<Arc<Plan>> {
        Blob::read_or_default(&self.progress.plan, env).await
    }

    pub async fn read_spec(&self, env: &Env) -> CoreResult<Spec> {
        let RequestedSpec { spec, source } = Arc::unwrap_or_clone(Blob::read_or_default(&self.spec, env).await?);
        Ok(Spec { source, ..spec })
    }
}
