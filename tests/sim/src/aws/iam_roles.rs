//! IAM's roles, their inline policies, and instance profiles.

use std::{collections::BTreeMap, sync::Arc};

use settle_core::{
    Time,
    ports::{AwsResult, NewEntity, PrincipalView, ProfileView, RoleSettings, RoleView, Taggable},
};
use settle_spec::{PolicyDocument, Principal, PrincipalKind, Seconds, Tags, limits};

use super::{Aws, Millis, documents::reordered, folded, refuse};

#[derive(Clone)]
pub struct Role {
    pub arn: String,
    pub id: String,
    pub created_at: Time,
    /// Its trust names roles by unique id.
    pub settings: Arc<RoleSettings>,
    pub inline: BTreeMap<String, Arc<PolicyDocument>>,
    pub tags: Tags,
}

#[derive(Clone)]
pub struct Profile {
    pub arn: String,
    pub created_at: Time,
    pub role: Option<String>,
    pub tags: Tags,
}

impl Aws {
    pub fn create_role(&mut self, role: &NewEntity, settings: &RoleSettings) -> AwsResult<String> {
        let trust = self.stored_trust(&settings.trust)?;
        if self.roles.get(&folded(&role.name)).is_some() {
            return refuse(409, "EntityAlreadyExists", format!("Role with name {} already exists.", role.name));
        }
        let (arn, id) = (self.iam_arn("role", &role.path, &role.name), format!("AROA{:017}", self.serial()));
        self.role_ids.insert(id.clone(), arn.clone());
        let created = Role {
            arn,
            id: id.clone(),
            created_at: self.created_at(),
            settings: Arc::new(RoleSettings { trust, ..settings.clone() }),
            inline: BTreeMap::new(),
            tags: role.tags.clone(),
        };
        self.roles.set(folded(&role.name), self.now, Some(created));
        Ok(id)
    }

    pub fn get_role(&mut self, name: &str) -> AwsResult<RoleView> {
        let moment = self.seen_by_iam();
        let role = self.role_at(name, moment)?;
        Ok(RoleView {
            arn: role.arn.clone(),
            id: role.id.clone(),
            created_at: role.created_at,
            settings: RoleSettings {
                trust: self.read_principals(&role.settings.trust.0),
                description: role.settings.description.clone(),
                max_session_duration: role.settings.max_session_duration,
                permissions_boundary: role.settings.permissions_boundary.clone(),
            },
            tags: role.tags.clone(),
        })
    }

    pub fn get_principal(&mut self, principal: &Principal) -> AwsResult<PrincipalView> {
        let moment = self.seen_by_iam();
        self.principal_at(principal, moment)
    }

    pub fn update_role(&mut self, name: &str, description: &str, max_session: Seconds) -> AwsResult<()> {
        self.edit_role(name, |role| {
            let settings = Arc::make_mut(&mut role.settings);
            (settings.description, settings.max_session_duration) = (description.into(), max_session);
        })
    }

    pub fn update_trust(&mut self, name: &str, trust: &PolicyDocument) -> AwsResult<()> {
        let trust = self.stored_trust(trust)?;
        self.edit_role(name, |role| Arc::make_mut(&mut role.settings).trust = trust)
    }

    pub fn put_boundary(&mut self, name: &str, boundary: &str) -> AwsResult<()> {
        self.edit_role(name, |role| Arc::make_mut(&mut role.settings).permissions_boundary = Some(boundary.into()))
    }

    pub fn delete_role(&mut self, name: &str) -> AwsResult<()> {
        let stale = self.seen_by_iam();
        for moment in [self.now, stale] {
            let role = self.role_at(name, moment)?;
            let attached = self.attached.at(&Principal::role(folded(name)), moment);
            let first = if attached.is_some_and(|policies| !policies.is_empty()) {
                "detach all policies"
            } else if !role.inline.is_empty() {
                "delete policies"
            } else if !self.profiles_holding(&role.arn, moment).is_empty() {
                "remove roles from instance profile"
            } else {
                continue;
            };
            return refuse(409, "DeleteConflict", format!("Cannot delete entity, must {first} first."));
        }
        self.roles.set(folded(name), self.now, None);
        Ok(())
    }

