//! Where the account differs from a spec.

use std::{collections::BTreeSet, fmt};

use settle_core::{
    api::Outputs,
    ports::{InstanceState, LATEST, RoleField},
};
use settle_spec::{Address, Document, Instances, PolicyDocument, Principal, Reference, Role, Section, Spec, Tags};

use crate::{
    World,
    aws::{self, Aws, Field, Part, Subject, folded},
};

pub(super) struct Difference {
    /// `None` when the outputs themselves are wrong, which nothing excuses.
    pub field: Option<Field>,
    address: Address,
    what: &'static str,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} differs from the spec in its {}", self.address, self.what)?;
        match &self.field {
            Some(field) => write!(f, ": {:?} of {:?}", field.part, field.subject),
            None => Ok(()),
        }
    }
}

/// The outputs only say which resource stands for each key. All else is read from the account.
pub(super) fn differences(world: &World, spec: &Spec, outputs: &Outputs) -> Vec<Difference> {
    let mut comparison = Comparison { world, aws: &world.aws, spec, outputs, differences: Vec::new() };
    comparison.policies();
    comparison.roles();
    comparison.profiles();
    comparison.fleets();
    comparison.functions();
    comparison.attachments();
    comparison.associations();
    comparison.grants();
    comparison.services();
    comparison.groups();
    comparison.differences
}

pub(super) fn subjects_in(outputs: &Outputs) -> BTreeSet<Subject> {
    let mut subjects: BTreeSet<_> = outputs.roles.values().map(|role| Subject::role(&role.name)).collect();
    subjects.extend(outputs.policies.values().map(|policy| Subject::policy(&policy.name)));
    subjects.extend(outputs.instance_profiles.values().map(|profile| Subject::profile(&profile.name)));
    subjects.extend(outputs.instances.values().flat_map(|fleet| &fleet.ids).cloned().map(Subject::Instance));
    subjects
}

struct Comparison<'a> {
    world: &'a World,
    aws: &'a Aws,
    spec: &'a Spec,
    outputs: &'a Outputs,
    differences: Vec<Difference>,
}

