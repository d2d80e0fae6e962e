//! The account as lines of text, so that two moments or two accounts can be compared.
//!
//! Left out is what no rollback can or need restore: old policy versions, function versions without an alias,
//! revisions and template versions that nothing runs, and terminated instances. A group's members are part of the group.

use serde_json::Value;
use settle_core::ports::{LATEST, LaunchSettings, RoleSettings, Taggable};
use settle_spec::{Principal, Tags};

use super::{Aws, Facts, Field, Fields, LaunchRequest, Part, documents::one_or_many, folded};

/// What one write is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Role(String),
    Policy(String),
    Profile(String),
    Attachment(Principal, String),
    Instance(String),
    /// Whatever was launched with this client token.
    Launch(String),
    Function(String),
    Bucket(String),
    Queue(String),
    Topic(String),
    Key(String),
    Service(String),
    Group(String),
}

impl Subject {
    pub fn role(name: &str) -> Self {
        Self::Role(folded(name))
    }

    pub fn policy(name_or_arn: &str) -> Self {
        Self::Policy(folded(name_or_arn))
    }

    pub fn profile(name: &str) -> Self {
        Self::Profile(folded(name))
    }

    pub fn attachment(principal: &Principal, policy: &str) -> Self {
        Self::Attachment(Principal { kind: principal.kind, name: folded(&principal.name) }, policy.into())
    }

    pub fn of(entity: &Taggable) -> Self {
        match entity {
            Taggable::Role(name) => Self::role(name),
            Taggable::Policy(arn) => Self::policy(arn),
            Taggable::Profile(name) => Self::profile(name),
        }
    }

    /// For an attachment, the name of its principal.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Attachment(Principal { name, .. }, _)
            | Self::Role(name)
            | Self::Policy(name)
            | Self::Profile(name)
            | Self::Instance(name)
            | Self::Launch(name)
            | Self::Function(name)
            | Self::Queue(name)
            | Self::Topic(name)
            | Self::Key(name)
            | Self::Service(name)
            | Self::Group(name)
            | Self::Bucket(name) => name,
        }
    }

    /// Whether it is what grants are made on.
    pub(crate) fn is_host(&self) -> bool {
        matches!(self, Self::Bucket(_) | Self::Queue(_) | Self::Topic(_) | Self::Key(_))
    }

    /// The entity that takes one write at a time.
    pub fn lock(&self) -> Option<String> {
        match self {
            Self::Role(name) => Some(format!("role {name}")),
            Self::Attachment(principal, _) => Some(principal.to_string()),
            Self::Policy(name) => Some(format!("policy {name}")),
            Self::Bucket(name) => Some(format!("bucket {name}")),
            Self::Queue(name) => Some(format!("queue {name}")),
            Self::Topic(name) => Some(format!("topic {name}")),
            Self::Service(name) => Some(format!("service {name}")),
            Self::Group(name) => Some(format!("Auto Scaling group {name}")),
            Self::Profile(_) | Self::Instance(_) | Self::Launch(_) | Self::Function(_) | Self::Key(_) => None,
        }
    }
}

impl Aws {
    /// Sorted.
    pub fn facts(&self) -> Vec<String> {
        let mut facts: Vec<_> = self.subjects().iter().flat_map(|subject| self.facts_of(subject)).collect();
        facts.sort();
        facts
    }

    /// The facts with every generated name and id replaced by its address in the spec.
    pub fn anonymous_facts(&self) -> Vec<String> {
        let mut names = Vec::new();
        for subject in self.subjects() {
            let Some(address) = self.tags_of(&subject).and_then(|tags| tags.get("settle:resource")) else { continue };
            if let Subject::Role(name) | Subject::Policy(name) | Subject::Profile(name) | Subject::Instance(name) =
                subject
            {
                let stem = name.rfind('-').filter(|_| name.len() > 9).map_or(name.as_str(), |end| &name[..end]);
                names.push((name.clone(), format!("{stem}<{address}>")));
            }
        }
        let facts = self.facts().into_iter().filter(|fact| !fact.contains("tag settle:token"));
        let anonymous = |fact: String| names.iter().fold(fact, |fact, (name, address)| fact.replace(name, address));
        let mut facts: Vec<_> = facts.map(anonymous).collect();
        facts.sort();
        facts
    }

