use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use settle_spec::{GuardList, PolicyDocument, Principal, Role, Section};

use crate::kinds::attachment::plan::{self as attachments, Listed, PolicyList};
use crate::toolkit::{
    Draft,
    field::{DRIFTED, Field, reason_with_dead_principals},
    identity::{Identity, Origin},
};
use crate::{
    Kind,
    api::Change,
    inventory::{HeldRole, Holding, Thing},
    observe::Attached,
    op::{Op, RoleContents},
    plan::{Stage, Step, StepId},
    ports::{RoleSettings, RoleView, Taggable},
    store::owner_claimant,
};

const MAX_INLINE_SIZE: usize = 10_240;
const DEFAULT_SESSION: u32 = 3600;

/// What every further step on a role comes after.
#[derive(Clone)]
pub struct Footing {
    pub after: Vec<StepId>,
    pub stage: Stage,
}

impl Footing {
    pub fn bear(&self, step: Step) -> Step {
        step.after(self.after.clone()).stage(self.stage)
    }
}

/// A role that another trusts comes first. The spec has no cycle of them.
pub fn plan(draft: &mut Draft<'_>) {
    let roles = draft.scene.spec.roles.iter();
    let mut open: Vec<_> = roles.map(|(key, role)| (draft.identities[&Section::Roles.at(key)].clone(), role)).collect();
    let mut trusted: Vec<_> = open.iter().map(|(_, role)| draft.resolve(&role.trust).aws_principals()).collect();
    while !open.is_empty() {
        let is_free = |arns: &Vec<String>| open.iter().all(|(other, _)| !arns.contains(&other.entity.arn));
        let next = trusted.iter().position(is_free).unwrap_or(0);
        trusted.remove(next);
        let (identity, role) = open.remove(next);
        plan_role(draft, &identity, role);
    }
}

fn plan_role<'a>(draft: &mut Draft<'a>, identity: &Identity<'a>, role: &Role) {
    let recorded = identity.held.and_then(Holding::role);
    let view = draft.seen.role(&identity.entity.arn).filter(|_| !identity.must_create());
    let boundary = role.permissions_boundary.as_ref().unwrap_or(&draft.scene.installation.guardrails.boundary);
    let mut held = HeldRole {
        entity: identity.entity.clone(),
        id: recorded.and_then(|recorded| recorded.id.clone()).or(view.map(|view| view.id.clone())),
        settings: RoleSettings {
            trust: draft.resolve(&role.trust),
            description: role.description.clone().unwrap_or_default(),
            max_session_duration: role.max_session_duration.unwrap_or(DEFAULT_SESSION),
            permissions_boundary: Some(boundary.clone()),
        },
        policies: role.policies.iter().map(|policy| draft.policy(policy, &identity.address)).collect(),
        inline_policies: role.inline_policies.iter().map(|(name, own)| (name.clone(), draft.resolve(own))).collect(),
        former_inline_policies: BTreeSet::new(),
        functions: recorded.map(|recorded| recorded.functions.clone()).unwrap_or_default(),
        drain: recorded.map_or(0, |recorded| recorded.drain),
    };
    let (size, quota) = (held.settings.trust.size(), draft.seen.quotas.trust_size);
    if size > quota {
        let message = format!("its trust policy has {size} characters, and this account's quota is {quota}");
        draft.refuse(Kind::Quota, &identity.address, message, "Shorten it, or raise the quota in Service Quotas.");
    }
    let footing = match view {
        Some(view) => update(draft, identity, &held.settings, view),
        None => create(draft, identity, &held),
    };
    plan_managed(draft, identity, &held, &footing);
    held.former_inline_policies = plan_inline(draft, identity, &held.inline_policies, &footing);
    draft.hold(identity.held, &identity.token, &identity.address, role.entity.lifecycle, Thing::Role(held));
}

fn create<'a>(draft: &mut Draft<'a>, identity: &Identity<'a>, held: &HeldRole) -> Footing {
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
    let created = identity.create(draft, "role", op, Op::DeleteRole { role: identity.owned(), contents }, shown, after);
    draft.note_change(&identity.target(), &identity.address, created);
    let footing = Footing { after: vec![created], stage: Stage::Make };
    // If it was there after all, it has the recorded settings, which may not be the wanted ones.
    if let Some(recorded) = identity.held.and_then(Holding::role).filter(|_| draft.is_recent(identity.held)) {
        plan_settings(draft, identity, &held.settings, &recorded.settings, &footing);
    }
    footing
}

