//! The release of single resources. It is the way out when one can be neither changed nor removed.

use std::collections::BTreeSet;

use settle_spec::{Address, shortened};

use crate::{
    model::{Holding, Kind},
    toolkit::Draft,
};

/// A sentence for a hint, if the resource can be released alone.
pub fn way_out_by_release(deployment: &str, address: &Address, holdings: &[Holding]) -> Option<String> {
    holdings.iter().any(|holding| holding.address == *address && holding.can_be_released_alone()).then(|| {
        format!("To leave it as it is and stop managing it, run `settle release {deployment} --resource {address}`.")
    })
}

/// No edit of the spec can mend a problem with something that has left the spec.
pub fn offer_for_problems(draft: &mut Draft<'_>) {
    let scene = draft.scene;
    let in_spec: BTreeSet<_> = scene.spec.addresses().collect();
    let held: BTreeSet<_> = scene.holdings.iter().map(|holding| &holding.address).collect();
    for address in held.into_iter().filter(|address| !in_spec.contains(address)) {
        if let Some(way_out) = way_out_by_release(scene.deployment, address, scene.holdings) {
            draft.add_way_out(address, &way_out);
        }
    }
}

/// For the release of single resources, this holds all the others. What it does not hold is then forgotten.
pub fn hold_the_rest(draft: &mut Draft<'_>) {
    let scene = draft.scene;
    if scene.to_release.is_empty() {
        return;
    }
    for address in scene.to_release {
        require_releasable(draft, address);
    }
    let (mut released, mut rest): (Vec<_>, Vec<_>) = (scene.holdings.iter())
        .partition(|holding| scene.to_release.contains(&holding.address) && holding.can_be_released_alone());
    // What a released resource needs would otherwise be deleted from under it.
    while let Some(needed) = rest.iter().position(|holding| !holding.is_live() && is_needed(holding, &released)) {
        released.push(rest.remove(needed));
    }
    for mut holding in rest.into_iter().cloned() {
        holding.record_release_of(&released);
        draft.plan.holdings.push(holding);
    }
}

fn is_needed(holding: &Holding, by: &[&Holding]) -> bool {
    holding.entity().is_some_and(|entity| by.iter().any(|user| user.needs().contains(&&entity.arn)))
}

fn require_releasable(draft: &mut Draft<'_>, address: &Address) {
    let (deployment, holdings) = (draft.scene.deployment, draft.scene.holdings);
    if holdings.iter().all(|holding| holding.address != *address) {
        let held: BTreeSet<_> = holdings.iter().map(|holding| holding.address.to_string()).collect();
        let hint = format!("It has: {}.", shortened(&Vec::from_iter(held).join(", "), 500));
        draft.refuse(Kind::Invalid, address, format!("{deployment} has no such resource"), hint);
    } else if way_out_by_release(deployment, address, holdings).is_none() {
        let hint = "Apply the spec with `retain: true` on it, and then without it.";
        draft.refuse(Kind::Invalid, address, "it is in the spec, and others there may refer to it", hint);
    }
}
