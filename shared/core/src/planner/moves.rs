//! `movedFrom`: a holding follows its key before anything is planned, so no kind needs to know of the move.

use std::{collections::BTreeSet, sync::Arc};

use settle_spec::{Address, Spec};

use crate::{
    model::{Holding, Inventory, Kind},
    toolkit::{Draft, Moves},
};

/// The inventory with each holding at the address that `spec` has for it.
pub fn follow_moves(spec: &Spec, mut inventory: Arc<Inventory>) -> (Arc<Inventory>, Moves) {
    let moves = find(spec, &inventory.holdings);
    for (to, from) in &moves {
        for holding in Arc::make_mut(&mut inventory).holdings.iter_mut().filter(|holding| holding.address == *from) {
            holding.former_keys.insert(from.key.clone());
            holding.former_keys.remove(&to.key);
            holding.address = to.clone();
        }
    }
    (inventory, moves)
}

fn find(spec: &Spec, holdings: &[Holding]) -> Moves {
    let declared = spec.moved.iter().flat_map(|(to, keys)| keys.iter().map(|key| (to.clone(), to.section.at(key))));
    // A spec from before a move has the old key, and cannot say where that has gone since.
    let undone = holdings.iter().flat_map(|holding| {
        holding.former_keys.iter().map(|key| (holding.address.section.at(key), holding.address.clone()))
    });
    let mut candidates: Vec<_> = declared.chain(undone).collect();
    candidates.sort_by_key(|(_, from)| !has_live(holdings, from));
    let in_spec: BTreeSet<_> = spec.addresses().collect();
    let mut moves = Moves::new();
    for (to, from) in candidates {
        let is_held = holdings.iter().any(|holding| holding.address == from);
        let is_free = !has_live(holdings, &to) && !moves.values().any(|taken| *taken == from);
        if is_held && is_free && in_spec.contains(&to) && !in_spec.contains(&from) {
            moves.entry(to).or_insert(from);
        }
    }
    moves
}

fn has_live(holdings: &[Holding], address: &Address) -> bool {
    holdings.iter().any(|holding| holding.address == *address && holding.is_live())
}

/// Refuses a move that could not be made, and points out one that was probably meant.
pub fn review(draft: &mut Draft<'_>) {
    let scene = draft.scene;
    for (to, keys) in &scene.spec.moved {
        for from in keys.iter().map(|key| to.section.at(key)).filter(|from| has_live(scene.holdings, from)) {
            let message = format!("it cannot take over {from}, since it stands for another resource already");
            draft.refuse(
                Kind::Conflict,
                to,
                message,
                format!("Remove {to} in one apply, and move {from} in the next."),
            );
        }
    }
    let Some(committed) = scene.committed_spec.filter(|_| scene.goal.is_apply()) else { return };
    for (from, to) in scene.spec.probable_renames(committed) {
        let is_new = |holding: &Holding| scene.holdings.iter().all(|known| known.token != holding.token);
        if has_live(scene.holdings, &from) && draft.plan.holdings.iter().any(|it| it.address == to && is_new(it)) {
            let message = format!(
                "it equals {from}, which this plan removes. If only the key has changed, add `movedFrom: {}` to keep it",
                from.key
            );
            draft.warn(&to, message);
        }
    }
}
