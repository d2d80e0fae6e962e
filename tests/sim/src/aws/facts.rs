//! The account as lines of text, so that two moments or two accounts can be compared.
//!
//! Left out is what no rollback can or need restore: old policy versions, function versions without an alias,
//! and terminated instances.

use settle_core::ports::Taggable;
use settle_spec::{Principal, Tags};

use super::{Aws, documents::one_or_many, folded};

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

    /// The entity that takes one write at a time.
    pub fn lock(&self) -> Option<String> {
        match self {
            Self::Role(name) => Some(format!("role {name}")),
            Self::Attachment(principal, _) => Some(principal.to_string()),
            Self::Policy(name) => Some(format!("policy {name}")),
            Self::Bucket(name) => Some(format!("bucket {name}")),
            Self::Profile(_) | Self::Instance(_) | Self::Launch(_) | Self::Function(_) => None,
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
        let living = self.ec2.instances.all().filter(|(_, instance)| !instance.state(self.now).is_ending());
        subjects.extend(living.map(|(id, _)| Subject::Instance(id.clone())));
        subjects.extend(self.functions.keys().cloned().map(Subject::Function));
        subjects.extend(self.buckets.all().map(|(name, _)| Subject::Bucket(name.clone())));
        subjects
    }

    pub fn tags_of(&self, subject: &Subject) -> Option<&Tags> {
        match subject {
            Subject::Role(name) => self.roles.get(name).map(|role| &role.tags),
            Subject::Policy(name) => self.policies.get(name).map(|policy| &policy.tags),
            Subject::Profile(name) => self.profiles.get(name).map(|profile| &profile.tags),
            Subject::Instance(id) => self.ec2.instances.get(id).map(|instance| &instance.tags),
            Subject::Launch(token) => self.tags_of(&Subject::Instance(self.ec2.launched_with(token).pop()?)),
            Subject::Attachment(..) | Subject::Function(_) | Subject::Bucket(_) => None,
        }
    }

    /// The deployment that its tags name.
    pub fn owner(&self, subject: &Subject) -> Option<&str> {
        self.tags_of(subject)?.get("settle:deployment").map(String::as_str)
    }

    pub fn facts_of(&self, subject: &Subject) -> Vec<String> {
        let (name, mut facts) = match subject {
            Subject::Role(name) => (name, self.role_facts(name)),
            Subject::Policy(name) => (name, self.policy_facts(name)),
            Subject::Profile(name) => (name, self.profile_facts(name)),
            Subject::Instance(id) => (id, self.instance_facts(id)),
            Subject::Function(name) => (name, self.function_facts(name)),
            Subject::Bucket(name) => (name, self.bucket_facts(name)),
            Subject::Attachment(principal, policy) => {
                return Vec::from_iter(
                    self.is_attached(principal, policy).then(|| format!("{principal} has {policy}")),
                );
            }
            Subject::Launch(token) => {
                let launched = self.ec2.launched_with(token).into_iter();
                return launched.flat_map(|id| self.facts_of(&Subject::Instance(id))).collect();
            }
        };
        if let Some(tags) = self.tags_of(subject).filter(|_| !facts.is_empty()) {
            facts.extend(tags.iter().map(|(key, value)| format!("{name}: tag {key}={value}")));
        }
        facts
    }

    fn role_facts(&self, name: &String) -> Vec<String> {
        let Some(role) = self.roles.get(name) else { return Vec::new() };
        let settings = &role.settings;
        let mut facts = vec![
            format!("{name}: is {}, for {} s, {:?}", role.arn, settings.max_session_duration, settings.description),
            format!("{name}: boundary {:?}", settings.permissions_boundary),
            format!("{name}: trust {}", self.with_arns(&settings.trust.0, |_, _| true)),
        ];
        facts.extend(role.inline.iter().map(|(key, document)| format!("{name}: inline {key} {}", document.0)));
        facts
    }

    fn policy_facts(&self, name: &String) -> Vec<String> {
        let policy = self.policies.get(name);
        Vec::from_iter(policy.map(|it| format!("{name}: is {}, {:?}, {}", it.arn, it.description, it.document().0)))
    }

    fn profile_facts(&self, name: &String) -> Vec<String> {
        Vec::from_iter(self.profiles.get(name).map(|it| format!("{name}: is {}, holds {:?}", it.arn, it.role)))
    }

    fn instance_facts(&self, id: &String) -> Vec<String> {
        // One that EC2 will end before it ever runs is not worth a fact.
        let Some(instance) = self.ec2.instances.get(id).filter(|it| it.ends_at.is_none()) else { return Vec::new() };
        let (launch, settings) = (&instance.launch, &instance.launch.settings);
        let mut groups = instance.security_groups.clone();
        groups.sort();
        vec![
            format!("{id}: is {:?} {:?} in {:?}", launch.instance_type, settings.image_id, launch.subnet),
            format!("{id}: boots with {:?} {:?} {:?}", settings.key_name, settings.user_data, settings.root_volume),
            format!("{id}: groups {groups:?}"),
            format!("{id}: profile {:?}", instance.profile()),
        ]
    }

    fn function_facts(&self, name: &String) -> Vec<String> {
        let Some(function) = self.functions.get(name) else { return Vec::new() };
        let aliases = function.aliased().map(|(alias, it)| (alias.as_str(), it));
        let served = std::iter::once(("$LATEST", function.target())).chain(aliases);
        served
            .flat_map(|(at, it)| {
                [format!("{name}:{at} role {}", it.role), format!("{name}:{at} release {}", it.release)]
            })
            .collect()
    }

    /// One for each principal, action and resource, however the statements group them.
    fn bucket_facts(&self, name: &String) -> Vec<String> {
        let Some(Some(stored)) = self.buckets.get(name) else { return Vec::new() };
        let policy = self.with_arns(stored, |_, _| true);
        let mut facts = Vec::new();
        for statement in one_or_many(&policy["Statement"]) {
            for principal in one_or_many(statement["Principal"].get("AWS").unwrap_or(&statement["Principal"])) {
                for action in one_or_many(&statement["Action"]) {
                    let (effect, condition) = (&statement["Effect"], &statement["Condition"]);
                    let grant =
                        |resource| format!("{name}: {effect} {principal} {action} on {resource} if {condition}");
                    facts.extend(one_or_many(&statement["Resource"]).iter().map(grant));
                }
            }
        }
        facts
    }
}