fn update<'a>(draft: &mut Draft<'a>, identity: &Identity<'a>, wanted: &RoleSettings, view: &RoleView) -> Footing {
    let role = identity.entity.arn.clone();
    let retagged = identity.retag(draft, Taggable::Role(identity.entity.name().into()), &view.tags);
    let mut footing = Footing { after: retagged.into_iter().collect(), stage: Stage::Make };
    let recorded = identity.held.and_then(Holding::role).map(|held| &held.settings.permissions_boundary);
    let (observed, recent) = (&view.settings.permissions_boundary, draft.is_recent(identity.held));
    let field = Field { wanted: &wanted.permissions_boundary, observed, recorded, recent };
    if let (Some(edit), Some(boundary)) = (field.edit(), &wanted.permissions_boundary) {
        let set = |boundary: &String| Op::SetBoundary { role: role.clone(), boundary: boundary.clone() };
        let undo = edit.prior.and_then(Option::as_ref);
        undo.inspect(|prior| draft.permit(GuardList::Boundaries, prior, &identity.address));
        // A boundary can never be removed, so a first one comes after the commit, and so must all that needs it.
        if edit.prior == Some(&None) {
            footing.stage = Stage::Revoke;
        }
        let step =
            (identity.step(Change::Update, "set its permissions boundary").op(set(boundary)).undo(undo.map(set)))
                .shows(json!({"permissionsBoundary": edit.before}), json!({"permissionsBoundary": boundary}));
        footing.after = vec![draft.add_change(&identity.target(), footing.bear(step.because(edit.reason)))];
    }
    plan_settings(draft, identity, wanted, &view.settings, &footing);
    footing
}

fn plan_settings(
    draft: &mut Draft<'_>,
    identity: &Identity<'_>,
    wanted: &RoleSettings,
    observed: &RoleSettings,
    footing: &Footing,
) {
    let (role, recent) = (&identity.entity.arn, draft.is_recent(identity.held));
    let recorded = identity.held.and_then(Holding::role).map(|held| &held.settings);
    let field = Field { wanted, observed, recorded, recent };

    if let Some(edit) = field.edit_by(|a, b| a.trust.same_meaning(&b.trust)) {
        let set = |settings: &RoleSettings| Op::SetTrust { role: role.clone(), trust: settings.trust.clone() };
        let reason = reason_with_dead_principals(&edit.before.trust, edit.reason);
        // IAM would refuse a dead principal, so a trust that has one cannot be put back.
        let undo = edit.prior.filter(|_| reason == edit.reason).map(set);
        let step = (identity.step(Change::Update, "set its trust policy").op(set(wanted)).undo(undo))
            .after(draft.principals_made_by(&wanted.trust))
            .shows(json!({"trust": edit.before.trust}), json!({"trust": wanted.trust}));
        draft.add_change(&identity.target(), footing.bear(step.because(reason)));
    }
    let details =
        |s: &RoleSettings| json!({"description": s.description, "maxSessionDuration": s.max_session_duration});
    if let Some(edit) = field.edit_by(|a, b| details(a) == details(b)) {
        let set = |settings: &RoleSettings| Op::SetRoleDetails {
            role: role.clone(),
            description: settings.description.clone(),
            max_session: settings.max_session_duration,
        };
        let step = identity.step(Change::Update, "set its description and session length").op(set(wanted));
        draft
            .add(footing.bear(
                step.undo(edit.prior.map(set)).shows(details(edit.before), details(wanted)).because(edit.reason),
            ));
    }
}

