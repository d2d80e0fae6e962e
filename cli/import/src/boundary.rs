//! What the default boundary would take from each role that has no boundary yet.

use std::borrow::Cow;

use serde::Serialize;
use settle_access::{Layer, Permissions, Solver, default_boundary};
use settle_spec::Account;

use crate::found::{Found, Role};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Loss {
    /// The role's ARN.
    pub role: String,
    pub loses: Vec<String>,
    /// What is not known, so that it may lose more. A plan reads it all.
    pub not_checked: Vec<String>,
}

pub fn losses(found: &Found, account: &Account) -> Vec<Loss> {
    // The installation's name and region are not known, and decide only which of its own resources are closed.
    let boundary = default_boundary(&Account { region: "*".into(), ..account.clone() }, "settle");
    let solver = Solver::new(&account.partition);
    let loss_of = |role: &Role| {
        let (before, mut not_checked) = permissions(found, role);
        let mut after = before.clone();
        after.add(Layer::DefaultBoundary, "the default boundary", Some(Cow::Borrowed(&boundary)));
        let lost = solver.lost_to_boundary(&before, &after).unwrap_or_else(|why| {
            not_checked.push(why.to_string());
            Vec::new()
        });
        Loss { role: role.entity.arn.clone(), loses: lost.iter().map(ToString::to_string).collect(), not_checked }
    };
    let unbounded = found.roles.iter().filter(|role| role.boundary.is_none());
    unbounded.map(loss_of).filter(|loss| !loss.loses.is_empty() || !loss.not_checked.is_empty()).collect()
}

/// Also returns the ARNs of the policies whose documents are not at hand.
fn permissions<'a>(found: &'a Found, role: &'a Role) -> (Permissions<'a>, Vec<String>) {
    let (mut permissions, mut unread) = (Permissions::of_role(), Vec::new());
    for (name, document) in &role.inline_policies {
        permissions.add(Layer::Identity, name, Some(Cow::Borrowed(document)));
    }
    for arn in &role.policies {
        let imported = found.policies.iter().find(|policy| policy.entity.arn == *arn).map(|policy| &policy.document);
        match imported.or(found.other_policies.get(arn)) {
            Some(document) => permissions.add(Layer::Identity, arn, Some(Cow::Borrowed(document))),
            None => unread.push(arn.clone()),
        }
    }
    (permissions, unread)
}
