//! What the planner asks about AWS, and the answers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use settle_spec::{PolicyDocument, Principal, Tags, name_in_arn};

use super::{
    attachment::Attached,
    aws::{
        AlarmView, AwsError, GroupView, InstanceDetails, InstanceView, PolicyView, PrincipalView, ProfileView, Quotas,
        RoleView, ServiceName, ServiceView, TemplateView,
    },
    function::FunctionFacts,
    group::{GroupFacts, ProfileMention},
    key_grant::KeyFacts,
    service::RevisionFacts,
    target::Target,
    time::Time,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    Quotas,
    Role(String),
    /// Their names.
    InlinePolicies(String),
    InlinePolicy {
        role: String,
        name: String,
    },
    IdentityProvider(String),
    Principal(Principal),
    Attached(Principal),
    PolicyNames,
    PolicyExists(String),
    PolicyWithDocument(String),
    /// The document alone, of a policy that the deployment does not own.
    PolicyText(String),
    Profile(String),
    Instances,
    InstanceDetails,
    /// That of the group with this key.
    LaunchTemplate(String),
    /// That of this VPC.
    DefaultSecurityGroup(String),
    Function(String),
    Bucket(String),
    Queue(String),
    Topic(String),
    Key(String),
    Service(ServiceName),
    /// A task definition, by its ARN.
    Revision(String),
    Clusters,
    /// Those of this cluster that `ManagedServices` lists.
    ListedServices(String),
    Group(String),
    AllGroups,
    ProfileMentions,
    Claimant(Target),
    /// Those under `options.bake`.
    Alarms,
    RoleLastUsed(String),
}

/// What is absent from a map does not exist, or was not asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Observed {
    pub answered: BTreeSet<Question>,
    pub quotas: Quotas,
    pub roles: BTreeMap<Target, RoleView>,
    /// Roles that were read, but that a stuck run may have deleted. Only [`Observed::corrected`] fills this.
    #[serde(skip)]
    pub roles_in_doubt: BTreeMap<Target, RoleView>,
    pub inline_policies: BTreeMap<Target, BTreeMap<String, PolicyDocument>>,
    pub inline_policy_names: BTreeMap<String, Vec<String>>,
    pub absent_identity_providers: BTreeSet<String>,
    pub principals: BTreeMap<Target, PrincipalView>,
    pub attached: BTreeMap<Target, Attached>,
    /// The existing customer managed policies that have a name which the spec asks for.
    pub policy_arns: Vec<String>,
    pub policies: BTreeMap<String, PolicyView>,
    pub documents: BTreeMap<String, PolicyDocument>,
    pub policy_texts: BTreeMap<String, PolicyDocument>,
    pub profiles: BTreeMap<Target, ProfileView>,
    pub instances: BTreeMap<String, InstanceView>,
    pub instance_details: BTreeMap<String, InstanceDetails>,
    pub launch_templates: BTreeMap<String, TemplateView>,
    pub default_security_groups: BTreeMap<String, String>,
    pub functions: BTreeMap<String, FunctionFacts>,
    /// `None` for a bucket without a policy.
    pub buckets: BTreeMap<String, Option<PolicyDocument>>,
    pub queues: BTreeMap<String, Option<PolicyDocument>>,
    pub topics: BTreeMap<String, Option<PolicyDocument>>,
    pub keys: BTreeMap<String, KeyFacts>,
    /// Those that the deployment manages.
    pub services: BTreeMap<Target, ServiceView>,
    pub revisions: BTreeMap<String, RevisionFacts>,
    pub clusters: Vec<String>,
    pub listed_services: Vec<ServiceView>,
    pub groups: BTreeMap<String, GroupFacts>,
    /// Without their members.
    pub all_groups: Vec<GroupView>,
    pub profile_mentions: Vec<ProfileMention>,
    /// The deployment that has claimed a function or an instance, or owns a role, policy or profile.
    pub claimants: BTreeMap<Target, String>,
    /// The other deployment that has begun to remove a role, policy or profile.
    pub removers: BTreeMap<Target, String>,
    /// Other people's resources that could not be read. The rest of a plan does not depend on them.
    pub denials: BTreeMap<Target, AwsError>,
    pub alarms: BTreeMap<String, AlarmView>,
    pub roles_last_used: BTreeMap<Target, Time>,
}

