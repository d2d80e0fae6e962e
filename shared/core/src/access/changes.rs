//! What each role gains and loses by a plan.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use settle_access::{AccessChange, Permissions, Review};
use settle_spec::{Address, Reference, Section};

use super::present;
use crate::{
    model::{Holding, RoleView, Target, of_kind, to_json},
    toolkit::{Draft, Identity},
};

/// Lambda's reply may have 6 MB, and the steps need most of that.
const MAX_BYTES: usize = 1_500_000;

struct Comparison<'d, 'a> {
    draft: &'d Draft<'a>,
    review: &'d Review<'a>,
    /// The ARN of each replaced role, policy and profile, with that of its successor.
    successors: BTreeMap<&'d str, &'d str>,
}

pub fn all<'a>(draft: &Draft<'a>, review: &Review<'a>) -> Vec<AccessChange> {
    let successors = draft.identities.values().filter_map(|it| Some((predecessor(draft, it)?, it.entity.arn.as_str())));
    let comparison = Comparison { draft, review, successors: successors.filter(|(old, new)| old != new).collect() };
    let mut changes = comparison.of_roles();
    changes.extend(comparison.of_attachments());
    changes.extend(comparison.of_grants_to_others());
    changes.extend(comparison.of_policies_used_elsewhere());
    changes.retain(|change| !change.is_empty());
    let mut length =
        changes.iter().map(|it| it.gains.len().max(it.loses.len()).max(it.blocked.len())).max().unwrap_or(0);
    while length > 0 && to_json(&changes).len() > MAX_BYTES {
        length /= 2;
        changes.iter_mut().for_each(|change| change.truncate(length));
    }
    changes
}

/// The ARN of what is in service under the identity's key now.
fn predecessor<'d>(draft: &'d Draft<'_>, identity: &'d Identity<'_>) -> Option<&'d str> {
    let mut under_key = draft.scene.holdings.iter().filter(|it| it.is_live() && it.address == identity.address);
    let in_service = identity.held.filter(|held| held.is_live()).or(under_key.next()).and_then(Holding::entity);
    in_service.or((!identity.must_create()).then_some(&identity.entity)).map(|entity| entity.arn.as_str())
}