fn plan_managed(draft: &mut Draft<'_>, identity: &Identity<'_>, held: &HeldRole, footing: &Footing) {
    let mut attached = draft.seen.attached.get(&identity.target()).cloned().unwrap_or_default();
    if identity.must_create() {
        attached = if identity.origin == Origin::Vanished {
            Attached { policies: Vec::new(), ..attached }
        } else {
            Attached::default()
        };
    }
    let claimant = owner_claimant(draft.scene.deployment);
    let recent = draft.is_recent(identity.held);
    let listed = |policy: &String| Listed {
        policy: policy.clone(),
        address: identity.address.clone(),
        token: identity.token.clone(),
        recent,
    };
    let extra = attached.policies.iter().filter(|policy| !attached.is_claimed_by_others(policy, &claimant));
    let unwanted: BTreeSet<_> =
        extra.chain(attached.claimed_by(&claimant)).filter(|p| !held.policies.contains(*p)).collect();
    let list = PolicyList {
        principal: Principal::role(identity.entity.name()),
        attached: &attached,
        claimant: &claimant,
        as_owner: true,
        wanted: held.policies.iter().map(listed).collect(),
        unwanted: unwanted.into_iter().map(listed).collect(),
        footing,
    };
    attachments::reconcile(draft, &list);
}

/// Returns the names that it deletes.
fn plan_inline(
    draft: &mut Draft<'_>,
    identity: &Identity<'_>,
    wanted: &BTreeMap<String, PolicyDocument>,
    footing: &Footing,
) -> BTreeSet<String> {
    let (role, target, recent) = (&identity.entity.arn, identity.target(), draft.is_recent(identity.held));
    let observed = draft.seen.inline_policies.get(&target).filter(|_| !identity.must_create());
    let recorded = identity.held.and_then(Holding::role).map(|held| &held.inline_policies);
    let names: BTreeSet<_> = observed.into_iter().chain(recorded).chain([wanted]).flat_map(BTreeMap::keys).collect();
    let set = |name: &String, document: &Option<&PolicyDocument>| match document {
        Some(document) => Op::PutInlinePolicy { role: role.clone(), name: name.clone(), document: (*document).clone() },
        None => Op::DeleteInlinePolicy { role: role.clone(), name: name.clone() },
    };
    let size = |document: &Option<&PolicyDocument>| document.map_or(0, PolicyDocument::size);
    let (mut puts, mut deletes, mut deleted_size) = (Vec::new(), Vec::new(), 0);
    for name in names {
        let (wanted, recorded) = (wanted.get(name), recorded.map(|recorded| recorded.get(name)));
        let observed = observed.and_then(|observed| observed.get(name));
        let field = Field { wanted: &wanted, observed: &observed, recorded: recorded.as_ref(), recent };
        let Some(edit) = field.edit_by(|a, b| a.zip(*b).map_or(a.is_none() && b.is_none(), |(a, b)| a.same_meaning(b)))
        else {
            continue;
        };
        let shown =
            |document: &Option<&PolicyDocument>| json!(document.map(|own| json!({"name": name, "document": own})));
        let (change, verb) = if wanted.is_some() { (Change::Attach, "put") } else { (Change::Detach, "delete") };
        let change = if wanted.is_some() && edit.before.is_some() { Change::Update } else { change };
        let reason = match identity.origin {
            Origin::New | Origin::Replacement { .. } => "the spec lists it",
            Origin::Vanished => DRIFTED,
            _ => edit.reason,
        };
        let step = (identity.step(change, format!("{verb} inline policy {name}")).op(set(name, &wanted)))
            .undo(edit.prior.map(|prior| set(name, prior)))
            .shows(shown(edit.before), shown(&wanted));
        let step = footing.bear(step.because(reason));
        if wanted.is_some() {
            puts.push((size(&wanted) as isize - size(edit.before) as isize, step));
        } else {
            deleted_size += size(edit.before);
            deletes.push((name.clone(), step));
        }
    }
    let total: usize = wanted.values().map(PolicyDocument::size).sum();
    if total > MAX_INLINE_SIZE {
        let message =
            format!("with their ARNs filled in its inline policies have {total} characters, of {MAX_INLINE_SIZE}");
        draft.refuse(Kind::Quota, &identity.address, message, "Move one of them to `policies`.");
    }
    let needs_room = !puts.is_empty() && total + deleted_size > MAX_INLINE_SIZE;
    let (names, deletes) = deletes.into_iter().unzip();
    let mut after = attachments::take_away(draft, &target, deletes, needs_room, "the inline policies' size limit");
    // Those that shrink go first, in turn, so that the total never passes the limit on the way.
    puts.sort_by_key(|(growth, _)| *growth);
    for (growth, step) in puts {
        let id = draft.add_change(&target, step.after(after.clone()));
        after.extend((growth < 0).then_some(id));
    }
    names
}
