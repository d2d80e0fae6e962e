//! Which stack resource a deployment belongs to, and which physical ids stand for it.

use serde::{Deserialize, Serialize};
use settle_spec::Spec;

use super::{RequestKind, StackRequest};
use crate::{
    Fault, Kind, Time,
    digest::digest,
    inventory::Inventory,
    ports::SecretUrl,
    store::{Deployment, Duty, Reminder, Run},
};

/// The id of a Create that made nothing. Its Delete touches nothing.
pub const REFUSED_ID: &str = "settle-refused";
pub const UNRECORDED_PREFIX: &str = "settle-unrecorded-";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackOwner {
    pub stack_id: String,
    pub logical_id: String,
    pub physical_id: String,
    /// The id before the last replacement.
    pub previous_id: Option<String>,
    /// The one of the two that the stack has let go of. It forgets an id whether or not its Delete works.
    pub dropped_id: Option<String>,
    /// The request that made it the owner: its [`unrecorded_id`], and when it was signed.
    pub first_request: String,
    pub since: Option<String>,
}

/// A stack resource has given up on its Create, which may not have arrived yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Abandonment {
    pub stack_id: String,
    pub logical_id: String,
    /// A Create that was signed later is a new attempt.
    pub signed_at: String,
}

/// A request that is owed an answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackCall {
    pub kind: RequestKind,
    pub stack_id: String,
    pub logical_id: String,
    pub request_id: String,
    pub url: SecretUrl,
    pub answer_by: Time,
    /// `None` is all of them.
    pub outputs: Option<Vec<String>>,
    /// The physical id that a success answers with, if the run changes it.
    pub new_id: Option<String>,
}

pub fn physical_id(deployment: &str, run: &str) -> String {
    format!("settle/{deployment}/{run}")
}

/// The id of a failed Create that may have been recorded for all that. It leads a Delete to that Create's work only.
pub fn unrecorded_id(request_id: &str, url: &SecretUrl) -> String {
    format!("{UNRECORDED_PREFIX}{}", digest(&(request_id, url), 16))
}

pub fn deployment_in(physical_id: &str) -> Option<&str> {
    let (name, _run) = physical_id.strip_prefix("settle/")?.split_once('/')?;
    settle_spec::check_name(name).is_ok().then_some(name)
}

impl StackOwner {
    pub fn is_for(&self, call: &StackCall) -> bool {
        self.stack_id == call.stack_id && self.logical_id == call.logical_id
    }

    /// Moves the ids on when an apply commits. `replaced_spec` is the one that it supersedes.
    pub fn follow(
        &mut self,
        run: &mut Run,
        keeps_replaced: bool,
        replaced_spec: Option<Spec>,
        inventory: &mut Inventory,
    ) {
        let Some(call) = &mut run.stack else { return };
        let given = match &call.kind {
            RequestKind::Update { physical_id: given } if deployment_in(given) == Some(&run.deployment) => given,
            RequestKind::Delete { .. } => {
                self.physical_id = self.previous_id.take().unwrap_or_else(|| self.physical_id.clone());
                (self.dropped_id, inventory.previous_spec) = (None, None);
                return;
            }
            _ => return,
        };
        let is_back = inventory.previous_spec == inventory.spec;
        let mut replaced_spec = replaced_spec;
        if let Some(previous) = self.previous_id.as_mut().filter(|previous| *previous == given) {
            // The stack never took the newer id, or has gone back on it, and may never ask to delete it.
            std::mem::swap(previous, &mut self.physical_id);
            self.dropped_id = Some(previous.clone());
            replaced_spec = inventory.previous_spec.take();
            if is_back {
                return;
            }
        }
        if keeps_replaced {
            let earlier = self.previous_id.take().filter(|_| is_back && self.dropped_id.is_none());
            let next = earlier.unwrap_or_else(|| physical_id(&run.deployment, &run.id));
            self.previous_id = Some(std::mem::replace(&mut self.physical_id, next.clone()));
            (self.dropped_id, call.new_id, inventory.previous_spec) = (None, Some(next), replaced_spec);
        }
    }
}

impl StackCall {
    pub fn new(request: &StackRequest, answer_by: Time) -> Self {
        let StackRequest { kind, stack_id, logical_id, request_id, response_url: url, .. } = request.clone();
        Self { kind, stack_id, logical_id, request_id, url, answer_by, outputs: None, new_id: None }
    }

    pub fn is_delete(&self) -> bool {
        matches!(self.kind, RequestKind::Delete { .. })
    }

    /// When CloudFormation sent it, in a form that sorts. Only the URL's signature tells.
    pub fn signed_at(&self) -> Option<&str> {
        self.url.0.split_once('?')?.1.split('&').find_map(|parameter| parameter.strip_prefix("X-Amz-Date="))
    }

    fn was_abandoned(&self, Abandonment { stack_id, logical_id, signed_at }: &Abandonment) -> bool {
        (&self.kind, &self.stack_id, &self.logical_id) == (&RequestKind::Create, stack_id, logical_id)
            && self.signed_at().is_some_and(|ours| ours <= signed_at.as_str())
    }

    fn given_id(&self) -> Option<&String> {
        match &self.kind {
            RequestKind::Create => None,
            RequestKind::Update { physical_id } | RequestKind::Delete { physical_id } => Some(physical_id),
        }
    }

    /// The id to answer with when no run was recorded.
    pub fn unchanged_id(&self) -> String {
        self.given_id().map_or(REFUSED_ID, String::as_str).into()
    }

    /// The id to answer with when `run` has ended. An Update that renames the deployment creates another.
    pub fn id_after(&self, run: &Run, succeeded: bool) -> String {
        let given = self.given_id().filter(|given| self.is_delete() || deployment_in(given) == Some(&run.deployment));
        let id = self.new_id.as_ref().filter(|_| succeeded).or(given);
        id.cloned().unwrap_or_else(|| physical_id(&run.deployment, &run.id))
    }

    pub fn reminder(&self, run: &Run) -> Reminder {
        Reminder::new(run, self.answer_by, Duty::AnswerStack)
    }

    pub fn is_kept_out_of(&self, deployment: &Deployment) -> bool {
        match &deployment.stack {
            Some(owner) => !owner.is_for(self),
            None => deployment.inventory.is_some() || deployment.holder.is_some(),
        }
    }

    /// Checks that the deployment is this resource's, or free, and notes the request in its record.
    pub fn admit(&self, name: &str, run: &str, deployment: &mut Deployment) -> Result<(), Fault> {
        if self.is_kept_out_of(deployment) {
            let fault = Kind::Conflict.fault(format!("a deployment named {name} exists, and is not this resource's"));
            return Err(fault.hint("Give the spec another name, or leave the name out."));
        }
        if deployment.abandoned.as_ref().is_some_and(|abandonment| self.was_abandoned(abandonment)) {
            return Err(Kind::Cancelled.fault("the stack gave up on creating it"));
        }
        let given = self.given_id().filter(|given| deployment_in(given) == Some(name));
        if deployment.stack.is_none() || given.is_none() && !self.is_delete() {
            deployment.stack = Some(StackOwner {
                stack_id: self.stack_id.clone(),
                logical_id: self.logical_id.clone(),
                physical_id: given.cloned().unwrap_or_else(|| physical_id(name, run)),
                previous_id: None,
                dropped_id: None,
                first_request: unrecorded_id(&self.request_id, &self.url),
                since: self.signed_at().map(Into::into),
            });
        }
        Ok(())
    }
}
