use std::collections::BTreeSet;

use serde_json::{Value, json};
use settle_spec::{GuardList, Principal, Role, Section};

use super::{inline, trust};
use crate::{
    kinds::attachment::reconcile::{Listed, PolicyList},
    model::{
        Attached, Change, HeldResource, HeldRole, Holding, Kind, Op, RoleContents, RoleSettings, RoleView, Stage,
        owner_claimant,
    },
    toolkit::{Draft, Field, Identity, Origin, Prerequisites, explain_deleted_principal},
};

const DEFAULT_SESSION: u32 = 3600;

/// The spec's roles, each after the roles that it trusts. The spec's reader has refused any cycle of trusts.
pub fn trusted_first<'a>(draft: &Draft<'a>) -> Vec<(Identity<'a>, &'a Role)> {
    let mut waiting = Vec::new();
    for (key, role) in &draft.scene.spec.roles {
        let identity = draft.identities[&Section::Roles.at(key)].clone();
        waiting.push((identity, role, draft.resolve(&role.trust).aws_principals()));
    }
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let any_is_waiting = |arns: &[String]| waiting.iter().any(|(other, ..)| arns.contains(&other.entity.arn));
        let next = waiting.iter().position(|(.., trusted)| !any_is_waiting(trusted)).unwrap_or(0);
        let (identity, role, _) = waiting.remove(next);
        ordered.push((identity, role));
    }
    ordered
}

pub fn plan<'a>(draft: &mut Draft<'a>, identity: &Identity<'a>, role: &Role) {
    let recorded = identity.recorded(Holding::role);
    let view = draft.seen.role(&identity.entity.arn).filter(|_| !identity.must_create());
    let boundary = role.permissions_boundary.as_ref().unwrap_or(&draft.scene.guardrails.boundary);
    let inline_policies = role.inline_policies.iter().map(|(name, own)| (name.clone(), draft.resolve(own))).collect();
    let mut held = HeldRole {
        entity: identity.entity.clone(),
        id: recorded.and_then(|recorded| recorded.id.clone()).or(view.map(|view| view.id.clone())),
        settings: RoleSettings {
            trust: draft.resolve(&role.trust),
            description: role.description.clone().unwrap_or_default(),
            max_session_duration: role.max_session_duration.unwrap_or(DEFAULT_SESSION),
            permissions_boundary: Some(boundary.clone()),
        },
        policies: role.policies.iter().map(|policy| draft.use_policy(policy, &identity.address)).collect(),
        inline_policies: inline::respelled(draft, identity, inline_policies),
        former_inline_policies: BTreeSet::new(),
        functions: recorded.map(|recorded| recorded.functions.clone()).unwrap_or_default(),
        released_functions: recorded.map(|recorded| recorded.released_functions.clone()).unwrap_or_default(),
        drain: recorded.map_or(0, |recorded| recorded.drain),
    };
    trust::check_principals(draft, &held.settings.trust, &identity.address);
    let (size, quota) = (held.settings.trust.size(), draft.seen.quotas.trust_size);
    if size > quota {
        let message = format!("its trust policy has {size} characters, and this account's quota is {quota}");
        draft.refuse(Kind::Quota, &identity.address, message, "Shorten it, or raise the quota in Service Quotas.");
    }
    let prerequisites = match view {
        Some(view) => update(draft, identity, &held.settings, view),
        None => create(draft, identity, &held),
    };
    plan_managed_policies(draft, identity, &held.policies, &prerequisites);
    held.former_inline_policies = inline::plan(draft, identity, &held.inline_policies, &prerequisites);
    identity.hold(draft, role.entity.lifecycle, HeldResource::Role(held));
}

fn create<'a>(draft: &mut Draft<'a>, identity: &Identity<'a>, held: &HeldRole) -> Prerequisites {
    let contents = RoleContents {
        policies: held.policies.iter().cloned().collect(),
        inline_policies: held.inline_policies.keys().cloned().collect(),
        profiles: Vec::new(),
    };
    let op = Op::CreateRole { entity: identity.new_entity(), settings: held.settings.clone() };
    let mut shown = json!(held.settings);
    if held.settings.description.is_empty() {
        shown["description"] = Value::Null;
    }
    let after = draft.principals_made_by(&held.settings.trust);
    let created = identity.create(draft, op, Op::DeleteRole { role: identity.owned(), contents }, shown, after);
    draft.note_change(&identity.target(), &identity.address, created);
    let prerequisites = Prerequisites::after(Some(created));
    // If it is there after all, its settings may not be the wanted ones.
    if let Some(recorded) = identity.recently_recorded(Holding::role) {
        let settings =
            draft.seen.roles_in_doubt.get(&identity.target()).map_or(&recorded.settings, |view| &view.settings);
        plan_settings(draft, identity, &held.settings, settings, &prerequisites);
    }
    prerequisites
}

