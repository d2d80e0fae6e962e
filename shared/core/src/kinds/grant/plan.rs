use serde_json::{Value, json};
use settle_spec::{Address, Lifecycle, PolicyDocument, name_in_arn};

use super::host::PolicyHost;
use crate::{
    model::{Change, HeldGrant, Holding, Op, Spread, Step, digest, document_of, of_kind, statements_with_sid},
    toolkit::{Deletion, Draft, Field, GRANTED, Scene, explain_deleted_principal},
};

pub fn plan<H: PolicyHost>(draft: &mut Draft<'_>, key: &str, grant: &H::Grant) {
    let (scene, address) = (draft.scene, H::SECTION.at(key));
    let (host, role) = H::host_and_role(grant);
    let role = draft.use_role(role, None, &address);
    let sid = sid::<H>(scene, &address, host, &role);
    let statements = H::statements(grant, &role, &sid, scene.account);
    let held = HeldGrant { host: host.into(), role, sid, statements };
    let is_same = |holding: &&Holding| H::held(holding).is_some_and(|old| old.sid == held.sid && old.host == host);
    let old = scene.holdings.iter().find(is_same);
    let token = draft.token(old, &(host, &held.sid));
    if let Some(policy) = H::policies(draft.seen).get(host) {
        let observed =
            policy.as_ref().map_or_else(|| document_of(&[]), |policy| statements_with_sid(policy, &held.sid));
        if let Some(step) = put_statements::<H>(draft, &address, &held, old, &observed) {
            draft.add_grant(&held.role, step.writes(&token), spread::<H>(scene));
        } else if let Some((old, spread)) = old.zip(spread::<H>(scene)) {
            draft.await_unsettled_grant(&address, old, spread);
        }
    } else {
        let what = format!("the {} {host}", H::NOUN);
        draft.refuse_unread(H::GUARDRAIL, &H::arn(host, scene.account), &H::target(host), &address, what);
    }
    draft.hold(old, &token, &address, Lifecycle::default(), H::hold(held));
}

pub fn spread<H: PolicyHost>(scene: &Scene<'_>) -> Option<Spread> {
    H::SPREAD.map(|documented| scene.spread(H::SERVICE, documented))
}

/// A grant keeps its `Sid` when its key moves, so a later grant under the old key needs another.
fn sid<H: PolicyHost>(scene: &Scene<'_>, address: &Address, host: &str, role: &str) -> String {
    let on_host: Vec<_> = of_kind(scene.holdings, H::held).filter(|(_, held)| held.host == host).collect();
    if let Some((_, held)) = on_host.iter().find(|(holding, held)| holding.address == *address && held.role == role) {
        return held.sid.clone();
    }
    let mut sid = format!("Settle{}", digest(&(&scene.installation.id, scene.deployment, &address.key, role), 16));
    while on_host.iter().any(|(_, held)| held.sid == sid) {
        sid = format!("Settle{}", digest(&sid, 16));
    }
    sid
}

fn put_statements<H: PolicyHost>(
    draft: &Draft<'_>,
    address: &Address,
    held: &HeldGrant,
    old: Option<&Holding>,
    observed: &PolicyDocument,
) -> Option<Step> {
    let (wanted, recorded) = (held.document(), old.and_then(H::held).map(HeldGrant::document));
    let field = Field { wanted: &wanted, observed, recorded: recorded.as_ref(), recent: draft.is_recent(old) };
    let edit = field.edit_by(PolicyDocument::same_meaning)?;
    let (change, before) = if edit.before.statements().is_empty() {
        (Change::Attach, Value::Null)
    } else {
        (Change::Update, json!({"document": edit.before}))
    };
    let deleted_principal = explain_deleted_principal(edit.before);
    let prior = edit.prior.filter(|_| deleted_principal.is_none());
    let (restored, reason) = match old {
        Some(_) => (prior.map(PolicyDocument::statements), deleted_principal.as_deref().unwrap_or(edit.reason)),
        None => (prior.map(|_| Vec::new()), GRANTED),
    };
    let step = Step::new(address, change, format!("grant access in the policy of {} {}", H::NOUN, held.host))
        .op(H::set(held, held.statements.clone()))
        .undo(restored.map(|statements| H::set(held, statements)))
        .after(draft.principals_made_by(&wanted))
        .shows(before, json!({"document": wanted}))
        .because(reason);
    Some(step)
}

/// Whether its key still grants access on the same host, to the role that has replaced this grant's role.
pub fn is_replaced<H: PolicyHost>(draft: &Draft<'_>, holding: &Holding) -> bool {
    let (Some(held), Some(grant)) = (H::held(holding), H::grants(draft.scene.spec).get(&holding.address.key)) else {
        return false;
    };
    let (host, role) = H::host_and_role(grant);
    host == held.host && draft.is_successor(role, &held.role)
}

pub fn remove<H: PolicyHost>(deletion: Deletion<'_>, held: &HeldGrant) -> Step {
    let summary = format!("remove the grant to {} from {} {}", name_in_arn(&held.role), H::NOUN, held.host);
    (deletion.step(Change::Detach, summary))
        .op(H::set(held, Vec::new()))
        .removes(&deletion.holding.token)
        .shows(json!({"document": held.document()}), Value::Null)
}

/// The undo of a grant's removal, if the plan bakes and the grant is in force.
pub fn restore<H: PolicyHost>(draft: &Draft<'_>, holding: &Holding, held: &HeldGrant) -> Option<Op> {
    draft.scene.bake()?;
    let observed =
        H::policies(draft.seen).get(&held.host)?.as_ref().map(|policy| statements_with_sid(policy, &held.sid));
    // A host shows a deleted role as an id, which it would not take again.
    if observed.as_ref().is_some_and(|observed| explain_deleted_principal(observed).is_some()) {
        return None;
    }
    // A read may be from before our last write.
    let statements =
        if holding.is_presumed_in_force(draft.scene.now) { held.statements.clone() } else { observed?.statements() };
    (!statements.is_empty()).then(|| H::set(held, statements))
}
