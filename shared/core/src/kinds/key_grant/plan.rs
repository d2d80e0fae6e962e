use serde_json::{Value, json};
use settle_spec::{Address, GuardList, KeyGrant, Lifecycle, Seconds, Section, name_in_arn};

use crate::{
    model::{
        Change, HeldKeyGrant, HeldResource, Holding, KeyFacts, KeyGrantView, Kind, Op, Spread, Step, Target,
        is_deleted_principal, of_kind,
    },
    toolkit::{Deletion, Draft, GRANTED, Removal, Scene, VANISHED},
};

/// KMS says "usually less than five minutes".
const GRANT_SPREAD: Seconds = 300;

pub fn plan(draft: &mut Draft<'_>, key: &str, grant: &KeyGrant) {
    let (scene, address) = (draft.scene, Section::KeyGrants.at(key));
    let role = draft.use_role(&grant.role, None, &address);
    let is_same = |(holding, held): &(&Holding, &HeldKeyGrant)| {
        let is_alike = held.key == grant.key && held.role == role && held.operations == grant.operations;
        holding.address == address && is_alike && !has_lost_its_role(draft, held)
    };
    let (old, recorded) = of_kind(scene.holdings, Holding::key_grant).find(is_same).unzip();
    let token = draft.token(old, &address);
    let held = recorded.cloned().unwrap_or_else(|| HeldKeyGrant {
        key: grant.key.clone(),
        name: format!("settle/{}/{token}", scene.deployment),
        role,
        operations: grant.operations.clone(),
        id: None,
    });
    match (draft.seen.keys.get(&grant.key), old) {
        (Some(_), Some(old)) if listed(draft, &held).is_some() => {
            draft.await_unsettled_grant(&address, old, spread(scene))
        }
        (Some(facts), _) => {
            require_usable(draft, &address, &held.key, facts);
            draft.add_grant(&held.role, create(draft, &address, &held, old).writes(&token), Some(spread(scene)));
        }
        (None, _) => {
            let (arn, what) = (KeyGrant::key_arn(&grant.key, scene.account), format!("the key {}", grant.key));
            draft.refuse_unread(GuardList::ManagedKeys, &arn, &Target::key(&grant.key), &address, what);
        }
    }
    draft.hold(old, &token, &address, Lifecycle::default(), HeldResource::KeyGrant(held));
}

fn create(draft: &Draft<'_>, address: &Address, held: &HeldKeyGrant, old: Option<&Holding>) -> Step {
    // The list that lacks a recent grant may be stale, and revoking it would then undo an earlier run.
    let undo = (!draft.is_recent(old)).then(|| Op::RevokeKeyGrant(HeldKeyGrant { id: None, ..held.clone() }));
    Step::new(address, Change::Attach, format!("grant {} the use of key {}", name_in_arn(&held.role), held.key))
        .op(Op::CreateKeyGrant(held.clone()))
        .undo(undo)
        .after(draft.made_by.get(&draft.scene.role_target(&held.role)).copied())
        .shows(Value::Null, shown(held))
        .because(if old.is_some() { VANISHED } else { GRANTED })
}

fn require_usable(draft: &mut Draft<'_>, address: &Address, key: &str, facts: &KeyFacts) {
    if facts.view.is_aws_managed {
        let hint = "Allow the use of the key in one of the role's policies. The service that owns it does the rest.";
        draft.refuse(Kind::Invalid, address, format!("AWS manages the key {key}, and takes no grants on it"), hint);
    } else if facts.view.state != "Enabled" {
        let message =
            format!("the key {key} is in the state {}, and only an enabled key takes grants", facts.view.state);
        draft.refuse(Kind::Invalid, address, message, "Enable the key, or name another.");
    }
}

fn listed<'a>(draft: &Draft<'a>, held: &HeldKeyGrant) -> Option<&'a KeyGrantView> {
    draft.seen.keys.get(&held.key)?.grants.iter().find(|grant| grant.name == held.name)
}

/// A grant belongs to the very role that it was made for. It gives nothing to a later role of the same name.
fn has_lost_its_role(draft: &Draft<'_>, held: &HeldKeyGrant) -> bool {
    let present = draft.seen.role(&held.role).filter(|_| draft.scene.is_local(&held.role));
    let shown_id = listed(draft, held).map(|grant| &grant.grantee).filter(|grantee| is_deleted_principal(grantee));
    draft.made_by.contains_key(&draft.scene.role_target(&held.role))
        || shown_id.zip(present).is_some_and(|(id, role)| *id != role.id)
}

/// Whether its key in the spec now grants on the same KMS key to the role that has replaced this grant's role.
pub fn is_replaced(draft: &Draft<'_>, holding: &Holding) -> bool {
    let wanted = draft.scene.spec.key_grants.get(&holding.address.key);
    holding.key_grant().zip(wanted).is_some_and(|(held, wanted)| {
        wanted.key == held.key
            && draft.is_successor(&wanted.role, &held.role)
            && draft.arn_of(Section::Roles, &wanted.role) != held.role
    })
}

pub fn revoke(removal: &mut Removal<'_, '_>, deletion: Deletion<'_>, held: &HeldKeyGrant) {
    let (draft, holding) = (&mut *removal.draft, deletion.holding);
    // A guardrail may have been narrowed since the grant was made.
    draft.require_listed(GuardList::ManagedKeys, &KeyGrant::key_arn(&held.key, draft.scene.account), &holding.address);
    let is_in_force = (listed(draft, held).is_some() || holding.is_presumed_in_force(draft.scene.now))
        && !has_lost_its_role(draft, held);
    let can_be_undone =
        draft.scene.bake().is_some() && is_in_force && !removal.grants_of_deleted_roles.contains_key(&held.role);
    let step = (deletion
        .step(Change::Detach, format!("revoke the grant to {} on key {}", name_in_arn(&held.role), held.key)))
    .op(Op::RevokeKeyGrant(held.clone()))
    .undo(can_be_undone.then(|| Op::CreateKeyGrant(held.clone())))
    .removes(&holding.token)
    .shows(shown(held), Value::Null);
    let spread = Some(spread(draft.scene));
    removal.remove_grant(&held.role, Step { spread, ..step });
}

fn shown(held: &HeldKeyGrant) -> Value {
    json!({"role": held.role, "operations": held.operations})
}

fn spread(scene: &Scene<'_>) -> Spread {
    scene.spread("KMS", GRANT_SPREAD)
}
