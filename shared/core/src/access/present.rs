//! What a role may do now, as the reads show it.

use std::borrow::Cow;

use settle_access::{Layer, Permissions, Review};

use crate::{
    model::{HeldGrant, Holding, RoleView, Target, of_kind, statements_with_sid},
    toolkit::Draft,
};

pub fn permissions<'a>(draft: &Draft<'a>, review: &Review<'a>, role: &RoleView) -> Permissions<'a> {
    let (seen, target) = (draft.seen, Target::role(&role.arn));
    let mut permissions = review.without_policies(&role.arn, role.settings.permissions_boundary.as_deref());
    for (name, document) in seen.inline_policies.get(&target).into_iter().flatten() {
        permissions.add(Layer::Identity, format!("inline policy {name}"), Some(Cow::Borrowed(document)));
    }
    if let Some(attached) = seen.attached.get(&target) {
        let is_stale = |policy| attached.claim(policy).is_some_and(|claim| claim.is_known_detached(draft.scene.now));
        for policy in attached.policies.iter().filter(|policy| !is_stale(policy)) {
            review.add_as_it_is(&mut permissions, policy);
        }
    }
    for (holding, grant) in of_kind(draft.scene.holdings, Holding::grant).filter(|(_, it)| it.role == role.arn) {
        add_grant(draft, &mut permissions, holding, grant);
    }
    permissions
}

pub fn add_grant(draft: &Draft<'_>, permissions: &mut Permissions<'_>, holding: &Holding, grant: &HeldGrant) {
    let statements = match draft.seen.buckets.get(&grant.host) {
        Some(policy) => policy.iter().flat_map(|policy| statements_with_sid(policy, &grant.sid).statements()).collect(),
        None => grant.statements.clone(),
    };
    permissions.add_statements(holding.address.to_string(), statements.into());
}