impl Comparison<'_> {
    fn policies(&mut self) {
        for (key, wanted) in &self.spec.policies {
            let at = Section::Policies.at(key);
            let name = folded(&self.arn(&at));
            let subject = Subject::policy(&name);
            let holds =
                self.aws.policies.get(&name).is_some_and(|found| self.means(&wanted.document, found.document()));
            self.require(&at, "document", subject.field(Part::Main), holds);
            self.tags(&at, &subject, &wanted.entity.tags);
        }
    }

    fn roles(&mut self) {
        for (key, wanted) in &self.spec.roles {
            let at = Section::Roles.at(key);
            let name = folded(&self.arn(&at));
            let subject = Subject::role(&name);
            let Some(found) = self.aws.roles.get(&name) else {
                self.require(&at, "existence", subject.field(Part::Main), false);
                continue;
            };
            self.role_settings(&at, &subject, wanted, found);
            self.inline_policies(&at, &subject, wanted, found);
            self.managed_policies(&at, &Principal::role(name), wanted);
            self.tags(&at, &subject, &wanted.entity.tags);
        }
    }

    fn role_settings(&mut self, at: &Address, role: &Subject, wanted: &Role, found: &aws::Role) {
        let found = &found.settings;
        let has_trust = self.means(&wanted.trust, &self.aws.show_principals(&found.trust.0));
        self.require(at, "trust", role.field(Part::Trust), has_trust);
        let has_description = found.description == wanted.description.as_deref().unwrap_or_default();
        self.require(at, "description", role.field(Part::Main), has_description);
        let has_session = found.max_session_duration == wanted.max_session_duration.unwrap_or(3600);
        self.require(at, "session", role.field(Part::Main), has_session);
        self.require(at, "boundary", role.field(Part::Boundary), found.permissions_boundary.is_some());
    }

    fn inline_policies(&mut self, at: &Address, role: &Subject, wanted: &Role, found: &aws::Role) {
        let names: BTreeSet<_> = wanted.inline_policies.keys().chain(found.inline.keys()).collect();
        for name in names {
            let both = wanted.inline_policies.get(name).zip(found.inline.get(name));
            let holds = both.is_some_and(|(wanted, found)| self.means(wanted, found));
            self.require(at, "inline policies", role.field(Part::InlinePolicy(name.clone())), holds);
        }
    }

    fn managed_policies(&mut self, at: &Address, role: &Principal, wanted: &Role) {
        let listed: BTreeSet<_> =
            wanted.policies.iter().map(|policy| self.resolve(Section::Policies, policy)).collect();
        for arn in &listed {
            self.attachment(at, role, arn);
        }
        for arn in self.aws.attached.get(role).into_iter().flatten().filter(|arn| !listed.contains(*arn)) {
            let attachment = Subject::attachment(role, arn);
            let is_asked_for = self.world.audit.deployments.values().any(|other| other.asked.contains(&attachment));
            self.require(at, "lack of other policies", attachment.field(Part::Main), is_asked_for);
        }
    }

    fn profiles(&mut self) {
        for (key, wanted) in &self.spec.instance_profiles {
            let at = Section::InstanceProfiles.at(key);
            let name = folded(&self.arn(&at));
            let subject = Subject::profile(&name);
            let role = self.resolve(Section::Roles, &wanted.role);
            let has_role = self.aws.profiles.get(&name).is_some_and(|found| found.role == Some(role));
            self.require(&at, "role", subject.field(Part::Main), has_role);
            self.tags(&at, &subject, &wanted.entity.tags);
        }
    }

    fn fleets(&mut self) {
        for (key, wanted) in &self.spec.instances {
            let at = Section::Instances.at(key);
            let ids: BTreeSet<_> = self.outputs.instances.get(key).into_iter().flat_map(|fleet| &fleet.ids).collect();
            if ids.len() != wanted.count as usize {
                self.differences.push(Difference { field: None, address: at.clone(), what: "count" });
            }
            for id in ids {
                self.instance(&at, id, wanted);
            }
        }
    }

    fn instance(&mut self, at: &Address, id: &String, wanted: &Instances) {
        let subject = Subject::Instance(id.clone());
        let is_up = |state| matches!(state, InstanceState::Running | InstanceState::Stopped);
        let Some(found) = self.aws.ec2.instances.get(id).filter(|found| is_up(found.state(self.aws.now))) else {
            return self.require(at, "state", subject.field(Part::Main), false);
        };
        let launched = &found.launch.settings;
        self.require(at, "image", subject.field(Part::Main), launched.image_id == wanted.image_id);
        self.require(at, "user data", subject.field(Part::Main), launched.user_data == wanted.user_data);
        self.require(
            at,
            "metadata options",
            subject.field(Part::MetadataOptions),
            found.has_metadata(wanted.metadata_options),
        );
        let groups = self.aws.ec2.groups_at_launch(&wanted.security_group_ids, wanted.launch_template.as_ref());
        let has_groups = BTreeSet::from_iter(&found.security_groups) == BTreeSet::from_iter(&groups);
        self.require(at, "groups", subject.field(Part::SecurityGroups), has_groups);
        self.tags(at, &subject, &wanted.tags);
        self.instance_profile(at, id, wanted.instance_profile.as_ref());
    }

    fn functions(&mut self) {
        for (key, wanted) in &self.spec.functions {
            let at = Section::Functions.at(key);
            let subject = Subject::Function(wanted.function_name.clone());
            let role = self.resolve(Section::Roles, &wanted.role);
            let found = &self.aws.functions[&wanted.function_name];
            self.require(&at, "role", subject.field(Part::RoleOf(LATEST.into())), found.target().role == role);
            for (alias, version) in found.aliased().filter(|(alias, _)| wanted.aliases.contains(alias)) {
                self.require(&at, "aliases", subject.field(Part::RoleOf(alias.clone())), version.role == role);
            }
        }
    }

    fn attachments(&mut self) {
        for (key, wanted) in &self.spec.attachments {
            for policy in &wanted.policies {
                self.attachment(
                    &Section::Attachments.at(key),
                    &wanted.target,
                    &self.resolve(Section::Policies, policy),
                );
            }
        }
    }

    fn associations(&mut self) {
        for (key, wanted) in &self.spec.associations {
            for id in &wanted.instance_ids {
                self.instance_profile(&Section::Associations.at(key), id, Some(&wanted.instance_profile));
            }
        }
    }

    fn grants(&mut self) {
        for (key, it) in &self.spec.bucket_grants {
            self.grant(Section::BucketGrants.at(key), Subject::Bucket(it.bucket.clone()), &it.role, &it.actions);
        }
        for (key, it) in &self.spec.queue_grants {
            self.grant(Section::QueueGrants.at(key), Subject::Queue(it.queue.clone()), &it.role, &it.actions);
        }
        for (key, it) in &self.spec.topic_grants {
            self.grant(Section::TopicGrants.at(key), Subject::Topic(it.topic.clone()), &it.role, &it.actions);
        }
        for (key, it) in &self.spec.key_grants {
            self.grant(Section::KeyGrants.at(key), Subject::Key(it.key.clone()), &it.role, &it.operations);
        }
    }

    fn grant(&mut self, at: Address, host: Subject, role: &Reference, actions: &[String]) {
        let role = self.resolve(Section::Roles, role);
        for action in actions {
            let grant = host.field(Part::Grant { principal: role.clone(), action: action.clone() });
            let is_granted = !self.aws.facts_about(&grant).is_empty();
            self.require(&at, "statements", grant, is_granted);
        }
    }

    /// The service's revision has the role, and so has every task that is not stopping.
    fn services(&mut self) {
        for (key, wanted) in &self.spec.services {
            let (ecs, name) = (&self.aws.ecs, &wanted.service_name);
            let service = ecs.services.get(name).expect("a spec names only services that exist");
            let running = service.tasks.iter().filter(|task| task.stop.is_none()).map(|task| &task.revision);
            let revisions: Vec<_> =
                running.chain([&service.view.task_definition]).map(|arn| ecs.revision(arn)).collect();
            for (field, role) in RoleField::ALL.into_iter().zip([&wanted.task_role, &wanted.execution_role]) {
                let Some(role) = role.as_ref().map(|role| self.resolve(Section::Roles, role)) else { continue };
                let holds = revisions.iter().all(|revision| revision.roles.get(&field) == Some(&role));
                let field = Subject::Service(name.clone()).field(Part::RoleOf(field.noun().into()));
                self.require(&Section::Services.at(key), "role", field, holds);
            }
        }
    }

    fn groups(&mut self) {
        for (key, wanted) in &self.spec.auto_scaling_groups {
            let (name, profile) =
                (&wanted.group_name, self.resolve(Section::InstanceProfiles, &wanted.instance_profile));
            let field = Subject::Group(name.clone()).field(Part::InstanceProfile);
            let has_no_odd_member = self.aws.facts_about(&field).len() == 1;
            let holds = self.aws.launch_profile(name) == Some(profile) && has_no_odd_member;
            self.require(&Section::AutoScalingGroups.at(key), "profile", field, holds);
        }
    }

    fn attachment(&mut self, at: &Address, principal: &Principal, policy: &str) {
        let field = Subject::attachment(principal, policy).field(Part::Main);
        self.require(at, "policies", field, self.aws.is_attached(principal, policy));
    }

    fn instance_profile(&mut self, at: &Address, id: &String, wanted: Option<&Reference>) {
        let wanted = wanted.map(|profile| self.resolve(Section::InstanceProfiles, profile));
        let holds = self.aws.ec2.instances.get(id).is_some_and(|instance| {
            instance.profile() == wanted.as_deref() && (wanted.is_none() || instance.is_associated(self.aws.now))
        });
        self.require(at, "profile", Subject::Instance(id.clone()).field(Part::InstanceProfile), holds);
    }

    fn tags(&mut self, at: &Address, subject: &Subject, own: &Tags) {
        let Some(found) = self.aws.tags_of(subject) else { return };
        let mut wanted = self.spec.tags.clone();
        wanted.extend(own.clone());
        let keys: BTreeSet<_> = wanted.keys().chain(found.keys()).filter(|key| !key.starts_with("settle:")).collect();
        // An adoption keeps the tags that it finds, also on what a create of ours made after its rollback.
        let was_made_late =
            self.world.audit.deployments.values().any(|record| record.late_creates.contains_key(subject));
        for key in keys.into_iter().filter(|key| wanted.contains_key(*key) || !was_made_late) {
            self.require(at, "tags", subject.field(Part::Tag(key.clone())), found.get(key) == wanted.get(key));
        }
    }

    fn require(&mut self, at: &Address, what: &'static str, field: Field, holds: bool) {
        if !holds {
            self.differences.push(Difference { field: Some(field), address: at.clone(), what });
        }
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
        let section = match address.section {
            Section::Policies => &self.outputs.policies,
            Section::Roles => &self.outputs.roles,
            _ => &self.outputs.instance_profiles,
        };
        section.get(&address.key).map(|named| named.arn.clone()).unwrap_or_default()
    }
}
