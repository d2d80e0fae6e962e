//! Which stack resource a deployment belongs to, and which physical ids stand for it.

use serde::{Deserialize, Serialize};
use settle_spec::Spec;

use super::{RequestKind, StackRequest};
use crate::{
    Fault, Kind, Time,
    inventory::Inventory,
    ports::SecretUrl,
    store::{Deployment, Duty, Reminder, Run},
};

/// The id of a Create that made nothing. Its Delete touches nothing.
pub const REFUSED_ID: &str = "settle-refused";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackOwner {
    pub stack_id: String,
    pub logical_id: String,
    pub physical_id: String,
    /// While the resources that the last replacement kept are still the stack's to return to.
    pub previous_id: Option<String>,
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
        match &call.kind {
            RequestKind::Update { physical_id: given }
                if keeps_replaced && deployment_in(given) == Some(&run.deployment) =>
            {
                let is_back = inventory.previous_spec == inventory.spec || self.previous_id.as_ref() == Some(given);
                let next = self
                    .previous_id
                    .take()
                    .filter(|_| is_back)
                    .unwrap_or_else(|| physical_id(&run.deployment, &run.id));
                self.previous_id = Some(std::mem::replace(&mut self.physical_id, next.clone()));
                (call.new_id, inventory.previous_spec) = (Some(next), replaced_spec);
            }
            RequestKind::Delete { .. } => {
                self.physical_id = self.previous_id.take().unwrap_or_else(|| self.physical_id.clone());
                inventory.previous_spec = None;
            }
            _ => {}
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

    /// Checks that the deployment is this resource's, or free, and notes the request in its record.
    pub fn admit(&self, name: &str, run: &str, deployment: &mut Deployment) -> Result<(), Fault> {
        let is_taken = match &deployment.stack {
            Some(owner) => !owner.is_for(self),
            None => deployment.inventory.is_some() || deployment.holder.is_some(),
        };
        if is_taken {
            let fault = Kind::Conflict.fault(format!("a deployment named {name} exists, and is not this resource's"));
            return Err(fault.hint("Give the spec another name, or leave the name out."));
        }
        let given = self.given_id().filter(|given| deployment_in(given) == Some(name));
        match &mut deployment.stack {
            // The stack forgets the old id whether or not its Delete works, and so must we.
            Some(owner) if self.is_delete() => drop(owner.previous_id.take_if(|previous| Some(&*previous) == given)),
            Some(_) if given.is_some() => {}
            owner => {
                let (stack_id, logical_id) = (self.stack_id.clone(), self.logical_id.clone());
                let physical_id = given.cloned().unwrap_or_else(|| physical_id(name, run));
                *owner = Some(StackOwner { stack_id, logical_id, physical_id, previous_id: None });
            }
        }
        Ok(())
    }
}
