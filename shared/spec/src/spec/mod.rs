//! The whole spec, and what is done to all its sections at once.

mod coherence;
mod guardrails;
pub(crate) mod read;
pub(crate) mod schema;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    address::{Address, Section},
    model::{Entity, Reference, Tags},
    options::Options,
    sections::{
        associations::Association,
        attachments::Attachment,
        bucket_grants::BucketGrant,
        functions::Function,
        instance_profiles::InstanceProfile,
        instances::{self, Instances},
        policies::Policy,
        roles::{self, Role},
    },
    write::{self, tidy},
};

/// A named set of resources. Maps are keyed by the user's keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    pub name: String,
    pub tags: Tags,
    pub options: Options,
    pub policies: BTreeMap<String, Policy>,
    pub roles: BTreeMap<String, Role>,
    pub instance_profiles: BTreeMap<String, InstanceProfile>,
    pub instances: BTreeMap<String, Instances>,
    pub functions: BTreeMap<String, Function>,
    pub attachments: BTreeMap<String, Attachment>,
    pub associations: BTreeMap<String, Association>,
    pub bucket_grants: BTreeMap<String, BucketGrant>,
}

impl Spec {
    /// Every policy, role and instance profile.
    pub fn entities(&self) -> impl Iterator<Item = (Address, &Entity)> {
        let policies = self.policies.iter().map(|(key, policy)| (Section::Policies.at(key), &policy.entity));
        let roles = self.roles.iter().map(|(key, role)| (Section::Roles.at(key), &role.entity));
        let profiles = self.instance_profiles.iter().map(|(key, it)| (Section::InstanceProfiles.at(key), &it.entity));
        policies.chain(roles).chain(profiles)
    }

    /// Every reference outside documents, with the entry that makes it.
    pub(crate) fn references(&self) -> impl Iterator<Item = (Address, &Reference)> {
        fn of<T>(
            section: Section,
            entries: &BTreeMap<String, T>,
            made: fn(&T) -> &[Reference],
        ) -> impl Iterator<Item = (Address, &Reference)> {
            entries.iter().flat_map(move |(key, entry)| made(entry).iter().map(move |to| (section.at(key), to)))
        }
        use std::slice::from_ref;
        of(Section::Roles, &self.roles, |role| &role.policies)
            .chain(of(Section::InstanceProfiles, &self.instance_profiles, |profile| from_ref(&profile.role)))
            .chain(of(Section::Instances, &self.instances, |group| group.instance_profile.as_slice()))
            .chain(of(Section::Functions, &self.functions, |function| from_ref(&function.role)))
            .chain(of(Section::Attachments, &self.attachments, |attachment| &attachment.policies))
            .chain(of(Section::Associations, &self.associations, |it| from_ref(&it.instance_profile)))
            .chain(of(Section::BucketGrants, &self.bucket_grants, |grant| from_ref(&grant.role)))
    }
}

impl Spec {
    /// The spec with its variables filled in and its shorthands written out. Reading it gives an equal spec.
    pub fn to_document(&self) -> Value {
        let mut options = json!(self.options);
        options["drain"] = self.options.drain.map_or(json!("auto"), Value::from);
        tidy(json!({
            "version": 1,
            "name": self.name,
            "tags": self.tags,
            "options": options,
            "policies": section(&self.policies, |policy| {
                write::entity(&policy.entity, json!({"description": policy.description, "document": policy.document}))
            }),
            "roles": section(&self.roles, roles::write),
            "instanceProfiles": section(&self.instance_profiles, |profile| {
                write::entity(&profile.entity, json!({"role": write::reference(&profile.role)}))
            }),
            "instances": section(&self.instances, instances::write),
            "functions": section(&self.functions, |function| json!({
                "functionName": function.function_name,
                "role": write::reference(&function.role),
                "aliases": function.aliases,
                "check": function.check.as_ref().map(|payload| json!({"payload": payload})),
            })),
            "attachments": section(&self.attachments, |attachment| json!({
                attachment.target.kind.as_str(): attachment.target.name,
                "policies": write::references(&attachment.policies),
            })),
            "associations": section(&self.associations, |association| json!({
                "instanceIds": association.instance_ids,
                "instanceProfile": write::reference(&association.instance_profile),
            })),
            "bucketGrants": section(&self.bucket_grants, |grant| json!({
                "bucket": grant.bucket,
                "role": write::reference(&grant.role),
                "actions": grant.actions,
                "prefixes": grant.prefixes,
            })),
        }))
    }
}

fn section<T>(entries: &BTreeMap<String, T>, write: impl Fn(&T) -> Value) -> Map<String, Value> {
    entries.iter().map(|(key, entry)| (key.clone(), tidy(write(entry)))).collect()
}