    pub fn profiles_of_role(&mut self, name: &str) -> AwsResult<Vec<String>> {
        let moment = self.seen_by_iam();
        Ok(self.profiles_holding(&self.role_at(name, moment)?.arn, moment))
    }

    pub fn inline_policy_names(&mut self, role: &str) -> AwsResult<Vec<String>> {
        let moment = self.seen_by_iam();
        Ok(self.role_at(role, moment)?.inline.keys().cloned().collect())
    }

    pub fn get_inline_policy(&mut self, role: &str, name: &str) -> AwsResult<PolicyDocument> {
        let moment = self.seen_by_iam();
        let inline = &self.role_at(role, moment)?.inline;
        inline.get(&as_spelled_in(inline, name)).map_or_else(|| no_inline(name), |it| Ok(it.as_ref().clone()))
    }

    pub fn put_inline_policy(&mut self, role: &str, name: &str, document: &PolicyDocument) -> AwsResult<()> {
        let inline = &self.role_at(role, self.now)?.inline;
        let name = as_spelled_in(inline, name);
        let others = inline.iter().filter(|(other, _)| **other != name);
        let document = PolicyDocument(reordered(&document.0));
        if others.map(|(_, other)| other.size()).sum::<usize>() + document.size() > limits::MAX_INLINE_SIZE {
            return refuse(
                409,
                "LimitExceeded",
                format!("Maximum policy size of 10240 bytes exceeded for role {role}"),
            );
        }
        self.edit_role(role, |role| drop(role.inline.insert(name, Arc::new(document))))
    }

    pub fn delete_inline_policy(&mut self, role: &str, name: &str) -> AwsResult<()> {
        let inline = &self.role_at(role, self.now)?.inline;
        let name = &as_spelled_in(inline, name);
        if !inline.contains_key(name) {
            return no_inline(name);
        }
        self.edit_role(role, |role| drop(role.inline.remove(name)))
    }

    pub fn create_profile(&mut self, profile: &NewEntity) -> AwsResult<()> {
        if self.profiles.get(&folded(&profile.name)).is_some() {
            return refuse(409, "EntityAlreadyExists", format!("Instance Profile {} already exists.", profile.name));
        }
        let arn = self.iam_arn("instance-profile", &profile.path, &profile.name);
        let created = Profile { arn, created_at: self.created_at(), role: None, tags: profile.tags.clone() };
        self.profiles.set(folded(&profile.name), self.now, Some(created));
        Ok(())
    }

    pub fn get_profile(&mut self, name: &str) -> AwsResult<ProfileView> {
        let moment = self.seen_by_iam();
        let Profile { arn, created_at, role, tags } = self.profile_at(name, moment)?.clone();
        Ok(ProfileView { arn, created_at, role, tags })
    }

    pub fn add_role_to_profile(&mut self, profile: &str, role: &str) -> AwsResult<()> {
        let stale = self.seen_by_iam();
        let arn = self.role_at(role, self.now)?.arn.clone();
        for moment in [self.now, stale] {
            self.role_at(role, moment)?;
            if self.profile_at(profile, moment)?.role.is_some() {
                return refuse(409, "LimitExceeded", "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1");
            }
        }
        self.profiles.edit(&folded(profile), self.now, |profile| profile.role = Some(arn));
        Ok(())
    }

    pub fn remove_role_from_profile(&mut self, profile: &str, role: &str) -> AwsResult<()> {
        if self.profile_at(profile, self.now)?.role.as_deref().map(folded) != Some(folded(role)) {
            return refuse(404, "NoSuchEntity", format!("The role with name {role} cannot be found."));
        }
        self.profiles.edit(&folded(profile), self.now, |profile| profile.role = None);
        Ok(())
    }

    pub fn delete_profile(&mut self, name: &str) -> AwsResult<()> {
        for moment in [self.now, self.seen_by_iam()] {
            if self.profile_at(name, moment)?.role.is_some() {
                let message = "Cannot delete entity, must remove roles from instance profile first.";
                return refuse(409, "DeleteConflict", message);
            }
        }
        self.profiles.set(folded(name), self.now, None);
        Ok(())
    }

    pub fn tag(&mut self, entity: &Taggable, tags: Tags) -> AwsResult<()> {
        self.edit_tags(entity, |all| {
            for (key, value) in tags {
                all.insert(tag_key(entity, all, &key), value);
            }
        })
    }

