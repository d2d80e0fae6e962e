//! What AWS shows, gathered for the planner.

mod answers;
mod questions;

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream::FuturesUnordered};
use questions::Question;
use serde::{Deserialize, Serialize};
use settle_spec::{PolicyDocument, name_in_arn};

use crate::{
    Env,
    limits::INVOCATION_BUDGET,
    planner::Scene,
    ports::{
        AliasView, AwsError, AwsResult, FunctionView, InstanceView, PolicyView, PrincipalView, ProfileView, Quotas,
        RoleView, VersionView,
    },
    store::AttachmentClaim,
    target::Target,
};

const CONCURRENT_READS: usize = 8;

/// What is absent from a map does not exist, or was not asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Observed {
    answered: BTreeSet<Question>,
    pub quotas: Quotas,
    pub roles: BTreeMap<Target, RoleView>,
    pub inline_policies: BTreeMap<Target, BTreeMap<String, PolicyDocument>>,
    pub principals: BTreeMap<Target, PrincipalView>,
    pub attached: BTreeMap<Target, Attached>,
    /// Of the customer managed policies whose names the spec fixes.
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attached {
    pub policies: Vec<String>,
    pub claims: Vec<AttachmentClaim>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FunctionFacts {
    pub latest: FunctionView,
    pub versions: Vec<VersionView>,
    pub aliases: Vec<AliasView>,
    /// Of the versions that managed aliases point to.
    pub fingerprints: BTreeMap<String, String>,
}

/// Asks whatever `observed` does not answer yet. On an error it keeps what it has, and can be called again.
pub async fn observe(env: &Env, scene: &Scene<'_>, observed: &mut Observed) -> AwsResult<()> {
    let stop_at = env.now().plus(INVOCATION_BUDGET);
    loop {
        // An answer may raise further questions, such as a function's role.
        let mut open: Vec<_> = questions::about(scene, observed).difference(&observed.answered).cloned().collect();
        if open.is_empty() {
            return Ok(());
        }
        // Mixed, so that the reads under way draw on different rate limits.
        open.sort_by_cached_key(|question| crate::digest::digest(question, 4));
        let (mut reads, mut failure) = (FuturesUnordered::new(), None);
        loop {
            while failure.is_none() && reads.len() < CONCURRENT_READS && !open.is_empty() {
                if env.now() >= stop_at {
                    failure = Some(AwsError::new("iam:GetRole", 400, "Throttling", "there is more to read than time"));
                }
                reads.extend(open.pop().map(|question| answers::answer(env, scene, question)));
            }
            match reads.next().await {
                Some(Ok(part)) => observed.merge(part),
                Some(Err(error)) => failure = failure.or(Some(error)),
                None => break,
            }
        }
        failure.map_or(Ok(()), Err)?;
    }
}

impl Observed {
    fn merge(&mut self, part: Self) {
        if part.answered.contains(&Question::Quotas) {
            self.quotas = part.quotas;
        }
        self.answered.extend(part.answered);
        self.roles.extend(part.roles);
        self.inline_policies.extend(part.inline_policies);
        self.principals.extend(part.principals);
        self.attached.extend(part.attached);
        self.policy_arns.extend(part.policy_arns);
        self.policies.extend(part.policies);
        self.documents.extend(part.documents);
        self.profiles.extend(part.profiles);
        self.instances.extend(part.instances);
        self.functions.extend(part.functions);
        self.buckets.extend(part.buckets);
        self.claimants.extend(part.claimants);
    }

    pub fn has_answers(&self) -> bool {
        !self.answered.is_empty()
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

impl Attached {
    pub fn has(&self, policy: &str) -> bool {
        self.policies.iter().any(|attached| attached == policy)
    }

    pub fn claim(&self, policy: &str) -> Option<&AttachmentClaim> {
        self.claims.iter().find(|claim| claim.policy == policy)
    }

    pub fn claimed_by<'a>(&'a self, claimant: &'a str) -> impl Iterator<Item = &'a String> {
        self.claims.iter().filter(move |claim| claim.claimants.contains(claimant)).map(|claim| &claim.policy)
    }

    pub fn is_claimed_by_others(&self, policy: &str, claimant: &str) -> bool {
        self.claim(policy).is_some_and(|claim| claim.claimants.iter().any(|other| other != claimant))
    }
}

impl FunctionFacts {
    pub fn role_of(&self, version: &str) -> Option<&str> {
        self.versions.iter().find(|view| view.version == version).map(|view| view.role.as_str())
    }

    /// The roles that an alias sends traffic to.
    pub fn roles_of<'a>(&'a self, alias: &'a AliasView) -> impl Iterator<Item = &'a str> {
        alias.weighted_versions.iter().chain([&alias.version]).filter_map(|version| self.role_of(version))
    }
}
