//! `unknown-action`: an action, or a pattern, that matches none in the catalogue.

use settle_spec::FindingCode;

use super::written::{Remark, Written};
use crate::{
    budget::{Budget, Checked},
    catalogue,
    spelling::complaint,
};

/// It makes `room` remarks at most, since finding the nearest action takes a while.
pub fn check(statement: &Written<'_>, room: usize, budget: &Budget, remarks: &mut Vec<Remark>) -> Checked<()> {
    let full = remarks.len() + room;
    for (index, action) in statement.parsed.actions.iter().enumerate() {
        budget.spend(if action.stand_in.is_some() { catalogue::near(&action.folded).len().min(1000) } else { 1 })?;
        if remarks.len() < full
            && let Some((message, hint)) = complaint(&action.written)
        {
            remarks.push(statement.remark_at(index, FindingCode::UnknownAction, message, hint));
        }
    }
    Ok(())
}
