//! What the planner asks about AWS, and the answers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use settle_spec::{PolicyDocument, Principal, name_in_arn};

use super::{
    attachment::Attached,
    aws::{InstanceView, PolicyView, PrincipalView, ProfileView, Quotas, RoleView},
    function::FunctionFacts,
    target::Target,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    Quotas,
    Role(String),
    InlinePolicies(String),
    Principal(Principal),
    Attached(Principal),
    PolicyNames,
    PolicyExists(String),
    PolicyWithDocument(String),
    Profile(String),
    Instances,
    Function(String),
    Bucket(String),
    Claimant(Target),
}

/// What is absent from a map does not exist, or was not asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Observed {
    pub answered: BTreeSet<Question>,
    pub quotas: Quotas,
    pub roles: BTreeMap<Target, RoleView>,
    pub inline_policies: BTreeMap<Target, BTreeMap<String, PolicyDocument>>,
    pub principals: BTreeMap<Target, PrincipalView>,
    pub attached: BTreeMap<Target, Attached>,
    /// The existing customer managed policies that have a name which the spec asks for.
    pub policy_arns: Vec<String>,
    pub policies: BTreeMap<String, PolicyView>,
    pub documents: BTreeMap<String, PolicyDocument>,
    pub profiles: BTreeMap<Target, ProfileView>,
    pub instances: BTreeMap<String, InstanceView>,
    pub functions: BTreeMap<String, FunctionFacts>,
    /// `None` for a bucket without a policy.
    pub buckets: BTreeMap<String, Option<PolicyDocument>>,
    /// The deployment that has claimed a function or an instance, or owns a role, policy or profile.
    pub claimants: BTreeMap<Target, String>,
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
            inline_policies,
            principals,
            attached,
            policy_arns,
            policies,
            documents,
            profiles,
            instances,
            functions,
            buckets,
            claimants,
        } = self;
        if part.answered.contains(&Question::Quotas) {
            *quotas = part.quotas;
        }
        policy_arns.extend(part.policy_arns);
        answered.extend(part.answered);
        roles.extend(part.roles);
        inline_policies.extend(part.inline_policies);
        principals.extend(part.principals);
        attached.extend(part.attached);
        policies.extend(part.policies);
        documents.extend(part.documents);
        profiles.extend(part.profiles);
        instances.extend(part.instances);
        functions.extend(part.functions);
        buckets.extend(part.buckets);
        claimants.extend(part.claimants);
    }

    pub fn role(&self, name_or_arn: &str) -> Option<&RoleView> {
        self.roles.get(&Target::role(name_or_arn))
    }

    pub fn profile(&self, name_or_arn: &str) -> Option<&ProfileView> {
        self.profiles.get(&Target::profile(name_or_arn))
    }

    pub fn policy_named(&self, name: &str) -> Option<&PolicyView> {
        self.policies.get(self.policy_arns.iter().find(|arn| name_in_arn(arn).eq_ignore_ascii_case(name))?)
    }
}
