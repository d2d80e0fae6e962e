//! Mistakes that lie between entries, each of which is valid alone.

use std::collections::{BTreeMap, BTreeSet};

use super::Spec;
use crate::{
    limits::{MAX_INSTANCES, MAX_TAGS},
    model::Reference,
    problem::quoted,
    read::{field::Field, tags},
    sections::{AssumedRole, Managers, Targets, attachments, roles},
};

pub(super) fn check(spec: &Spec, root: &Field) {
    check_assumed_roles(spec, root);
    roles::check_trust_cycles(&spec.roles, root);
    let managers = check_repeated_targets(spec, root);
    attachments::check_targets(&spec.attachments, &managers, root);
    check_merged_tags(spec, root);
    check_instance_total(spec, root);
}

fn check_assumed_roles(spec: &Spec, root: &Field) {
    let mut checked = BTreeSet::new();
    for (user, entry) in spec.entries() {
        for AssumedRole { role, service } in entry.outline().assumed_roles {
            if let Reference::Key(key) = role
                && let Some(role) = spec.roles.get(key)
                && checked.insert((key, service))
            {
                roles::check_trusts_service(key, role, service, &user, root);
            }
        }
    }
}

/// Returns the first entry to name each target.
fn check_repeated_targets(spec: &Spec, root: &Field) -> Managers {
    let mut managers = Managers::new();
    for (at, entry) in spec.entries() {
        let Some(Targets { field, names }) = entry.outline().targets else { continue };
        for name in &names {
            let first = managers.entry((at.section, name.to_ascii_lowercase())).or_insert_with(|| at.clone());
            if *first != at {
                let hint = "two entries cannot manage one thing, and names that differ only in case count as one";
                root.locate(&at, &[field]).report(format!("{first} names {} too", quoted(name)), hint);
            }
        }
    }
    managers
}

fn check_merged_tags(spec: &Spec, root: &Field) {
    let shared: BTreeMap<_, _> = spec.tags.keys().map(|key| (key.to_lowercase(), key)).collect();
    for (at, entry) in spec.entries() {
        let Some(own) = entry.outline().tags else { continue };
        for key in own.keys() {
            if let Some(other) = shared.get(&key.to_lowercase()).filter(|other| **other != key) {
                let message = format!("the tag {} differs from the spec's {} only in case", quoted(key), quoted(other));
                root.locate(&at, &["tags"]).report(message, "spell it the same to override it");
            }
        }
        let count = spec.tags.len() + own.keys().filter(|key| !spec.tags.contains_key(*key)).count();
        if count > MAX_TAGS {
            let message = format!("with the spec's, there are {count} tags; the limit is {MAX_TAGS}");
            root.locate(&at, &["tags"]).report(message, tags::LIMIT_HINT);
        }
    }
}

fn check_instance_total(spec: &Spec, root: &Field) {
    let total: usize = spec.entries().map(|(_, entry)| entry.outline().instances).sum();
    if total > MAX_INSTANCES {
        let section = root.child("instances").or_else(|| root.child("associations"));
        section.as_ref().unwrap_or(root).report(
            format!("the spec has {total} instances, launched or associated; the limit is {MAX_INSTANCES}"),
            "split it into several deployments",
        );
    }
}