    pub fn subjects(&self) -> Vec<Subject> {
        let mut subjects: Vec<_> = self.roles.all().map(|(name, _)| Subject::Role(name.clone())).collect();
        subjects.extend(self.policies.all().map(|(name, _)| Subject::Policy(name.clone())));
        subjects.extend(self.profiles.all().map(|(name, _)| Subject::Profile(name.clone())));
        for (principal, policies) in self.attached.all() {
            subjects.extend(policies.iter().map(|policy| Subject::attachment(principal, policy)));
        }
        let living = self
            .ec2
            .instances
            .all()
            .filter(|(_, instance)| !instance.state(self.now).is_ending() && instance.group().is_none());
        subjects.extend(living.map(|(id, _)| Subject::Instance(id.clone())));
        subjects.extend(self.functions.keys().cloned().map(Subject::Function));
        subjects.extend(self.buckets.all().map(|(name, _)| Subject::Bucket(name.clone())));
        subjects.extend(self.queues.all().map(|(name, _)| Subject::Queue(name.clone())));
        subjects.extend(self.topics.all().map(|(name, _)| Subject::Topic(name.clone())));
        subjects.extend(self.keys.all().map(|(id, _)| Subject::Key(id.clone())));
        subjects.extend(self.ecs.services.all().map(|(name, _)| Subject::Service(name.clone())));
        subjects.extend(self.groups.all().map(|(name, _)| Subject::Group(name.clone())));
        subjects
    }

    /// What a write to the instance is about.
    pub(crate) fn subject_of_instance(&self, id: &str) -> Subject {
        let group = self.ec2.instances.get(&id.into()).and_then(|instance| instance.group());
        group.cloned().map_or_else(|| Subject::Instance(id.into()), Subject::Group)
    }

    pub fn tags_of(&self, subject: &Subject) -> Option<&Tags> {
        match subject {
            Subject::Role(name) => self.roles.get(name).map(|role| &role.tags),
            Subject::Policy(name) => self.policies.get(name).map(|policy| &policy.tags),
            Subject::Profile(name) => self.profiles.get(name).map(|profile| &profile.tags),
            Subject::Instance(id) => self.ec2.instances.get(id).map(|instance| &instance.tags),
            Subject::Launch(token) => self.tags_of(&Subject::Instance(self.ec2.launched_with(token).pop()?)),
            _ => None,
        }
    }

    /// The deployment that its tags name.
    pub fn owner(&self, subject: &Subject) -> Option<&str> {
        self.tags_of(subject)?.get("settle:deployment").map(String::as_str)
    }

    pub fn facts_of(&self, subject: &Subject) -> Vec<String> {
        self.fields_of(subject).0.into_values().flatten().collect()
    }

    pub(crate) fn exists(&self, subject: &Subject) -> bool {
        !self.fields_of(subject).0.is_empty()
    }

    pub(crate) fn facts_about(&self, field: &Field) -> Facts {
        self.fields_of(&field.subject).get(field)
    }

    /// The whole account.
    pub(crate) fn fields(&self) -> Fields {
        Fields(self.subjects().iter().flat_map(|subject| self.fields_of(subject).0).collect())
    }

    pub(crate) fn fields_of(&self, subject: &Subject) -> Fields {
        let mut facts = match subject {
            Subject::Role(name) => self.role_facts(name),
            Subject::Policy(name) => self.policy_facts(name),
            Subject::Profile(name) => self.profile_facts(name),
            Subject::Instance(id) => self.instance_facts(id),
            Subject::Function(name) => self.function_facts(name),
            Subject::Bucket(name) => self.policy_facts_of_host(name, self.buckets.get(name).and_then(Option::as_ref)),
            Subject::Queue(name) => self.policy_facts_of_host(name, self.queues.get(name).and_then(Option::as_ref)),
            Subject::Topic(name) => self.policy_facts_of_host(name, self.topics.get(name).and_then(Option::as_ref)),
            Subject::Key(id) => self.key_facts(id),
            Subject::Service(name) => self.service_facts(name),
            Subject::Group(name) => self.group_facts(name),
            Subject::Attachment(principal, policy) => self.attachment_facts(principal, policy),
            Subject::Launch(token) => {
                let instances = self.ec2.launched_with(token).into_iter().map(Subject::Instance);
                return Fields(instances.flat_map(|instance| self.fields_of(&instance).0).collect());
            }
        };
        if let Some(tags) = self.tags_of(subject).filter(|_| !facts.is_empty()) {
            let name = subject.name();
            facts
                .extend(tags.iter().map(|(key, value)| (Part::Tag(key.clone()), format!("{name}: tag {key}={value}"))));
        }
        facts.sort();
        let mut fields = Fields::default();
        for (part, fact) in facts {
            fields.0.entry(subject.field(part)).or_default().push(fact);
        }
        fields
    }

