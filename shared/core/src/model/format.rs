//! Which stored format a value needs.
//!
//! A release refuses an item of a newer format than it knows, but ignores unknown fields in one that it does know.
//! So an item is stamped with the lowest format that holds all of it. An older release then loses nothing in silence,
//! and can still read every deployment that uses nothing new.

use settle_spec::{Address, Section, Spec};

use super::{holding::Holding, inventory::Inventory, op::Op, plan::Plan, scope::Scope};

pub type Format = u32;

pub const FIRST_FORMAT: Format = 1;
/// It added the index of uses, and what a holding remembers of a stuck run and of its functions.
pub const SECOND_FORMAT: Format = 2;
/// It added access checks, `movedFrom`, the bake and retirement by time.
pub const THIRD_FORMAT: Format = 3;
/// It added services, Auto Scaling groups, grants on queues, topics and keys, `hold` with its generations, and scopes.
pub const FOURTH_FORMAT: Format = 4;
/// The highest format that this release can read.
pub const NEWEST_FORMAT: Format = FOURTH_FORMAT;

/// The format that introduced a section, together with its holdings, ops and questions.
fn format_of_section(section: Section) -> Format {
    use Section::*;
    match section {
        Policies | Roles | InstanceProfiles | Instances | Functions | Attachments | Associations | BucketGrants => 1,
        QueueGrants | TopicGrants | KeyGrants | Services | AutoScalingGroups => 4,
    }
}

/// The format that introduced an op, or the last of its fields that an older release must not ignore.
fn format_of_op(op: &Op) -> Format {
    match op {
        Op::CreateRole { .. }
        | Op::SetTrust { .. }
        | Op::SetRoleDetails { .. }
        | Op::SetBoundary { .. }
        | Op::DeleteRole { .. }
        | Op::PutInlinePolicy { .. }
        | Op::DeleteInlinePolicy { .. }
        | Op::Retag { .. }
        | Op::CreatePolicy { .. }
        | Op::PutPolicyDocument { .. }
        | Op::RestorePolicyVersion { .. }
        | Op::PrunePolicyVersions { .. }
        | Op::DeletePolicy { .. }
        | Op::Attach(_)
        | Op::Detach(_)
        | Op::CreateProfile { .. }
        | Op::AddRoleToProfile { .. }
        | Op::RemoveRoleFromProfile { .. }
        | Op::DeleteProfile { .. }
        | Op::Launch(_)
        | Op::ConfirmInstances { .. }
        | Op::SetSecurityGroups { .. }
        | Op::RetagInstance { .. }
        | Op::Associate { .. }
        | Op::Terminate { .. }
        | Op::SwitchRole { .. }
        | Op::Publish { .. }
        | Op::Unpublish { .. }
        | Op::Check { .. }
        | Op::MoveAlias { .. }
        | Op::SetGrant { .. }
        | Op::ConfirmProfileUnused { .. }
        | Op::ConfirmRoleUnused { .. } => 1,
        Op::SetMetadataOptions { .. } => 2,
        Op::SetQueueGrant { .. }
        | Op::SetTopicGrant { .. }
        | Op::CreateKeyGrant(_)
        | Op::RevokeKeyGrant(_)
        | Op::RegisterRevision(_)
        | Op::DeregisterRevision(_)
        | Op::RollOut { .. }
        | Op::SwitchTemplate(_)
        | Op::MoveMembers(_) => 4,
    }
}

fn format_of_sections(sections: impl Iterator<Item = Section>) -> Format {
    sections.map(format_of_section).fold(FIRST_FORMAT, Format::max)
}

/// An older release cannot read an address in a section that it does not know.
pub fn format_of_addresses<'a>(addresses: impl IntoIterator<Item = &'a Address>) -> Format {
    format_of_sections(addresses.into_iter().map(|address| address.section))
}

/// An older release would act at home on what belongs elsewhere.
pub fn format_of_scope(scope: &Scope) -> Format {
    if scope.is_home() { FIRST_FORMAT } else { FOURTH_FORMAT }
}

pub fn format_of_spec(spec: &Spec) -> Format {
    let checks_access = spec.options.strict
        || spec.policies.values().any(|policy| !policy.ignore.is_empty())
        || spec.roles.values().any(|role| role.has_assertions() || !role.ignore.is_empty() || role.accept_boundary);
    let has_later_field =
        checks_access || !spec.moved.is_empty() || spec.options.bake.is_some() || spec.options.retire_after.is_some();
    let of_fields = if spec.account.is_some() || spec.region.is_some() {
        FOURTH_FORMAT
    } else if has_later_field {
        THIRD_FORMAT
    } else {
        FIRST_FORMAT
    };
    format_of_sections(spec.addresses().map(|address| address.section)).max(of_fields)
}

pub fn format_of_holdings(holdings: &[Holding]) -> Format {
    holdings.iter().map(format_of_holding).fold(FIRST_FORMAT, Format::max)
}

fn format_of_holding(holding: &Holding) -> Format {
    let of_fields = if !holding.released_users.is_empty() || holding.generation.is_some() {
        FOURTH_FORMAT
    } else if !holding.former_keys.is_empty() || holding.retention.is_some() {
        THIRD_FORMAT
    } else if !holding.possible_writes.is_empty()
        || holding.function().is_some_and(|function| !function.earlier_roles.is_empty())
        || holding.role().is_some_and(|role| !role.released_functions.is_empty())
    {
        SECOND_FORMAT
    } else {
        FIRST_FORMAT
    };
    holding
        .possible_ops()
        .map(format_of_op)
        .fold(of_fields.max(format_of_section(holding.address.section)), Format::max)
}

pub fn format_of_inventory(inventory: &Inventory) -> Format {
    let specs = inventory.spec.iter().chain(&inventory.previous_spec);
    let of_fields = if inventory.hold || inventory.generation > 0 { FOURTH_FORMAT } else { FIRST_FORMAT };
    specs.map(format_of_spec).fold(of_fields.max(format_of_holdings(&inventory.holdings)), Format::max)
}

pub fn format_of_plan(plan: &Plan) -> Format {
    let of_fields = if plan.bake.is_some() { THIRD_FORMAT } else { FIRST_FORMAT };
    let sections = format_of_sections(plan.steps.iter().map(|step| step.resource.section));
    let ops = plan.steps.iter().flat_map(|step| step.op.iter().chain(&step.undo));
    ops.map(format_of_op).fold(of_fields.max(sections).max(format_of_holdings(&plan.holdings)), Format::max)
}
