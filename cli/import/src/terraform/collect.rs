//! Puts Terraform's many small resources together into roles, policies, profiles and attachments.

use std::collections::{BTreeMap, BTreeSet};

use settle_spec::{Arn, PrincipalKind, name_in_arn};

use super::{
    attributes::{Attributes, Reason, document},
    state::Resource,
};
use crate::{
    found::{Attachment, Found, Policy, Profile, Role},
    refusal::Refusal,
};

const NOT_SELECTED: &str = "it is not selected";

/// A resource that is no entity itself: an inline policy, an attachment, or an exclusive list of either.
struct Part {
    address: String,
    /// By name. Those that are in the state hold this part in their own entry.
    roles: Vec<String>,
    others: Vec<(PrincipalKind, String)>,
    policies: Vec<String>,
}

/// For each part that may be imported: the roles, by name, that must be imported with it.
pub struct Parts(Vec<(String, Vec<String>)>);

#[derive(Default)]
struct Collector {
    found: Found,
    parts: Vec<Part>,
    /// By name in lower case, including those that cannot be imported.
    roles_in_state: BTreeSet<String>,
    /// The ARNs of the users and groups in the state, which hold their paths.
    known_targets: BTreeMap<(PrincipalKind, String), String>,
}

pub fn collect(resources: &[Resource<'_>], selected: &[String]) -> Result<(Found, Parts), Refusal> {
    if let Some(unknown) = selected.iter().find(|address| !resources.iter().any(|resource| resource.is_within(address)))
    {
        return Err(Refusal::new(
            format!("the state has nothing at {unknown}"),
            "`terraform state list` shows the addresses",
        ));
    }
    let mut collector = Collector::default();
    // Roles come first, so that their parts can be added to them.
    let (roles, rest): (Vec<_>, Vec<_>) = resources.iter().partition(|resource| resource.kind == "aws_iam_role");
    for resource in roles.into_iter().chain(rest) {
        if let Err(reason) = collector.add(resource) {
            collector.found.note_skipped(&resource.address, &reason);
        }
    }
    if !selected.is_empty() {
        let chosen = resources.iter().filter(|resource| selected.iter().any(|address| resource.is_within(address)));
        collector.keep_only(&chosen.map(|resource| resource.address.as_str()).collect());
    }
    Ok(collector.finish())
}

impl Collector {
    fn add(&mut self, resource: &Resource<'_>) -> Result<(), Reason> {
        if resource.is_data {
            return Err("it is a data source".into());
        } else if resource.is_deposed {
            return Err("it is left over from a replacement, and Terraform will destroy it".into());
        } else if ["aws_instance", "aws_lambda_function"].contains(&resource.kind.as_str()) {
            return Err("it stays in Terraform, and keeps its role".into());
        } else if !resource.kind.starts_with("aws_iam_") {
            return Err("it is not a role, policy, instance profile or attachment".into());
        } else if !resource.block().chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter)) {
            // It would go into removed.tf as code.
            return Err("its address is not one that Terraform writes".into());
        }
        let attributes = &Attributes::of(resource);
        if resource.kind == "aws_iam_role" {
            self.roles_in_state.insert(attributes.owner("name"));
        }
        if resource.is_tainted {
            return Err("it is tainted, so Terraform is about to replace it; apply or `terraform untaint` first".into());
        }
        match resource.kind.trim_start_matches("aws_iam_") {
            "role" => self.found.roles.push(role(attributes)?),
            "policy" => {
                let (description, document) = (attributes.text("description")?, attributes.document("policy")?);
                self.found.policies.push(Policy { entity: attributes.entity()?, description, document });
            }
            "instance_profile" => {
                self.found.profiles.push(Profile { entity: attributes.entity()?, role: attributes.owner("role") })
            }
            kind @ ("user" | "group") => {
                let kind = if kind == "user" { PrincipalKind::User } else { PrincipalKind::Group };
                self.known_targets.insert((kind, attributes.text("name")?), attributes.text("arn")?);
                return Err("settle does not own users and groups".into());
            }
            kind => self.add_part(kind, &resource.address, attributes)?,
        }
        Ok(())
    }

    fn add_part(&mut self, kind: &str, address: &str, attributes: &Attributes<'_>) -> Result<(), Reason> {
        let mut part = Part { address: address.into(), roles: Vec::new(), others: Vec::new(), policies: Vec::new() };
        let of_kind = |kind, names: Vec<String>| names.into_iter().map(move |name| (kind, name));
        match kind {
            "role_policy" => part.roles.push(self.add_inline_policy(attributes)?),
            "role_policies_exclusive" => part.roles.push(self.role_in_state(attributes.owner("role_name"))?),
            "role_policy_attachments_exclusive" => {
                part.roles.push(self.role_in_state(attributes.owner("role_name"))?);
                part.policies = attributes.texts("policy_arns")?;
            }
            "role_policy_attachment" => part.roles.push(attributes.text("role")?),
            "user_policy_attachment" => part.others.push((PrincipalKind::User, attributes.text("user")?)),
            "group_policy_attachment" => part.others.push((PrincipalKind::Group, attributes.text("group")?)),
            "policy_attachment" => {
                part.roles = attributes.texts("roles")?;
                part.others.extend(of_kind(PrincipalKind::User, attributes.texts("users")?));
                part.others.extend(of_kind(PrincipalKind::Group, attributes.texts("groups")?));
            }
            _ => return Err("settle does not manage this kind of IAM resource".into()),
        }
        if kind.ends_with("_attachment") {
            part.policies.push(attributes.text("policy_arn")?);
        }
        let outside = part.roles.extract_if(.., |name| !self.roles_in_state.contains(&name.to_ascii_lowercase()));
        part.others.extend(of_kind(PrincipalKind::Role, outside.collect()));
        for name in &part.roles {
            self.role_mut(name).into_iter().for_each(|role| role.policies.extend(part.policies.clone()));
        }
        self.parts.push(part);
        Ok(())
    }

    /// Returns the name of its role.
    fn add_inline_policy(&mut self, attributes: &Attributes<'_>) -> Result<String, Reason> {
        let name = self.role_in_state(attributes.owner("role"))?;
        let policy = attributes.text("name").and_then(|name| Ok((name, attributes.document("policy")?)));
        match (self.role_mut(&name), policy) {
            (Some(role), Ok((policy, document))) => drop(role.inline_policies.insert(policy, document)),
            (Some(role), Err(reason)) => {
                // The role's own copy of it is not marked, and an adoption without it would remove it.
                let arn = role.entity.arn.clone();
                self.found.skip(&arn, "one of its inline policies cannot be imported");
                return Err(reason);
            }
            (None, _) => {}
        }
        Ok(name)
    }

    fn role_in_state(&self, name: String) -> Result<String, Reason> {
        if self.roles_in_state.contains(&name) { Ok(name) } else { Err("its role is not in this state".into()) }
    }

    fn role_mut(&mut self, name: &str) -> Option<&mut Role> {
        self.found.roles.iter_mut().find(|role| role.entity.name().eq_ignore_ascii_case(name))
    }

    /// Keeps what is at these addresses, and what that depends on.
    fn keep_only(&mut self, chosen: &BTreeSet<&str>) {
        let found = &self.found;
        let is_chosen = |address: &String| chosen.contains(address.as_str());
        let of_profiles =
            found.profiles.iter().filter(|profile| is_chosen(&profile.entity.address)).map(|profile| &profile.role);
        let of_parts = self.parts.iter().filter(|part| is_chosen(&part.address)).flat_map(|part| &part.roles);
        let mut kept: BTreeSet<_> =
            of_profiles.chain(of_parts).filter_map(|name| Some(found.role(name)?.entity.arn.clone())).collect();
        kept.extend(found.entities().filter(|entity| is_chosen(&entity.address)).map(|entity| entity.arn.clone()));

        let has_kept_role = |part: &Part| {
            part.roles.iter().filter_map(|name| found.role(name)).any(|role| kept.contains(&role.entity.arn))
        };
        let dropped: Vec<_> =
            self.parts.extract_if(.., |part| !is_chosen(&part.address) && !has_kept_role(part)).collect();
        let of_roles =
            found.roles.iter().filter(|role| kept.contains(&role.entity.arn)).flat_map(|role| &role.policies);
        let policies: Vec<_> = of_roles.chain(self.parts.iter().flat_map(|part| &part.policies)).cloned().collect();
        kept.extend(policies);

        let unwanted: Vec<_> =
            found.entities().filter(|entity| !kept.contains(&entity.arn)).map(|it| it.address.clone()).collect();
        self.found.roles.retain(|role| kept.contains(&role.entity.arn));
        self.found.policies.retain(|policy| kept.contains(&policy.entity.arn));
        self.found.profiles.retain(|profile| kept.contains(&profile.entity.arn));
        for address in unwanted.iter().chain(dropped.iter().map(|part| &part.address)) {
            self.found.note_skipped(address, NOT_SELECTED);
        }
    }

    fn finish(mut self) -> (Found, Parts) {
        let boundaries: BTreeSet<_> = self.found.roles.iter().filter_map(|role| role.boundary.clone()).collect();
        for boundary in boundaries {
            self.found.skip(&boundary, "it is a role's permissions boundary, which settle may not edit");
        }
        // A target that the state lacks is taken to be in the account of the rest, at the path `/`.
        let arns = self.found.entities().map(|entity| &entity.arn).chain(self.known_targets.values());
        let arns = arns.chain(self.parts.iter().flat_map(|part| &part.policies));
        let home = arns.filter_map(|arn| Arn::parse(arn)).find(|arn| arn.account != "aws");
        let home = home.map(|arn| format!("arn:{}:iam::{}", arn.partition, arn.account));
        let mut parts = Vec::new();
        for part in self.parts {
            if home.is_none() {
                self.found.note_skipped(&part.address, "nothing in the state says which account it is in");
                continue;
            }
            let is_whole = part.roles.iter().all(|name| self.found.role(name).is_some());
            for (kind, name) in part.others.into_iter().filter(|_| is_whole) {
                let guess = format!("{}:{}/{}", home.as_deref().unwrap_or_default(), kind.as_str(), name_in_arn(&name));
                let target = self.known_targets.get(&(kind, name)).unwrap_or(&guess);
                let attachment = |policy: &String| Attachment {
                    address: part.address.clone(),
                    kind,
                    target: target.clone(),
                    policy: policy.clone(),
                };
                self.found.attachments.extend(part.policies.iter().map(attachment));
            }
            parts.push((part.address, part.roles));
        }
        (self.found, Parts(parts))
    }
}

