//! One file for each section of a spec.

pub(crate) mod associations;
pub(crate) mod attachments;
pub(crate) mod auto_scaling_groups;
pub(crate) mod bucket_grants;
mod bucket_statements;
pub(crate) mod functions;
pub(crate) mod instance_profiles;
pub(crate) mod instances;
pub(crate) mod key_grants;
pub(crate) mod policies;
pub(crate) mod queue_grants;
pub(crate) mod roles;
pub(crate) mod services;
pub(crate) mod topic_grants;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    address::{Address, Section},
    guardrails::review::Review,
    model::{Entity, Naming, Reference, Tags},
    read::field::Field,
};

/// An entry of a section. No method has a default, so that a new section has to consider each.
///
/// Entries are stored as JSON and digests are taken of it, so never reorder their fields, and give a new field
/// `skip_serializing_if`.
pub(crate) trait Entry {
    /// Problems in a spec without lines are listed in the order in which this reads the fields.
    fn read(field: &Field) -> Option<Self>
    where
        Self: Sized;

    /// The entry in the public format. The caller drops the fields that are empty.
    fn write(&self) -> Value;

    fn check_guardrails(&self, at: &Address, review: &mut Review);

    fn outline(&self) -> Outline<'_>;
}

/// What the checks between entries need to know about one.
#[derive(Default)]
pub(crate) struct Outline<'a> {
    /// Its own tags, if it also gets the spec's.
    pub tags: Option<&'a Tags>,
    pub assumed_roles: Vec<AssumedRole<'a>>,
    pub targets: Option<Targets>,
    /// How many count towards the limit of instances.
    pub instances: usize,
}

/// A role that must trust a service, such as `ec2`.
pub(crate) struct AssumedRole<'a> {
    pub role: &'a Reference,
    pub service: &'static str,
}

/// What an entry manages in AWS, which no other entry of its section may name.
pub(crate) struct Targets {
    /// The field that holds the names.
    pub field: &'static str,
    pub names: Vec<String>,
}

/// The entry that manages each target, by section and lowercase name.
pub(crate) type Managers = BTreeMap<(Section, String), Address>;

impl<'a> Outline<'a> {
    fn of_entity(entity: &'a Entity) -> Self {
        let targets = match &entity.naming {
            Naming::Fixed(name) => Some(Targets { field: "name", names: vec![name.clone()] }),
            Naming::Generated | Naming::Prefix(_) => None,
        };
        Self { tags: Some(&entity.tags), targets, ..Self::default() }
    }
}
