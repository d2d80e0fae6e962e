//! Which stored format a value needs.
//!
//! A release refuses an item of a newer format than it knows, but ignores unknown fields in one that it does know.
//! So an item is stamped with the lowest format that holds all of it. An older release then loses nothing in silence,
//! and can still read every deployment that uses nothing new.

use settle_spec::{Section, Spec};

use super::{
    inventory::{Holding, Inventory},
    plan::Plan,
};

pub type Format = u32;

pub const FIRST_FORMAT: Format = 1;
/// The highest format that this release can read.
pub const NEWEST_FORMAT: Format = 1;

/// The format that introduced a section, together with its holdings, ops and questions.
fn format_of_section(section: Section) -> Format {
    use Section::*;
    match section {
        Policies | Roles | InstanceProfiles | Instances | Functions | Attachments | Associations | BucketGrants => 1,
    }
}

fn format_of_sections(sections: impl Iterator<Item = Section>) -> Format {
    sections.map(format_of_section).fold(FIRST_FORMAT, Format::max)
}

pub fn format_of_spec(spec: &Spec) -> Format {
    format_of_sections(spec.addresses().map(|address| address.section))
}

pub fn format_of_holdings(holdings: &[Holding]) -> Format {
    format_of_sections(holdings.iter().map(|holding| holding.address.section))
}

pub fn format_of_inventory(inventory: &Inventory) -> Format {
    let specs = inventory.spec.iter().chain(&inventory.previous_spec);
    specs.map(format_of_spec).fold(format_of_holdings(&inventory.holdings), Format::max)
}

pub fn format_of_plan(plan: &Plan) -> Format {
    format_of_sections(plan.steps.iter().map(|step| step.resource.section)).max(format_of_holdings(&plan.holdings))
}
