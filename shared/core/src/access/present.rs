//! What a role may do now, as the reads show it.

use std::{borrow::Cow, collections::BTreeMap};

use settle_access::{Layer, Permissions, Review};
use settle_spec::PolicyDocument;

use crate::{
    model::{HeldGrant, Holding, RoleView, Target, statements_with_sid},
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
    for holding in draft.scene.holdings.iter().filter(|holding| holding.grantee() == Some(&role.arn)) {
        add_grant(draft, &mut permissions, holding);
    }
    permissions
}

/// The grant as its host shows it. Where the host was not read, it counts as it was written.
pub fn add_grant(draft: &Draft<'_>, permissions: &mut Permissions<'_>, holding: &Holding) {
    let (seen, account) = (draft.seen, draft.scene.account);
    let in_policy = |hosts: &BTreeMap<String, Option<PolicyDocument>>, grant: Option<&HeldGrant>| {
        let (grant, policy) = grant.and_then(|grant| Some((grant, hosts.get(&grant.host)?)))?;
        Some(policy.iter().flat_map(|policy| statements_with_sid(policy, &grant.sid).statements()).collect())
    };
    let is_revoked = holding.key_grant().is_some_and(|grant| {
        seen.keys.get(&grant.key).is_some_and(|key| key.grants.iter().all(|listed| listed.name != grant.name))
    });
    let shown = in_policy(&seen.buckets, holding.grant())
        .or_else(|| in_policy(&seen.queues, holding.queue_grant()))
        .or_else(|| in_policy(&seen.topics, holding.topic_grant()))
        .or_else(|| is_revoked.then(Vec::new));
    let statements = shown.unwrap_or_else(|| holding.granted_statements(account));
    permissions.add_statements(holding.address.to_string(), statements.into());
}