    pub fn untag(&mut self, entity: &Taggable, keys: &[String]) -> AwsResult<()> {
        self.edit_tags(entity, |all| {
            for key in keys {
                all.remove(&tag_key(entity, all, key));
            }
        })
    }

    pub fn edit_tags(&mut self, entity: &Taggable, change: impl FnOnce(&mut Tags)) -> AwsResult<()> {
        match entity {
            Taggable::Role(name) => self.edit_role(name, |role| change(&mut role.tags)),
            Taggable::Policy(arn) => self.edit_policy(arn, |policy| change(&mut policy.tags)),
            Taggable::Profile(name) => {
                self.profile_at(name, self.now)?;
                self.profiles.edit(&folded(name), self.now, |profile| change(&mut profile.tags));
                Ok(())
            }
        }
    }

    pub(super) fn principal_at(&self, principal: &Principal, moment: Millis) -> AwsResult<PrincipalView> {
        let Principal { kind, name } = principal;
        if *kind == PrincipalKind::Role {
            let role = self.role_at(name, moment)?;
            let permissions_boundary = role.settings.permissions_boundary.clone();
            return Ok(PrincipalView { arn: role.arn.clone(), permissions_boundary });
        }
        if !self.users_and_groups.contains(&Principal { kind: *kind, name: folded(name) }) {
            return refuse(404, "NoSuchEntity", format!("The {} with name {name} cannot be found.", kind.as_str()));
        }
        Ok(PrincipalView { arn: self.iam_arn(kind.as_str(), "/", &folded(name)), permissions_boundary: None })
    }

    pub(super) fn role_at(&self, name: &str, moment: Millis) -> AwsResult<&Role> {
        if name.contains([':', '/']) {
            return refuse(400, "ValidationError", "The specified value for roleName is invalid");
        }
        let missing = || refuse(404, "NoSuchEntity", format!("The role with name {name} cannot be found."));
        self.roles.at(&folded(name), moment).map_or_else(missing, Ok)
    }

    fn profile_at(&self, name: &str, moment: Millis) -> AwsResult<&Profile> {
        if name.contains([':', '/']) {
            return refuse(400, "ValidationError", "The specified value for instanceProfileName is invalid");
        }
        let missing = || refuse(404, "NoSuchEntity", format!("Instance Profile {name} cannot be found."));
        self.profiles.at(&folded(name), moment).map_or_else(missing, Ok)
    }

    fn profiles_holding(&self, role_arn: &str, moment: Millis) -> Vec<String> {
        let holding = self.profiles.all_at(moment).filter(|(_, profile)| profile.role.as_deref() == Some(role_arn));
        holding.map(|(_, profile)| profile.arn.clone()).collect()
    }

    fn edit_role(&mut self, name: &str, change: impl FnOnce(&mut Role)) -> AwsResult<()> {
        for moment in [self.now, self.seen_by_iam()] {
            self.role_at(name, moment)?;
        }
        self.roles.edit(&folded(name), self.now, change);
        Ok(())
    }

    fn stored_trust(&mut self, trust: &PolicyDocument) -> AwsResult<PolicyDocument> {
        if trust.size() > self.quotas.trust_size {
            let quota = self.quotas.trust_size;
            return refuse(409, "LimitExceeded", format!("Cannot exceed quota for ACLSizePerRole: {quota}"));
        }
        self.pin_principals(&trust.0).map(PolicyDocument).or_else(|arn| {
            refuse(400, "MalformedPolicyDocument", format!("Invalid principal in policy: \"AWS\":\"{arn}\""))
        })
    }
}

/// The keys of a role's tags ignore case. Those of a policy or a profile do not.
fn tag_key(entity: &Taggable, tags: &Tags, key: &str) -> String {
    if matches!(entity, Taggable::Role(_)) { as_spelled_in(tags, key) } else { key.into() }
}

/// An assumption: a name that ignores case keeps its first spelling.
fn as_spelled_in<V>(map: &BTreeMap<String, V>, name: &str) -> String {
    map.keys().find(|key| key.eq_ignore_ascii_case(name)).map_or(name, String::as_str).into()
}

fn no_inline<T>(name: &str) -> AwsResult<T> {
    refuse(404, "NoSuchEntity", format!("The role policy with name {name} cannot be found."))
}
