//! What an installation lets a spec touch. Every refusal names the template parameter that would allow it.

mod principals;
pub(crate) mod review;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{
    address::{Address, Section},
    arn::{Arn, wildcard_match},
    problem::Problem,
};

/// The template parameters of the same names. Lists hold IAM-style wildcard patterns; an empty one allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Guardrails {
    /// The IAM path that everything is created below, such as `/settle/STACK/REGION/`.
    pub path: String,
    /// The ARN of the default boundary.
    pub boundary: String,
    /// The installation's own roles, functions and policies: never allowed, whatever the lists say.
    pub own_resources: Vec<String>,
    pub allowed_boundaries: Vec<String>,
    /// Account ids, ARNs and federated providers. Only a literal `*` allows the principal `*`.
    pub allowed_principals: Vec<String>,
    /// Must cover each subject of a trust in an OIDC provider.
    pub allowed_oidc_subjects: Vec<String>,
    /// Existing roles, users and groups that `attachments` may name.
    pub attachable_targets: Vec<String>,
    /// Policies that a target without the boundary may get.
    pub attachable_policies: Vec<String>,
    /// Roles outside the path that may be used, or put back, on functions, instances and services.
    pub passable_roles: Vec<String>,
    pub managed_functions: Vec<String>,
    pub managed_instances: Vec<String>,
    pub managed_buckets: Vec<String>,
    /// Roles, policies and profiles outside the path that may be adopted.
    pub adoptable: Vec<String>,
    pub managed_queues: Vec<String>,
    pub managed_topics: Vec<String>,
    pub managed_keys: Vec<String>,
    pub managed_services: Vec<String>,
    pub managed_groups: Vec<String>,
}

/// One of the lists of ARNs in [`Guardrails`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuardList {
    Boundaries,
    AttachableTargets,
    AttachablePolicies,
    PassableRoles,
    ManagedFunctions,
    ManagedInstances,
    ManagedBuckets,
    Adoptable,
    ManagedQueues,
    ManagedTopics,
    ManagedKeys,
    ManagedServices,
    ManagedGroups,
}

impl Guardrails {
    /// `list` gives the items of a template parameter, such as `ManagedBuckets`, or of `OwnResources`.
    pub fn from_lists(path: String, boundary: String, list: impl Fn(&str) -> Vec<String>) -> Self {
        Self {
            path,
            boundary,
            own_resources: list("OwnResources"),
            allowed_boundaries: list("AllowedBoundaries"),
            allowed_principals: list("AllowedPrincipals"),
            allowed_oidc_subjects: list("AllowedOidcSubjects"),
            attachable_targets: list("AttachableTargets"),
            attachable_policies: list("AttachablePolicies"),
            passable_roles: list("PassableRoles"),
            managed_functions: list("ManagedFunctions"),
            managed_instances: list("ManagedInstances"),
            managed_buckets: list("ManagedBuckets"),
            adoptable: list("Adoptable"),
            managed_queues: list("ManagedQueues"),
            managed_topics: list("ManagedTopics"),
            managed_keys: list("ManagedKeys"),
            managed_services: list("ManagedServices"),
            managed_groups: list("ManagedGroups"),
        }
    }
    /// Checks one ARN. The default boundary passes `Boundaries`, and what lies below the installation's path passes
    /// `AttachableTargets`, `PassableRoles` and `Adoptable`.
    pub fn permit(&self, list: GuardList, arn: &str, at: &Address) -> Result<(), Problem> {
        if list == GuardList::Boundaries && arn == self.boundary {
            return Ok(());
        }
        self.check_not_own(arn, at)?;
        let (parameter, patterns, action) = match list {
            GuardList::Boundaries => ("AllowedBoundaries", &self.allowed_boundaries, "use the boundary"),
            GuardList::AttachableTargets => ("AttachableTargets", &self.attachable_targets, "attach policies to"),
            GuardList::AttachablePolicies => {
                ("AttachablePolicies", &self.attachable_policies, "give a target without the boundary the policy")
            }
            GuardList::PassableRoles => ("PassableRoles", &self.passable_roles, "pass the role"),
            GuardList::ManagedFunctions => ("ManagedFunctions", &self.managed_functions, "change the function"),
            GuardList::ManagedInstances => ("ManagedInstances", &self.managed_instances, "change the instance"),
            GuardList::ManagedBuckets => ("ManagedBuckets", &self.managed_buckets, "change the policy of the bucket"),
            GuardList::Adoptable => ("Adoptable", &self.adoptable, "adopt"),
            GuardList::ManagedQueues => ("ManagedQueues", &self.managed_queues, "change the policy of the queue"),
            GuardList::ManagedTopics => ("ManagedTopics", &self.managed_topics, "change the policy of the topic"),
            GuardList::ManagedKeys => ("ManagedKeys", &self.managed_keys, "grant the use of the key"),
            GuardList::ManagedServices => ("ManagedServices", &self.managed_services, "change the service"),
            GuardList::ManagedGroups => ("ManagedGroups", &self.managed_groups, "change the Auto Scaling group"),
        };
        let path_is_enough =
            matches!(list, GuardList::AttachableTargets | GuardList::PassableRoles | GuardList::Adoptable);
        let lists_it = |pattern: &String| wildcard_match(&without_group_id(pattern), arn);
        if (path_is_enough && self.is_below_path(arn)) || patterns.iter().any(lists_it) {
            return Ok(());
        }
        Err(not_listed(at, &format!("{action} {arn}"), parameter, "it"))
    }

    /// Whether [`Self::permit`] would. The right to read something goes when it is taken off its list.
    pub fn lists(&self, list: GuardList, arn: &str) -> bool {
        self.permit(list, arn, &Section::Roles.at("")).is_ok()
    }

    fn check_not_own(&self, arn: &str, at: &Address) -> Result<(), Problem> {
        // IAM finds a role by its name in any case.
        let folded = arn.to_ascii_lowercase();
        let mut own = self.own_resources.iter().chain([&self.boundary]);
        if own.any(|pattern| wildcard_match(&pattern.to_ascii_lowercase(), &folded)) {
            let message = format!("{arn} is part of the installation itself");
            return Err(Problem::at(at, message, "no parameter allows this; name something else"));
        }
        Ok(())
    }

    fn is_below_path(&self, arn: &str) -> bool {
        let Some(arn) = Arn::parse(arn) else { return false };
        let Some(kind @ ("role" | "policy" | "instance-profile")) = arn.iam_kind() else { return false };
        // The boundary's ARN tells which account is ours; another may have a path of the same name.
        Arn::parse(&self.boundary).is_none_or(|home| (home.partition, home.account) == (arn.partition, arn.account))
            && self.path.ends_with('/')
            && arn.resource[kind.len()..].starts_with(&self.path)
    }
}

/// The ARN of an Auto Scaling group holds an id that a spec does not know, so only IAM compares that part.
fn without_group_id(pattern: &str) -> Cow<'_, str> {
    match pattern.split_once(":autoScalingGroup:").zip(pattern.split_once(":autoScalingGroupName/")) {
        Some(((front, _), (_, name))) => format!("{front}:autoScalingGroup:*:autoScalingGroupName/{name}").into(),
        None => pattern.into(),
    }
}

/// `entry` is what an administrator would have to add to `parameter`.
fn not_listed(at: &Address, action: &str, parameter: &str, entry: &str) -> Problem {
    Problem::at(
        at,
        format!("this installation may not {action}: {parameter} does not list it"),
        format!("an administrator can add {entry} to the template parameter {parameter}"),
    )
}
