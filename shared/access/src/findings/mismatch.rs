//! `resource-mismatch`: an action, written out, that can act on none of its statement's resources.

use std::collections::HashMap;

use settle_spec::FindingCode;

use super::written::{Remark, Written};
use crate::{
    budget::Checked,
    catalogue::{self, Action},
    search::Region,
    solver::Solver,
};

pub fn check(statement: &Written<'_>, solver: &Solver, remarks: &mut Vec<Remark>) -> Checked<()> {
    let parsed = &statement.parsed;
    if parsed.is_not_action || parsed.scopes.iter().any(|scope| scope.pattern.is_everything()) {
        return Ok(());
    }
    let resources: Vec<_> = parsed.scopes.iter().map(|scope| Region::of([&scope.pattern])).collect();
    let mut fits = HashMap::new();
    for (index, pattern) in parsed.actions.iter().enumerate().filter(|(_, pattern)| pattern.stand_in.is_none()) {
        let Some(action) = catalogue::matching(&pattern.folded).next() else { continue };
        let does_fit = match fits.get(&action.formats) {
            Some(known) => *known,
            None => solver.example_for(&action, &resources)?.is_some(),
        };
        fits.insert(action.formats, does_fit);
        if !does_fit {
            let (message, hint) = complaint(&action);
            remarks.push(statement.remark_at(index, FindingCode::ResourceMismatch, message, hint));
        }
    }
    Ok(())
}

fn complaint(action: &Action<'_>) -> (String, String) {
    const SHOWN: usize = 3;
    let (name, mut formats) = (action.name, action.formats.unwrap_or_default().to_vec());
    if formats.is_empty() {
        // AWS often lets an action take a resource some time before it documents that.
        let message = format!("{name} takes no resource, so this statement probably never applies to it");
        return (message, "move it to a statement with `Resource: \"*\"`".into());
    }
    formats.sort_by_key(|format| format.len());
    let more = if formats.len() > SHOWN { ", among others" } else { "" };
    let shown: Vec<_> = formats.iter().take(SHOWN).map(|format| format.replace("${", "<").replace('}', ">")).collect();
    let message = format!("{name} cannot act on any of this statement's resources");
    (message, format!("give it a resource of the form {}{more}", shown.join(" or ")))
}
