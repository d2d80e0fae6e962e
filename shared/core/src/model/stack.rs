//! Which stack resource a deployment belongs to, and which physical ids stand for it.

use serde::{Deserialize, Serialize};
use settle_spec::Spec;

use super::{aws::SecretUrl, digest::digest, inventory::Inventory, protocol::Execution, time::Time};

/// The id of a Create that made nothing. Its Delete touches nothing.
pub const REFUSED_ID: &str = "settle-refused";
pub const UNRECORDED_PREFIX: &str = "settle-unrecorded-";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum RequestKind {
    Create,
    Update { physical_id: String },
    Delete { physical_id: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackOwner {
    pub stack_id: String,
    pub logical_id: String,
    pub physical_id: String,
    /// The id before the last replacement.
    pub previous_id: Option<String>,
    /// Which of those two ids the stack has forgotten. It forgets an id whether or not its Delete works.
    pub dropped_id: Option<String>,
    /// The [`unrecorded_id`] of the request that made it the owner.
    pub first_request: String,
    /// When that request was signed.
    pub since: Option<String>,
}

/// Records that a stack resource has given up on its Create, which may not have arrived yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Abandonment {
    pub stack_id: String,
    pub logical_id: String,
    /// A Create that was signed later is a new attempt.
    pub signed_at: String,
}

/// A request from CloudFormation that must be answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackCall {
    pub kind: RequestKind,
    pub stack_id: String,
    pub logical_id: String,
    pub request_id: String,
    pub url: SecretUrl,
    pub answer_by: Time,
    /// The outputs to answer with. `None` means all of them.
    pub outputs: Option<Vec<String>>,
    /// The physical id that a success answers with, if the run changes it.
    pub new_id: Option<String>,
}

fn physical_id(deployment: &str, run: &str) -> String {
    format!("settle/{deployment}/{run}")
}

/// The id for a Create that failed, though its run may have been recorded. A Delete of it undoes only that Create.
pub fn unrecorded_id(request_id: &str, url: &SecretUrl) -> String {
    format!("{UNRECORDED_PREFIX}{}", digest(&(request_id, url), 16))
}

/// The deployment that one of our physical ids names.
pub fn deployment_in(physical_id: &str) -> Option<&str> {
    let (name, _run) = physical_id.strip_prefix("settle/")?.split_once('/')?;
    settle_spec::check_name(name).is_ok().then_some(name)
}

impl StackOwner {
    pub fn new(call: &StackCall, deployment: &str, run: &str) -> Self {
        Self {
            stack_id: call.stack_id.clone(),
            logical_id: call.logical_id.clone(),
            physical_id: call.id_of(deployment).cloned().unwrap_or_else(|| physical_id(deployment, run)),
            previous_id: None,
            dropped_id: None,
            first_request: unrecorded_id(&call.request_id, &call.url),
            since: call.signed_at().map(Into::into),
        }
    }

    pub fn is_for(&self, call: &StackCall) -> bool {
        self.stack_id == call.stack_id && self.logical_id == call.logical_id
    }

    /// Updates the physical ids when the apply for `call` commits. `replaced_spec` is the spec that it supersedes.
    pub fn record_commit(
        &mut self,
        call: &mut StackCall,
        execution: &Execution,
        keeps_replaced: bool,
        mut replaced_spec: Option<Spec>,
        inventory: &mut Inventory,
    ) {
        // A Delete applies a spec only to return from a replacement to the old resources.
        if call.is_delete() {
            self.physical_id = self.previous_id.take().unwrap_or_else(|| self.physical_id.clone());
            self.dropped_id = None;
            inventory.previous_spec = None;
            return;
        }
        let Some(given) = call.id_of(&execution.deployment) else { return };
        let is_previous_spec_again = inventory.previous_spec == inventory.spec;
        if let Some(previous) = self.previous_id.as_mut().filter(|previous| *previous == given) {
            // The stack never took the newer id, or has gone back on it, and may never ask to delete it.
            std::mem::swap(previous, &mut self.physical_id);
            self.dropped_id = Some(previous.clone());
            replaced_spec = inventory.previous_spec.take();
            if is_previous_spec_again {
                return;
            }
        }
        if keeps_replaced {
            let reusable = self.previous_id.take().filter(|_| is_previous_spec_again && self.dropped_id.is_none());
            let next = reusable.unwrap_or_else(|| physical_id(&execution.deployment, &execution.run));
            self.previous_id = Some(std::mem::replace(&mut self.physical_id, next.clone()));
            self.dropped_id = None;
            call.new_id = Some(next);
            inventory.previous_spec = replaced_spec;
        }
    }
}

impl Abandonment {
    pub fn covers(&self, call: &StackCall) -> bool {
        call.kind == RequestKind::Create
            && call.stack_id == self.stack_id
            && call.logical_id == self.logical_id
            && call.signed_at().is_some_and(|signed_at| signed_at <= self.signed_at.as_str())
    }
}

impl StackCall {
    pub fn is_delete(&self) -> bool {
        matches!(self.kind, RequestKind::Delete { .. })
    }

    /// When CloudFormation sent it, in a form that sorts. The request says so only in its URL's signature.
    pub fn signed_at(&self) -> Option<&str> {
        self.url.0.split_once('?')?.1.split('&').find_map(|parameter| parameter.strip_prefix("X-Amz-Date="))
    }

    fn given_id(&self) -> Option<&String> {
        match &self.kind {
            RequestKind::Create => None,
            RequestKind::Update { physical_id } | RequestKind::Delete { physical_id } => Some(physical_id),
        }
    }

    /// The physical id that the stack sent, if it names this deployment.
    pub fn id_of(&self, deployment: &str) -> Option<&String> {
        self.given_id().filter(|given| deployment_in(given) == Some(deployment))
    }

    /// The id to answer with when no run was recorded.
    pub fn unchanged_id(&self) -> String {
        self.given_id().map_or(REFUSED_ID, String::as_str).into()
    }

    /// The id to answer with when the run has failed. An Update that renames the deployment gets a new one.
    pub fn id_after_failure(&self, deployment: &str, run: &str) -> String {
        let given = if self.is_delete() { self.given_id() } else { self.id_of(deployment) };
        given.cloned().unwrap_or_else(|| physical_id(deployment, run))
    }
}
