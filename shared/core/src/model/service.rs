use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use settle_spec::name_in_arn;

use super::{
    aws::{RoleField, ServiceName, TaskRoles},
    time::Time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldService {
    pub service: ServiceName,
    pub roles: BTreeMap<RoleField, GivenRole>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GivenRole {
    pub role: String,
    /// What the service had before we first changed it.
    pub first_role: Option<String>,
}

/// What a plan needs to know of a task definition.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RevisionFacts {
    pub is_active: bool,
    pub roles: TaskRoles,
    /// Those that are named by the tag `latest`.
    pub floating_images: Vec<String>,
}

/// A change to one setting of somebody else's resource. `None` is no role, or no profile.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    pub from: Option<String>,
    pub to: Option<String>,
}

/// A change of roles. It names no revision, so that it applies to whatever the service's owner has released.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServiceChange {
    pub service: ServiceName,
    pub switches: BTreeMap<RoleField, Switch>,
}

/// An update of a service, as a step records it just before it is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SentRollout {
    pub revision: String,
    /// The revision that the service was on.
    pub left: String,
    /// Its last rollout was failing. Going back to that revision then need not succeed.
    pub was_failing: bool,
    /// When the newest rollout that the step had seen was created.
    pub newest_seen: Time,
    /// The revision that its owner released between the step's read and its write.
    pub displaced: Option<String>,
}

impl Switch {
    pub fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone() }
    }
}

impl ServiceChange {
    /// The roles after the change. One that somebody has set to a third value stays so.
    pub fn applied_to(&self, roles: &TaskRoles) -> TaskRoles {
        let mut roles = roles.clone();
        for (field, switch) in &self.switches {
            if roles.get(field) == switch.from.as_ref() {
                roles.remove(field);
                roles.extend(switch.to.clone().map(|role| (*field, role)));
            }
        }
        roles
    }

    /// What somebody else has done, if one of the roles is neither the old nor the new one.
    pub fn conflict_with(&self, roles: &TaskRoles) -> Option<String> {
        let (field, _) = self.switches.iter().find(|(field, switch)| {
            roles.get(field) != switch.from.as_ref() && roles.get(field) != switch.to.as_ref()
        })?;
        let role = roles.get(field).map_or("none", String::as_str);
        Some(format!("somebody else set the {} of the service {} to {role}", field.noun(), self.service))
    }

    pub fn new_roles(&self) -> impl Iterator<Item = &String> {
        self.switches.values().filter_map(|switch| switch.to.as_ref())
    }

    pub fn old_roles(&self) -> impl Iterator<Item = &String> {
        self.switches.values().filter_map(|switch| switch.from.as_ref())
    }

    /// Such as "task role shop-app".
    pub fn describe(&self) -> String {
        let describe = |(field, switch): (&RoleField, &Switch)| match &switch.to {
            Some(role) => format!("{} {}", field.noun(), name_in_arn(role)),
            None => format!("no {}", field.noun()),
        };
        self.switches.iter().map(describe).collect::<Vec<_>>().join(" and ")
    }
}
