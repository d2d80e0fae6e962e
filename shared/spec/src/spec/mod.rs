//! The whole spec, and what is done to all its sections at once.

mod coherence;
mod grants;
pub(crate) mod read;
mod renames;
pub(crate) mod render;
pub(crate) mod schema;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    address::{Address, Section},
    guardrails::{Guardrails, review::Review},
    model::{Account, Entity, Tags},
    options::{self, Options},
    problem::Problem,
    sections::{
        Entry, associations::Association, attachments::Attachment, auto_scaling_groups::AutoScalingGroup,
        bucket_grants::BucketGrant, functions::Function, instance_profiles::InstanceProfile, instances::Instances,
        key_grants::KeyGrant, policies::Policy, queue_grants::QueueGrant, roles::Role, services::Service,
        topic_grants::TopicGrant,
    },
    source_notes::SourceNotes,
    write,
};

/// A spec after reading: variables substituted, defaults filled in, every reference known to resolve. Maps are keyed
/// by the user's keys.
///
/// It is stored as JSON and digests are taken of that, so never reorder its fields, and give a new field
/// `skip_serializing_if`.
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
    /// The keys that `movedFrom` gives, for each entry that has any.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub moved: BTreeMap<Address, Vec<String>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub queue_grants: BTreeMap<String, QueueGrant>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub topic_grants: BTreeMap<String, TopicGrant>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub key_grants: BTreeMap<String, KeyGrant>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub services: BTreeMap<String, Service>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub auto_scaling_groups: BTreeMap<String, AutoScalingGroup>,
    /// `None` is the installation's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// `None` is the installation's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    #[serde(skip)]
    pub source: SourceNotes,
}

impl Spec {
    /// The address of every resource.
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.entries().map(|(address, _)| address)
    }

    /// Every policy, role and instance profile.
    pub fn entities(&self) -> impl Iterator<Item = (Address, &Entity)> {
        let policies = self.policies.iter().map(|(key, policy)| (Section::Policies.at(key), &policy.entity));
        let roles = self.roles.iter().map(|(key, role)| (Section::Roles.at(key), &role.entity));
        let profiles = self.instance_profiles.iter();
        let profiles = profiles.map(|(key, profile)| (Section::InstanceProfiles.at(key), &profile.entity));
        policies.chain(roles).chain(profiles)
    }

    /// The spec with its variables filled in and its shorthands written out. Reading it gives an equal spec.
    pub fn to_document(&self) -> Value {
        let options = options::write(&self.options);
        let mut document = json!({"version": 1, "name": self.name, "tags": self.tags, "options": options, "account": self.account, "region": self.region});
        for (at, entry) in self.entries() {
            let mut fields = entry.write();
            fields["movedFrom"] = json!(self.moved.get(&at));
            document[at.section.as_str()][at.key] = write::without_empty_fields(fields);
        }
        write::without_empty_fields(document)
    }

    /// Takes one entry out. Nothing else in the spec may refer to it.
    pub fn remove(&mut self, address @ Address { section, key }: &Address) {
        self.moved.remove(address);
        match section {
            Section::Policies => drop(self.policies.remove(key)),
            Section::Roles => drop(self.roles.remove(key)),
            Section::InstanceProfiles => drop(self.instance_profiles.remove(key)),
            Section::Instances => drop(self.instances.remove(key)),
            Section::Functions => drop(self.functions.remove(key)),
            Section::Attachments => drop(self.attachments.remove(key)),
            Section::Associations => drop(self.associations.remove(key)),
            Section::BucketGrants => drop(self.bucket_grants.remove(key)),
            Section::QueueGrants => drop(self.queue_grants.remove(key)),
            Section::TopicGrants => drop(self.topic_grants.remove(key)),
            Section::KeyGrants => drop(self.key_grants.remove(key)),
            Section::Services => drop(self.services.remove(key)),
            Section::AutoScalingGroups => drop(self.auto_scaling_groups.remove(key)),
        }
    }

    /// Every entry of every section.
    fn entries(&self) -> impl Iterator<Item = (Address, &dyn Entry)> {
        Section::ALL.into_iter().flat_map(|section| match section {
            Section::Policies => addressed(section, &self.policies),
            Section::Roles => addressed(section, &self.roles),
            Section::InstanceProfiles => addressed(section, &self.instance_profiles),
            Section::Instances => addressed(section, &self.instances),
            Section::Functions => addressed(section, &self.functions),
            Section::Attachments => addressed(section, &self.attachments),
            Section::Associations => addressed(section, &self.associations),
            Section::BucketGrants => addressed(section, &self.bucket_grants),
            Section::QueueGrants => addressed(section, &self.queue_grants),
            Section::TopicGrants => addressed(section, &self.topic_grants),
            Section::KeyGrants => addressed(section, &self.key_grants),
            Section::Services => addressed(section, &self.services),
            Section::AutoScalingGroups => addressed(section, &self.auto_scaling_groups),
        })
    }
}

fn addressed(section: Section, entries: &BTreeMap<String, impl Entry>) -> Vec<(Address, &dyn Entry)> {
    entries.iter().map(|(key, entry)| (section.at(key), entry as &dyn Entry)).collect()
}

impl Guardrails {
    /// All that can be judged without a look at AWS: principals, boundaries, and the existing things that it names.
    pub fn check(&self, spec: &Spec, account: &Account) -> Vec<Problem> {
        let mut review = Review::new(self, account);
        for (at, entry) in spec.entries() {
            entry.check_guardrails(&at, &mut review);
        }
        review.into_problems()
    }
}
