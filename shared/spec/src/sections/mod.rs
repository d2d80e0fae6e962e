//! One file for each section of a spec.

pub(crate) mod associations;
pub(crate) mod attachments;
pub(crate) mod bucket_grants;
pub(crate) mod functions;
pub(crate) mod instance_profiles;
pub(crate) mod instances;
pub(crate) mod policies;
pub(crate) mod roles;

use crate::{address::Address, read::field::Field};

/// The first of `names` that the entry has, or else the entry.
pub(crate) fn locate<'a>(root: &Field<'a>, at: &Address, names: &[&str]) -> Field<'a> {
    let entry = root.child(at.section.as_str()).and_then(|section| section.child(&at.key));
    let entry = entry.unwrap_or_else(|| root.clone());
    names.iter().find_map(|name| entry.child(name)).unwrap_or(entry)
}