impl Parts {
    /// Returns every address that is imported, once the spec is final. A part whose role is not is skipped.
    pub fn imported(self, found: &mut Found) -> BTreeSet<String> {
        let mut imported: BTreeSet<_> = found.entities().map(|entity| entity.address.clone()).collect();
        let skipped: BTreeSet<_> = found.skipped.iter().map(|it| it.address.clone()).collect();
        for (address, roles) in self.0.into_iter().filter(|(address, _)| !skipped.contains(address)) {
            if roles.iter().all(|name| found.role(name).is_some()) {
                imported.insert(address);
            } else {
                found.note_skipped(&address, "it belongs to a role that is not imported");
            }
        }
        imported
    }
}

/// `inline_policy` and `managed_policy_arns` mirror what the role had at the last refresh, whoever put it there.
fn role(attributes: &Attributes<'_>) -> Result<Role, Reason> {
    let mirrored = attributes.get("inline_policy")?.as_array().into_iter().flatten();
    let inline_policies = mirrored.filter_map(|it| Some((it["name"].as_str()?.to_owned(), document(&it["policy"])?)));
    Ok(Role {
        entity: attributes.entity()?,
        trust: attributes.document("assume_role_policy")?,
        description: attributes.text("description")?,
        max_session_duration: attributes.get("max_session_duration")?.as_u64().and_then(|it| it.try_into().ok()),
        boundary: Some(attributes.text("permissions_boundary")?).filter(|arn| !arn.is_empty()),
        policies: attributes.texts("managed_policy_arns")?.into_iter().collect(),
        inline_policies: inline_policies.collect(),
    })
}
