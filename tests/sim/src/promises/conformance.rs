//! Where the account differs from a spec.

use std::collections::{BTreeMap, BTreeSet};

use settle_core::{
    api::{Named, Outputs},
    ports::InstanceState,
};
use settle_spec::{Address, Document, PolicyDocument, Principal, Reference, Section, Spec, Tags};

use crate::{
    World,
    aws::{Aws, Subject, folded},
};

pub(super) fn differences(world: &World, spec: &Spec, outputs: &Outputs) -> Vec<String> {
    let mut check = Check { world, aws: &world.aws, spec, outputs, differences: Vec::new() };
    check.policies();
    check.roles();
    check.profiles();
    check.instances();
    check.borrowed();
    check.differences
}

struct Check<'a> {
    world: &'a World,
    aws: &'a Aws,
    spec: &'a Spec,
    outputs: &'a Outputs,
    differences: Vec<String>,
}

impl Check<'_> {
    fn policies(&mut self) {
        for (key, wanted) in &self.spec.policies {
            let at = Section::Policies.at(key);
            let policy = self.aws.policies.get(&folded(&self.arn(&at)));
            let holds = policy.is_some_and(|it| self.means(&wanted.document, it.document()));
            self.require(&at, "document", holds);
            self.require(&at, "tags", policy.is_some_and(|it| self.has_tags(&it.tags, &wanted.entity.tags)));
        }
    }

    fn roles(&mut self) {
        for (key, wanted) in &self.spec.roles {
            let at = Section::Roles.at(key);
            let principal = Principal::role(folded(&self.arn(&at)));
            let Some(role) = self.aws.roles.get(&principal.name) else {
                self.require(&at, "existence", false);
                continue;
            };
            let settings = &role.settings;
            self.require(&at, "trust", self.means(&wanted.trust, &self.aws.show_principals(&settings.trust.0)));
            self.require(&at, "description", settings.description == wanted.description.clone().unwrap_or_default());
            self.require(&at, "session", settings.max_session_duration == wanted.max_session_duration.unwrap_or(3600));
            self.require(&at, "boundary", settings.permissions_boundary.is_some());
            self.require(&at, "tags", self.has_tags(&role.tags, &wanted.entity.tags));
            let mut inline = wanted.inline_policies.iter().zip(&role.inline);
            let inline =
                inline.all(|((name, wanted), (found, document))| name == found && self.means(wanted, document));
            self.require(&at, "inline policies", inline && wanted.inline_policies.len() == role.inline.len());

            let listed: BTreeSet<_> = wanted.policies.iter().map(|it| self.resolve(Section::Policies, it)).collect();
            self.require(&at, "policies", listed.iter().all(|arn| self.aws.is_attached(&principal, arn)));
            let is_claimed = |arn: &String| {
                let attachment = Subject::attachment(&principal, arn);
                self.world.audit.deployments.values().any(|other| other.asked.contains(&attachment))
            };
            let mut attached = self.aws.attached.get(&principal).into_iter().flatten();
            let has_no_extras = attached.all(|arn| listed.contains(arn) || is_claimed(arn));
            self.require(&at, "lack of other policies", has_no_extras);
        }
    }

    fn profiles(&mut self) {
        for (key, wanted) in &self.spec.instance_profiles {
            let at = Section::InstanceProfiles.at(key);
            let profile = self.aws.profiles.get(&folded(&self.arn(&at)));
            let role = self.resolve(Section::Roles, &wanted.role);
            self.require(&at, "role", profile.is_some_and(|it| it.role == Some(role)));
            self.require(&at, "tags", profile.is_some_and(|it| self.has_tags(&it.tags, &wanted.entity.tags)));
        }
    }

    fn instances(&mut self) {
        for (key, wanted) in &self.spec.instances {
            let at = Section::Instances.at(key);
            let ids = self.outputs.instances.get(key).map_or(&[][..], |fleet| &fleet.ids);
            self.require(&at, "count", ids.iter().collect::<BTreeSet<_>>().len() == wanted.count as usize);
            for id in ids {
                let Some(instance) = self.aws.ec2.instances.get(id) else {
                    self.require(&at, "existence", false);
                    continue;
                };
                let (launch, state) = (&instance.launch, instance.state(self.aws.now));
                self.require(&at, "state", matches!(state, InstanceState::Running | InstanceState::Stopped));
                self.require(&at, "image", launch.settings.image_id == wanted.image_id);
                self.require(&at, "user data", launch.settings.user_data == wanted.user_data);
                let groups = |groups: &[String]| groups.iter().cloned().collect::<BTreeSet<_>>();
                self.require(&at, "groups", groups(&instance.security_groups) == groups(&wanted.security_group_ids));
                self.require(&at, "tags", self.has_tags(&instance.tags, &wanted.tags));
                self.require(&at, "profile", self.has_profile(id, wanted.instance_profile.as_ref()));
            }
        }
    }

    fn borrowed(&mut self) {
        for (key, wanted) in &self.spec.functions {
            let (at, role) = (Section::Functions.at(key), self.resolve(Section::Roles, &wanted.role));
            let function = &self.aws.functions[&wanted.function_name];
            self.require(&at, "role", function.target().role == role);
            let mut listed = function.aliased().filter(|(alias, _)| wanted.aliases.contains(alias));
            self.require(&at, "aliases", listed.all(|(_, version)| version.role == role));
        }
        for (key, wanted) in &self.spec.attachments {
            let mut policies = wanted.policies.iter().map(|it| self.resolve(Section::Policies, it));
            let holds = policies.all(|arn| self.aws.is_attached(&wanted.target, &arn));
            self.require(&Section::Attachments.at(key), "policies", holds);
        }
        for (key, wanted) in &self.spec.associations {
            let holds = wanted.instance_ids.iter().all(|id| self.has_profile(id, Some(&wanted.instance_profile)));
            self.require(&Section::Associations.at(key), "profile", holds);
        }
        for (key, wanted) in &self.spec.bucket_grants {
            let role = self.resolve(Section::Roles, &wanted.role);
            let facts = self.aws.facts_of(&Subject::Bucket(wanted.bucket.clone()));
            let is_granted = |action| facts.iter().any(|fact| fact.contains(&format!("\"{role}\" \"{action}\"")));
            self.require(&Section::BucketGrants.at(key), "statements", wanted.actions.iter().all(is_granted));
        }
    }

    fn require(&mut self, at: &Address, what: &str, holds: bool) {
        if !holds {
            self.differences.push(format!("{at} differs from the spec in its {what}"));
        }
    }

    fn has_profile(&self, id: &String, wanted: Option<&Reference>) -> bool {
        let wanted = wanted.map(|profile| self.resolve(Section::InstanceProfiles, profile));
        self.aws.ec2.instances.get(id).is_some_and(|instance| {
            instance.profile() == wanted.as_deref() && (wanted.is_none() || instance.is_associated(self.aws.now))
        })
    }

    fn has_tags(&self, found: &Tags, own: &Tags) -> bool {
        let wanted: BTreeMap<_, _> = self.spec.tags.iter().chain(own).collect();
        found.iter().filter(|(key, _)| !key.starts_with("settle:")).eq(wanted)
    }

    fn means(&self, wanted: &Document, found: &PolicyDocument) -> bool {
        wanted.resolve(&|address| self.arn(address)).same_meaning(found)
    }

    fn resolve(&self, section: Section, reference: &Reference) -> String {
        match reference {
            Reference::Key(key) => self.arn(&section.at(key)),
            Reference::Arn(arn) => arn.clone(),
        }
    }

    fn arn(&self, address: &Address) -> String {
        let section: &BTreeMap<_, Named> = match address.section {
            Section::Policies => &self.outputs.policies,
            Section::Roles => &self.outputs.roles,
            _ => &self.outputs.instance_profiles,
        };
        section.get(&address.key).map(|named| named.arn.clone()).unwrap_or_default()
    }
}
