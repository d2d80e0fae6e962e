//! Mistakes that lie between entries, each of which is sound alone.

use std::collections::{BTreeMap, BTreeSet};

use super::Spec;
use crate::{
    address::{Address, Section},
    limits::{MAX_INSTANCES, MAX_TAGS},
    model::{Naming, Reference},
    problem::quoted,
    read::{field::Field, policy::BROKEN, tags},
    sections::{attachments::PrincipalKind, roles},
};

pub(crate) fn check(spec: &Spec, root: &Field) {
    trusted_services(spec, root);
    roles::trust_cycles(spec, root);
    repeated_targets(spec, root);
    merged_tags(spec, root);
    instance_total(spec, root);
}

/// AWS answers a missing trust just as it answers a role that is too new, so a run would wait in vain.
fn trusted_services(spec: &Spec, root: &Field) {
    let profiles = spec.instance_profiles.iter().map(|(key, it)| (&it.role, "ec2", Section::InstanceProfiles.at(key)));
    let functions = spec.functions.iter().map(|(key, it)| (&it.role, "lambda", Section::Functions.at(key)));
    let mut seen = BTreeSet::new();
    for (role, service, user) in profiles.chain(functions) {
        if let Reference::Key(key) = role
            && seen.insert((key, service))
            && let Some(role) = spec.roles.get(key).filter(|role| role.trust != BROKEN)
            && !role.trust.resolve(&Address::to_string).trusts_service(service)
        {
            roles::trust_of(root, key).report_key(
                format!("{user} uses this role, but its trust does not let {service}.amazonaws.com assume it"),
                format!("add {service}.amazonaws.com to `trust`, or allow it sts:AssumeRole in `trustPolicy`"),
            );
        }
    }
}

fn repeated_targets(spec: &Spec, root: &Field) {
    let fixed = spec.entities().filter_map(|(at, entity)| match &entity.naming {
        Naming::Fixed(name) => Some((at, "name", name)),
        _ => None,
    });
    let functions =
        spec.functions.iter().map(|(key, it)| (Section::Functions.at(key), "functionName", &it.function_name));
    let instances = spec.associations.iter().flat_map(|(key, association)| {
        association.instance_ids.iter().map(move |id| (Section::Associations.at(key), "instanceIds", id))
    });
    let mut first = BTreeMap::new();
    for (at, field, name) in fixed.chain(functions).chain(instances) {
        let earlier = first.entry((at.section, name.to_ascii_lowercase())).or_insert_with(|| at.clone());
        if *earlier != at {
            let hint = "two entries cannot manage one thing, and names that differ only in case count as one";
            crate::sections::locate(root, &at, &[field]).report(format!("{earlier} names {} too", quoted(name)), hint);
        }
    }
    for (key, attachment) in spec.attachments.iter().filter(|(_, it)| it.target.kind == PrincipalKind::Role) {
        if let Some(role) = first.get(&(Section::Roles, attachment.target.name.to_ascii_lowercase())) {
            crate::sections::locate(root, &Section::Attachments.at(key), &["role"])
                .report(format!("this is {role}, which the spec manages"), format!("list them in {role}.policies"));
        }
    }
}

fn merged_tags(spec: &Spec, root: &Field) {
    let shared: BTreeMap<_, _> = spec.tags.keys().map(|key| (key.to_lowercase(), key)).collect();
    let instances = spec.instances.iter().map(|(key, group)| (Section::Instances.at(key), &group.tags));
    for (at, own) in spec.entities().map(|(at, entity)| (at, &entity.tags)).chain(instances) {
        for key in own.keys() {
            if let Some(other) = shared.get(&key.to_lowercase()).filter(|other| **other != key) {
                let message = format!("the tag {} differs from the spec's {} only in case", quoted(key), quoted(other));
                crate::sections::locate(root, &at, &["tags"]).report(message, "spell it the same to override it");
            }
        }
        let count = spec.tags.len() + own.keys().filter(|key| !spec.tags.contains_key(*key)).count();
        if count > MAX_TAGS {
            let (message, hint) = tags::too_many(count);
            crate::sections::locate(root, &at, &["tags"]).report(format!("with the spec's, {message}"), hint);
        }
    }
}

fn instance_total(spec: &Spec, root: &Field) {
    let launched = spec.instances.values().map(|group| group.count as usize);
    let total: usize = launched.chain(spec.associations.values().map(|it| it.instance_ids.len())).sum();
    if total > MAX_INSTANCES {
        let section = root.child("instances").or_else(|| root.child("associations"));
        section.as_ref().unwrap_or(root).report(
            format!("the spec has {total} instances, launched or associated; the limit is {MAX_INSTANCES}"),
            "split it into several deployments",
        );
    }
}