    fn role_facts(&self, name: &String) -> Vec<(Part, String)> {
        let Some(role) = self.roles.get(name) else { return Vec::new() };
        let RoleSettings { trust, description, max_session_duration, permissions_boundary } = &*role.settings;
        let mut facts = vec![
            (Part::Main, format!("{name}: is {}, for {max_session_duration} s, {description:?}", role.arn)),
            (Part::Boundary, format!("{name}: boundary {permissions_boundary:?}")),
            (Part::Trust, format!("{name}: trust {}", self.with_arns(&trust.0, |_, _| true))),
        ];
        for (key, document) in role.inline.iter() {
            facts.push((Part::InlinePolicy(key.clone()), format!("{name}: inline {key} {}", document.0)));
        }
        facts
    }

    fn policy_facts(&self, name: &String) -> Vec<(Part, String)> {
        let Some(policy) = self.policies.get(name) else { return Vec::new() };
        // Its document is long and names our tags, which would mislead a search for them.
        if policy.arn == self.own(crate::account::BOUNDARY) {
            return vec![(Part::Main, format!("{name}: has version {}", policy.default))];
        }
        vec![(Part::Main, format!("{name}: is {}, {:?}, {}", policy.arn, policy.description, policy.document().0))]
    }

    fn profile_facts(&self, name: &String) -> Vec<(Part, String)> {
        let Some(profile) = self.profiles.get(name) else { return Vec::new() };
        vec![(Part::Main, format!("{name}: is {}, holds {:?}", profile.arn, profile.role))]
    }

    fn attachment_facts(&self, principal: &Principal, policy: &str) -> Vec<(Part, String)> {
        Vec::from_iter(self.is_attached(principal, policy).then(|| (Part::Main, format!("{principal} has {policy}"))))
    }

    fn instance_facts(&self, id: &String) -> Vec<(Part, String)> {
        // One that EC2 will end before it ever runs is not worth a fact.
        let Some(instance) = self.ec2.instances.get(id).filter(|it| it.ends_at.is_none()) else { return Vec::new() };
        let LaunchRequest { instance_type, subnet, settings, .. } = &*instance.launch;
        let LaunchSettings { image_id, key_name, user_data, root_volume, .. } = settings;
        let mut groups = instance.security_groups.clone();
        groups.sort();
        vec![
            (Part::Main, format!("{id}: is {instance_type:?} {image_id:?} in {subnet:?}")),
            (Part::Main, format!("{id}: boots with {key_name:?} {user_data:?} {root_volume:?}")),
            (Part::SecurityGroups, format!("{id}: groups {groups:?}")),
            (Part::MetadataOptions, format!("{id}: metadata {:?}", instance.metadata)),
            (Part::InstanceProfile, format!("{id}: profile {:?}", instance.profile())),
        ]
    }

    fn function_facts(&self, name: &String) -> Vec<(Part, String)> {
        let Some(function) = self.functions.get(name) else { return Vec::new() };
        let aliases = function.aliased().map(|(alias, version)| (alias.as_str(), version));
        let mut facts = Vec::new();
        for (qualifier, served) in std::iter::once((LATEST, function.target())).chain(aliases) {
            facts.push((Part::RoleOf(qualifier.into()), format!("{name}:{qualifier} role {}", served.role)));
            facts.push((Part::ReleaseOf(qualifier.into()), format!("{name}:{qualifier} release {}", served.release)));
        }
        facts
    }

    /// One for each principal, action and resource, however the statements group them.
    pub(super) fn policy_facts_of_host(&self, name: &String, stored: Option<&Value>) -> Vec<(Part, String)> {
        let Some(stored) = stored else { return Vec::new() };
        let policy = self.with_arns(stored, |_, _| true);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut facts = Vec::new();
        for statement in one_or_many(&policy["Statement"]) {
            let (effect, condition) = (&statement["Effect"], &statement["Condition"]);
            for principal in one_or_many(statement["Principal"].get("AWS").unwrap_or(&statement["Principal"])) {
                for action in one_or_many(&statement["Action"]) {
                    for resource in one_or_many(&statement["Resource"]) {
                        let grant = Part::Grant { principal: text(principal), action: text(action) };
                        facts.push((
                            grant,
                            format!("{name}: {effect} {principal} {action} on {resource} if {condition}"),
                        ));
                    }
                }
            }
        }
        facts
    }
}
