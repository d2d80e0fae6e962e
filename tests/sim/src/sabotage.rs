//! Safeguards taken away one at a time, to show that each promise's check can fail.
//!
//! The product has no hooks for this. The simulated table, services and state machine misbehave instead.

use serde_json::Value;
use settle_core::ports::{RoleView, Write};

use crate::{
    World,
    aws::{Millis, folded},
};

/// The safeguard to take away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// Promise 1: a stored plan loses its pauses before the commit.
    Settle,
    /// Promise 2: a stored plan loses the undo of each edit in place.
    Undo,
    /// Promise 2: a stored plan loses its bake.
    Bake,
    /// Promise 3: Lambda reports a timeout of zero.
    Drain,
    /// Promise 4: a stored run loses its deadline.
    Deadline,
    /// Promise 4: a stored run loses its cancel.
    Cancel,
    /// Promise 4: every Wait state takes ten times as long as it was told to.
    ShortWaits,
    /// Promise 5: the table grants every lease.
    Lease,
    /// Promise 6: EC2 ignores client tokens.
    ClientToken,
    /// Promise 7: a role shows the tags of the first role of its name, so comparing the token tells nothing.
    OwnershipToken,
}

impl World {
    /// In force from now on, in place of any earlier one.
    pub fn sabotage(&mut self, sabotage: Option<Sabotage>) {
        self.sabotage = sabotage;
        self.table.drops_leases = sabotage == Some(Sabotage::Lease);
        self.aws.ec2.ignores_tokens = sabotage == Some(Sabotage::ClientToken);
        self.aws.hides_timeouts = sabotage == Some(Sabotage::Drain);
    }

    pub(crate) fn sabotage_table_write(&self, write: &mut Write) {
        let edit = match self.sabotage {
            Some(Sabotage::Settle) => drop_pauses,
            Some(Sabotage::Undo) => drop_undos,
            Some(Sabotage::Bake) => drop_bake,
            Some(Sabotage::Deadline) => drop_deadline,
            Some(Sabotage::Cancel) => drop_cancel,
            _ => return,
        };
        if let Write::Put(item, _) = write
            && let Ok(mut record) = serde_json::from_str(&item.body)
        {
            edit(&mut record);
            item.body = record.to_string();
        }
    }

    pub(crate) fn sabotage_wait(&self, length: Millis) -> Millis {
        if self.sabotage == Some(Sabotage::ShortWaits) { 10 * length } else { length }
    }

    pub(crate) fn sabotage_role_view(&self, view: &mut RoleView) {
        if self.sabotage == Some(Sabotage::OwnershipToken)
            && let Some(first) = self.aws.roles.first_known(&folded(&view.arn))
        {
            view.tags = first.tags.clone();
        }
    }
}

fn drop_pauses(record: &mut Value) {
    for step in steps_before_commit(record) {
        step["hold"] = 0.into();
    }
}

fn drop_undos(record: &mut Value) {
    for step in steps_before_commit(record).filter(|step| step["change"] == "update") {
        step["undo"] = Value::Null;
    }
}

fn drop_bake(record: &mut Value) {
    if record.get("steps").is_some() {
        record["bake"] = Value::Null;
    }
}

fn drop_deadline(record: &mut Value) {
    if is_run_before_commit(record) {
        record["deadline"] = Value::Null;
    }
}

fn drop_cancel(record: &mut Value) {
    if is_run_before_commit(record) {
        record["fault"] = Value::Null;
    }
}

/// There are none unless the record is a plan.
fn steps_before_commit(record: &mut Value) -> impl Iterator<Item = &mut Value> {
    let steps = record.get_mut("steps").and_then(Value::as_array_mut);
    steps.into_iter().flatten().filter(|step| step["stage"] == "make")
}

fn is_run_before_commit(record: &Value) -> bool {
    record["phase"] == "plan" || record["phase"] == "make"
}
