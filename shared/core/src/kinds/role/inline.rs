//! Plans a role's inline policies, which share one size limit.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use settle_spec::PolicyDocument;

use crate::{
    kinds::attachment::reconcile::{revoke, revoke_to_make_room},
    model::{Change, Holding, Kind, Op, Step},
    toolkit::{DRIFTED, Draft, Edit, Field, Identity, Origin, Prerequisites},
};

const MAX_TOTAL_SIZE: usize = 10_240;

const LEFT_BEHIND: &str = "an earlier run could not delete it";

/// `None` where the role has no inline policy of that name.
type Inline<'a> = Option<&'a PolicyDocument>;

pub type Documents = BTreeMap<String, PolicyDocument>;

/// IAM takes two names that differ in case for one. So each gets the spelling that the role has, or else was given.
pub fn respelled(draft: &Draft<'_>, identity: &Identity<'_>, documents: Documents) -> Documents {
    let observed = draft.seen.inline_policies.get(&identity.target()).filter(|_| !identity.must_create());
    let recorded = identity.recorded(Holding::role);
    let known = || {
        let of_record =
            recorded.into_iter().flat_map(|held| held.inline_policies.keys().chain(&held.former_inline_policies));
        observed.into_iter().flat_map(BTreeMap::keys).chain(of_record)
    };
    let spelling = |name: String| known().find(|known| known.eq_ignore_ascii_case(&name)).cloned().unwrap_or(name);
    documents.into_iter().map(|(name, document)| (spelling(name), document)).collect()
}

/// Returns the names of the inline policies that it deletes.
pub fn plan(
    draft: &mut Draft<'_>,
    identity: &Identity<'_>,
    wanted: &BTreeMap<String, PolicyDocument>,
    prerequisites: &Prerequisites,
) -> BTreeSet<String> {
    let target = identity.target();
    let observed = draft.seen.inline_policies.get(&target).filter(|_| !identity.must_create());
    let recorded =
        identity.recorded(Holding::role).map(|held| respelled(draft, identity, held.inline_policies.clone()));
    let recorded = recorded.as_ref();
    let mut names: BTreeSet<_> =
        observed.into_iter().chain(recorded).chain([wanted]).flat_map(BTreeMap::keys).collect();
    // A stuck run may have left these, and so recently that a read does not show them.
    let left: Vec<_> =
        identity.recently_recorded(Holding::role).into_iter().flat_map(|held| &held.former_inline_policies).collect();
    for &name in &left {
        if !names.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            names.insert(name);
        }
    }
    let size = |inline: &Inline<'_>| inline.map_or(0, PolicyDocument::size);
    let (mut puts, mut deletes, mut deleted_size) = (Vec::new(), BTreeMap::new(), 0);
    for name in names {
        let (wanted, recorded) = (wanted.get(name), recorded.map(|recorded| recorded.get(name)));
        let observed = observed.and_then(|observed| observed.get(name));
        let field =
            Field { wanted: &wanted, observed: &observed, recorded: recorded.as_ref(), recent: identity.is_recent };
        let unseen = (wanted.is_none() && left.contains(&name)).then_some(Edit {
            before: &None,
            prior: None,
            reason: LEFT_BEHIND,
        });
        let Some(edit) = field.edit_by(same_meaning).or(unseen) else { continue };
        let step = prerequisites.apply_to(put_or_delete(identity, name, wanted, &edit));
        if wanted.is_some() {
            let growth = size(&wanted) as isize - size(edit.before) as isize;
            puts.push((growth, step));
        } else {
            deleted_size += size(edit.before);
            deletes.insert(name.clone(), step);
        }
    }

    let total: usize = wanted.values().map(PolicyDocument::size).sum();
    if total > MAX_TOTAL_SIZE {
        let message =
            format!("with their ARNs filled in its inline policies have {total} characters, of {MAX_TOTAL_SIZE}");
        draft.refuse(Kind::Quota, &identity.address, message, "Move one of them to `policies`.");
    }
    let (deleted_names, deletes) = deletes.into_iter().unzip();
    let mut after = Vec::new();
    if !puts.is_empty() && total + deleted_size > MAX_TOTAL_SIZE {
        after = revoke_to_make_room(draft, &target, deletes, "the inline policies' size limit");
    } else {
        revoke(draft, &target, deletes);
    }
    // Those that shrink go first, one after another, so that the total never passes the limit on the way.
    puts.sort_by_key(|(growth, _)| *growth);
    for (growth, step) in puts {
        let id = draft.add_change(&target, step.after(after.clone()));
        if growth < 0 {
            after.push(id);
        }
    }
    deleted_names
}

fn same_meaning(a: &Inline<'_>, b: &Inline<'_>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => a.same_meaning(b),
        _ => a.is_none() && b.is_none(),
    }
}

fn put_or_delete(identity: &Identity<'_>, name: &str, wanted: Inline<'_>, edit: &Edit<'_, Inline<'_>>) -> Step {
    let role = &identity.entity.arn;
    let set = |inline: &Inline<'_>| match *inline {
        Some(document) => Op::PutInlinePolicy { role: role.clone(), name: name.into(), document: document.clone() },
        None => Op::DeleteInlinePolicy { role: role.clone(), name: name.into() },
    };
    let shown = |inline: &Inline<'_>| json!(inline.map(|document| json!({"name": name, "document": document})));
    let (change, verb) = match (edit.before, wanted) {
        (_, None) => (Change::Detach, "delete"),
        (None, Some(_)) => (Change::Attach, "put"),
        (Some(_), Some(_)) => (Change::Update, "put"),
    };
    let reason = match identity.origin {
        Origin::New | Origin::Replacement { .. } => "the spec lists it",
        Origin::Vanished => DRIFTED,
        Origin::Held | Origin::Adopted => edit.reason,
    };
    (identity.step(change, format!("{verb} inline policy {name}")))
        .op(set(&wanted))
        .undo(edit.prior.map(set))
        .shows(shown(edit.before), shown(&wanted))
        .because(reason)
}
