use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    aws::{GroupView, TemplateVersion},
    service::Switch,
};

/// The profile of somebody else's Auto Scaling group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HeldGroup {
    pub name: String,
    pub profile: String,
    /// What its template had before we first changed it: a name or an ARN.
    pub first_profile: Option<String>,
    /// By the id of each of its templates: the version that it launched from then.
    pub first_versions: BTreeMap<String, u64>,
    /// The profiles that a stuck run may have left on its members.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub attempted_profiles: BTreeSet<String>,
}

/// What Auto Scaling and EC2 show of one group.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupFacts {
    pub view: GroupView,
    pub is_refreshing: bool,
    /// One for each of `view.templates` that exists.
    pub templates: Vec<TemplateFacts>,
    /// The profile of each member that has started.
    pub members: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TemplateFacts {
    pub in_use: TemplateVersion,
    pub latest: TemplateVersion,
    /// The version from before our first change, if that had no profile and still exists.
    pub without_profile: Option<TemplateVersion>,
}

/// A version of a launch template that names a profile.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProfileMention {
    pub version: TemplateVersion,
    /// The group that launches from it. Without one, it is the template's latest or default version.
    pub group: Option<String>,
    /// It is only the default, and every group on the template has chosen another version.
    pub is_outdated: bool,
}

/// Makes a group launch with another profile. It names no version, so that it applies to whatever the group's owner
/// has released.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SwitchTemplate {
    pub group: String,
    pub template: String,
    pub profile: Switch,
    /// A copy cannot lose a setting of its source. So a switch to no profile copies this version, which has none.
    pub version_without_profile: Option<u64>,
}

/// Puts a profile on the instances that a group has at that time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MoveMembers {
    pub group: String,
    pub profile: Option<String>,
    /// If it is set, a member that has a profile from outside this set is left alone.
    pub only_from: Option<BTreeSet<String>>,
    /// The members that get another profile than `profile`. An undo gives each what it had.
    pub exceptions: BTreeMap<String, Option<String>>,
    /// It associates even the profile that a member has. That is how an instance learns of its profile's new role.
    pub again: bool,
}

impl MoveMembers {
    pub fn all_to(group: &str, profile: Option<String>) -> Self {
        Self { group: group.into(), profile, only_from: None, exceptions: BTreeMap::new(), again: false }
    }

    /// What the member is to have, given what it has.
    pub fn wanted_for<'a>(&'a self, id: &str, current: Option<&'a String>) -> Option<&'a String> {
        match (current, &self.only_from) {
            (Some(current), Some(ours)) if !ours.contains(current) => Some(current),
            _ => self.exceptions.get(id).unwrap_or(&self.profile).as_ref(),
        }
    }
}