impl<'a> Comparison<'_, 'a> {
    fn of_roles(&self) -> Vec<AccessChange> {
        let (draft, mut changes) = (self.draft, Vec::new());
        for key in draft.scene.spec.roles.keys() {
            let identity = &draft.identities[&Section::Roles.at(key)];
            let before = predecessor(draft, identity).and_then(|arn| draft.seen.role(arn));
            changes.push(self.of_role(&identity.address, before, Some(key)));
        }
        for (holding, held) in of_kind(draft.scene.holdings, Holding::role).filter(|(it, _)| it.is_live()) {
            let is_removed = draft.plan.holdings.iter().any(|next| next.token == holding.token && !next.is_live());
            if is_removed && !draft.identities.contains_key(&holding.address) {
                changes.push(self.of_role(&holding.address, draft.seen.role(&held.entity.arn), None));
            }
        }
        changes
    }

    /// `key` is `None` for a role that leaves the spec.
    fn of_role(&self, address: &Address, view: Option<&RoleView>, key: Option<&String>) -> AccessChange {
        let (review, solver) = (self.review, self.review.solver);
        let before = view.map(|view| present::permissions(self.draft, review, view)).unwrap_or_default();
        let mut change = self.compare(address, before, key.map(|key| review.permissions(key)).unwrap_or_default());

        let mut trusts =
            [view.map(|it| it.settings.trust.clone()), key.map(|key| review.resolve(&review.spec.roles[key].trust))];
        trusts.iter_mut().flatten().for_each(|trust| self.name_successors(&mut trust.0, ""));
        let [old, new] = trusts.each_ref().map(Option::as_ref);
        match solver.trusted_only_by(new, old).and_then(|gained| Ok((gained, solver.trusted_only_by(old, new)?))) {
            Ok(both) => (change.newly_trusted, change.no_longer_trusted) = both,
            Err(why) => change.not_compared = Some(why.to_string()),
        }
        change
    }

    fn of_attachments(&self) -> Vec<AccessChange> {
        let (draft, mut by_target) = (self.draft, BTreeMap::new());
        for (holding, held) in of_kind(draft.plan.holdings.iter().chain(draft.scene.holdings), Holding::attachment) {
            let (_, _, policies) =
                by_target.entry(holding.target()).or_insert((&holding.address, &held.principal, BTreeSet::new()));
            policies.insert(&held.policy);
        }
        let mut changes = Vec::new();
        for (target, (address, principal, policies)) in by_target {
            let (mut before, mut after) = (Permissions::default(), Permissions::default());
            for policy in policies {
                if draft.seen.attached.get(&target).is_some_and(|attached| attached.has(policy)) {
                    self.review.add_as_it_is(&mut before, policy);
                }
                let mut planned = of_kind(&draft.plan.holdings, Holding::attachment);
                if planned.any(|(it, held)| it.is_live() && it.target() == target && held.policy == *policy) {
                    self.review.add_managed(&mut after, &Reference::Arn(policy.clone()));
                }
            }
            let unread = format!("the other policies and the boundary of the {principal} were not read");
            changes.push(self.compare_in_part(address, before, after, unread));
        }
        changes
    }

    fn of_grants_to_others(&self) -> Vec<AccessChange> {
        let (draft, mut by_role) = (self.draft, BTreeMap::new());
        let own_roles = of_kind(&draft.plan.holdings, Holding::role).map(|(holding, _)| holding.target());
        let own_roles: BTreeSet<Target> = own_roles.collect();
        let planned =
            of_kind(&draft.plan.holdings, Holding::grantee).filter(|(it, _)| it.is_live()).map(|it| (it, true));
        for ((holding, role), is_planned) in
            planned.chain(of_kind(draft.scene.holdings, Holding::grantee).map(|it| (it, false)))
        {
            if !own_roles.contains(&draft.scene.role_target(role)) {
                let empty = || (&holding.address, Permissions::default(), Permissions::default());
                let (_, before, after) = by_role.entry(role).or_insert_with(empty);
                match is_planned {
                    true => after.add_statements(
                        holding.address.to_string(),
                        holding.granted_statements(draft.scene.account).into(),
                    ),
                    false => present::add_grant(draft, before, holding),
                }
            }
        }
        let compare = |(role, (address, before, after))| {
            self.compare_in_part(
                address,
                before,
                after,
                format!("the policies and the boundary of {role} were not read"),
            )
        };
        by_role.into_iter().map(compare).collect()
    }

    /// An edit of a policy that was adopted, or that the spec attaches to nothing, is meant for holders outside the spec.
    fn of_policies_used_elsewhere(&self) -> Vec<AccessChange> {
        let (spec, mut changes) = (self.review.spec, Vec::new());
        let of_attachments = spec.attachments.values().flat_map(|attachment| &attachment.policies);
        let used: BTreeSet<_> = spec.roles.values().flat_map(|role| &role.policies).chain(of_attachments).collect();
        for key in spec.policies.keys() {
            let (identity, reference) =
                (&self.draft.identities[&Section::Policies.at(key)], Reference::Key(key.clone()));
            if !identity.must_create() && (identity.entity.adopted || !used.contains(&reference)) {
                let (mut before, mut after) = (Permissions::default(), Permissions::default());
                self.review.add_as_it_is(&mut before, &identity.entity.arn);
                self.review.add_managed(&mut after, &reference);
                let unread = "whatever has this policy outside the spec was not read".into();
                changes.push(self.compare_in_part(&identity.address, before, after, unread));
            }
        }
        changes
    }

    /// For a principal of whose policies only some are known. A new Deny may then take away more than shows here.
    fn compare_in_part(
        &self,
        at: &Address,
        before: Permissions<'_>,
        after: Permissions<'_>,
        unread: String,
    ) -> AccessChange {
        let is_copy = before.is_copy_of(&after);
        let change = self.compare(at, before, after);
        let has_step =
            self.draft.plan.steps.iter().any(|step| step.resource == *at || step.resource.section == Section::Policies);
        if change.is_empty() && (is_copy || !has_step) {
            return change;
        }
        AccessChange { not_compared: change.not_compared.or(Some(unread)), ..change }
    }

    fn compare(&self, address: &Address, mut before: Permissions<'_>, mut after: Permissions<'_>) -> AccessChange {
        if !self.successors.is_empty() {
            for document in before.documents_mut().chain(after.documents_mut()) {
                // Each side is judged as its own role, so a test of that must keep its own ARN.
                self.name_successors(&mut document.0, "aws:PrincipalArn");
            }
        }
        AccessChange { resource: address.to_string(), ..self.review.solver.compare(&before, &after) }
    }

    /// Access to a replaced resource that moves to its successor is no gain and no loss.
    fn name_successors(&self, value: &mut Value, except_under: &str) {
        match value {
            Value::String(text) => *text = self.successors.get(text.as_str()).map_or(text.as_str(), |new| new).into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.name_successors(item, except_under)),
            Value::Object(fields) => {
                for (_, field) in fields.iter_mut().filter(|(key, _)| !key.eq_ignore_ascii_case(except_under)) {
                    self.name_successors(field, except_under);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}