impl Question {
    pub fn role(name_or_arn: &str) -> Self {
        Self::Role(name_in_arn(name_or_arn).into())
    }

    pub fn profile(name_or_arn: &str) -> Self {
        Self::Profile(name_in_arn(name_or_arn).into())
    }
}

impl Observed {
    pub fn merge(&mut self, part: Self) {
        // Taken apart, so that a new field cannot be forgotten here.
        let Self {
            answered,
            quotas,
            roles,
            roles_in_doubt: _,
            inline_policies,
            principals,
            attached,
            policy_arns,
            policies,
            documents,
            policy_texts,
            profiles,
            instances,
            functions,
            buckets,
            claimants,
            inline_policy_names,
            absent_identity_providers,
            instance_details,
            launch_templates,
            default_security_groups,
            removers,
            denials,
            alarms,
            roles_last_used,
            queues,
            topics,
            keys,
            services,
            revisions,
            clusters,
            listed_services,
            groups,
            all_groups,
            profile_mentions,
        } = self;
        if part.answered.contains(&Question::Quotas) {
            *quotas = part.quotas;
        }
        policy_arns.extend(part.policy_arns);
        answered.extend(part.answered);
        roles.extend(part.roles);
        for (role, documents) in part.inline_policies {
            inline_policies.entry(role).or_default().extend(documents);
        }
        inline_policy_names.extend(part.inline_policy_names);
        absent_identity_providers.extend(part.absent_identity_providers);
        instance_details.extend(part.instance_details);
        launch_templates.extend(part.launch_templates);
        default_security_groups.extend(part.default_security_groups);
        removers.extend(part.removers);
        denials.extend(part.denials);
        alarms.extend(part.alarms);
        roles_last_used.extend(part.roles_last_used);
        principals.extend(part.principals);
        attached.extend(part.attached);
        policies.extend(part.policies);
        documents.extend(part.documents);
        policy_texts.extend(part.policy_texts);
        profiles.extend(part.profiles);
        instances.extend(part.instances);
        functions.extend(part.functions);
        buckets.extend(part.buckets);
        queues.extend(part.queues);
        topics.extend(part.topics);
        keys.extend(part.keys);
        services.extend(part.services);
        revisions.extend(part.revisions);
        clusters.extend(part.clusters);
        listed_services.extend(part.listed_services);
        groups.extend(part.groups);
        all_groups.extend(part.all_groups);
        profile_mentions.extend(part.profile_mentions);
        claimants.extend(part.claimants);
    }

    pub fn role(&self, name_or_arn: &str) -> Option<&RoleView> {
        self.roles.get(&Target::role(name_or_arn))
    }

    pub fn profile(&self, name_or_arn: &str) -> Option<&ProfileView> {
        self.profiles.get(&Target::profile(name_or_arn))
    }

    /// The role, unless another deployment has begun to remove it.
    pub fn lasting_role(&self, arn: &str) -> Option<&RoleView> {
        self.role(arn).filter(|_| !self.removers.contains_key(&Target::role(arn)))
    }

    pub fn lasting_profile(&self, arn: &str) -> Option<&ProfileView> {
        self.profile(arn).filter(|_| !self.removers.contains_key(&Target::profile(arn)))
    }

    /// The tags of a role, policy or profile that was read.
    pub fn tags_of(&self, target: &Target) -> Option<&Tags> {
        let policy = || self.policies.values().find(|view| Target::policy(&view.arn) == *target).map(|view| &view.tags);
        let role = self.roles.get(target).map(|view| &view.tags);
        role.or(self.profiles.get(target).map(|view| &view.tags)).or_else(policy)
    }

    pub fn policy_named(&self, name: &str) -> Option<&PolicyView> {
        self.policies.get(self.policy_arns.iter().find(|arn| name_in_arn(arn).eq_ignore_ascii_case(name))?)
    }
}