fn update<'a>(draft: &mut Draft<'a>, identity: &Identity<'a>, wanted: &RoleSettings, view: &RoleView) -> Prerequisites {
    let mut prerequisites = Prerequisites::after(identity.retag(draft, &view.tags));
    let field = Field {
        wanted: &wanted.permissions_boundary,
        observed: &view.settings.permissions_boundary,
        recorded: identity.recorded(Holding::role).map(|held| &held.settings.permissions_boundary),
        recent: identity.is_recent,
    };
    if let (Some(edit), Some(boundary)) = (field.edit(), &wanted.permissions_boundary) {
        let set = |boundary: &String| Op::SetBoundary { role: identity.entity.arn.clone(), boundary: boundary.clone() };
        match edit.prior {
            // A rollback would set the old boundary again, so it must be an allowed one.
            Some(Some(prior)) => draft.require_listed(GuardList::Boundaries, prior, &identity.address),
            // We may never remove a boundary, so a first one cannot be undone. It comes after the commit, and so does
            // every step that needs it.
            Some(None) => prerequisites.stage = Stage::Revoke,
            None => {}
        }
        let step = (identity.step(Change::Update, "set its permissions boundary"))
            .op(set(boundary))
            .undo(edit.prior.and_then(Option::as_ref).map(set))
            .shows(json!({"permissionsBoundary": edit.before}), json!({"permissionsBoundary": boundary}))
            .because(edit.reason);
        prerequisites.after = vec![draft.add_change(&identity.target(), prerequisites.apply_to(step))];
    }
    plan_settings(draft, identity, wanted, &view.settings, &prerequisites);
    prerequisites
}

fn plan_settings(
    draft: &mut Draft<'_>,
    identity: &Identity<'_>,
    wanted: &RoleSettings,
    observed: &RoleSettings,
    prerequisites: &Prerequisites,
) {
    let role = &identity.entity.arn;
    let recorded = identity.recorded(Holding::role).map(|held| &held.settings);
    let field = Field { wanted, observed, recorded, recent: identity.is_recent };

    if let Some(edit) = field.edit_by(|a, b| a.trust.same_meaning(&b.trust)) {
        let set = |settings: &RoleSettings| Op::SetTrust { role: role.clone(), trust: settings.trust.clone() };
        let step = (identity.step(Change::Update, "set its trust policy"))
            .op(set(wanted))
            .after(draft.principals_made_by(&wanted.trust))
            .shows(json!({"trust": edit.before.trust}), json!({"trust": wanted.trust}));
        let step = match explain_deleted_principal(&edit.before.trust) {
            Some(reason) => step.because(reason),
            None => step.undo(edit.prior.map(set)).because(edit.reason),
        };
        draft.add_change(&identity.target(), prerequisites.apply_to(step));
    }

    let details = |settings: &RoleSettings| json!({"description": settings.description, "maxSessionDuration": settings.max_session_duration});
    if let Some(edit) = field.edit_by(|a, b| details(a) == details(b)) {
        let set = |settings: &RoleSettings| Op::SetRoleDetails {
            role: role.clone(),
            description: settings.description.clone(),
            max_session: settings.max_session_duration,
        };
        let step = (identity.step(Change::Update, "set its description and session length"))
            .op(set(wanted))
            .undo(edit.prior.map(set))
            .shows(details(edit.before), details(wanted))
            .because(edit.reason);
        draft.add(prerequisites.apply_to(step));
    }
}

/// The role is ours, so every policy that the spec does not list comes off, unless another deployment needs it.
fn plan_managed_policies(
    draft: &mut Draft<'_>,
    identity: &Identity<'_>,
    wanted: &BTreeSet<String>,
    prerequisites: &Prerequisites,
) {
    let seen = draft.seen.attached.get(&identity.target()).cloned().unwrap_or_default();
    let attached = match identity.origin {
        Origin::Held | Origin::Adopted => seen,
        // Its policies went with it, and the claims on them remain.
        Origin::Vanished => Attached { policies: Vec::new(), ..seen },
        Origin::New | Origin::Replacement { .. } => Attached::default(),
    };
    let claimant = owner_claimant(draft.scene.deployment);
    let listed = |policy: &String| Listed {
        policy: policy.clone(),
        address: identity.address.clone(),
        token: identity.token.clone(),
        recent: identity.is_recent,
    };
    let unclaimed_by_others =
        attached.policies.iter().filter(|policy| !attached.is_claimed_by_others(policy, &claimant));
    let mut unwanted: BTreeSet<_> = unclaimed_by_others.chain(attached.claimed_by(&claimant)).collect();
    unwanted.retain(|policy| !wanted.iter().any(|listed| listed.eq_ignore_ascii_case(policy)));
    let list = PolicyList {
        principal: Principal::role(identity.entity.name()),
        attached: &attached,
        claimant: &claimant,
        as_owner: true,
        wanted: wanted.iter().map(listed).collect(),
        unwanted: unwanted.into_iter().map(listed).collect(),
    };
    list.reconcile(draft, prerequisites);
}

/// A rollback must tell a stale read of a new role in our own profile from somebody else's use of that role.
pub fn complete_undos(draft: &mut Draft<'_>) {
    let ops: Vec<_> = draft.plan.ops().map(|(_, op)| op.clone()).collect();
    for step in &mut draft.plan.steps {
        let Some(Op::DeleteRole { role: created, contents }) = &mut step.undo else { continue };
        for op in &ops {
            if let Op::AddRoleToProfile { profile, role } = op
                && *role == created.arn
            {
                contents.profiles.push(profile.clone());
            }
        }
    }
}
