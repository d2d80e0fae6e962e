//! What a reader has found, in IAM's terms.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use settle_spec::{Account, Arn, PolicyDocument, PrincipalKind, Seconds, Tags, name_in_arn};

use crate::refusal::Refusal;

#[derive(Debug, Default)]
pub struct Found {
    pub roles: Vec<Role>,
    pub policies: Vec<Policy>,
    pub profiles: Vec<Profile>,
    /// On roles, users and groups that are not imported themselves.
    pub attachments: Vec<Attachment>,
    /// The documents of attached policies that are not imported, by ARN. They tell what the boundary would take.
    pub other_policies: BTreeMap<String, PolicyDocument>,
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Debug)]
pub struct Entity {
    /// Terraform's address, or else the ARN.
    pub address: String,
    pub arn: String,
    /// What its key could be made of, the best first.
    pub key_choices: Vec<String>,
    pub tags: Tags,
}

#[derive(Debug)]
pub struct Role {
    pub entity: Entity,
    pub trust: PolicyDocument,
    pub description: String,
    pub max_session_duration: Option<Seconds>,
    pub boundary: Option<String>,
    pub policies: BTreeSet<String>,
    pub inline_policies: BTreeMap<String, PolicyDocument>,
}

#[derive(Debug)]
pub struct Policy {
    pub entity: Entity,
    pub description: String,
    pub document: PolicyDocument,
}

#[derive(Debug)]
pub struct Profile {
    pub entity: Entity,
    /// The role's name. Empty if it has none.
    pub role: String,
}

/// One policy on one role, user or group.
#[derive(Debug)]
pub struct Attachment {
    pub address: String,
    pub kind: PrincipalKind,
    pub target: String,
    pub policy: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Skipped {
    pub address: String,
    pub reason: String,
}

impl Entity {
    pub fn name(&self) -> &str {
        name_in_arn(&self.arn)
    }

    /// Why no deployment may take it, if that is so.
    pub fn obstacle(&self) -> Option<&'static str> {
        if Arn::parse(&self.arn).is_none() {
            Some("it has no ARN")
        } else if ["/aws-service-role/", "/aws-reserved/"].iter().any(|path| self.arn.contains(path)) {
            Some("AWS manages it")
        } else if self.tags.keys().any(|key| key.starts_with("settle:")) {
            Some("settle manages it already")
        } else {
            None
        }
    }
}

impl Found {
    pub fn entities(&self) -> impl Iterator<Item = &Entity> {
        let roles = self.roles.iter().map(|role| &role.entity);
        let policies = self.policies.iter().map(|policy| &policy.entity);
        policies.chain(roles).chain(self.profiles.iter().map(|profile| &profile.entity))
    }

    pub fn role(&self, name: &str) -> Option<&Role> {
        self.roles.iter().find(|role| role.entity.name().eq_ignore_ascii_case(name))
    }

    pub fn note_skipped(&mut self, address: &str, reason: &str) {
        self.skipped.push(Skipped { address: address.into(), reason: reason.into() });
    }

    /// Takes an entity out. A policy's document is still needed to judge the roles that have it.
    pub fn skip(&mut self, arn: &str, reason: &str) {
        let Some(address) = self.entities().find(|entity| entity.arn == arn).map(|entity| entity.address.clone())
        else {
            return;
        };
        self.note_skipped(&address, reason);
        self.roles.retain(|role| role.entity.arn != arn);
        self.profiles.retain(|profile| profile.entity.arn != arn);
        let policies = self.policies.extract_if(.., |policy| policy.entity.arn == arn);
        self.other_policies.extend(policies.map(|policy| (policy.entity.arn, policy.document)));
    }

    pub(crate) fn skip_attachments(&mut self, reason: &str) {
        for attachment in std::mem::take(&mut self.attachments) {
            self.note_skipped(&attachment.address, reason);
        }
    }

    pub(crate) fn skip_profiles_without_role(&mut self) {
        let orphans = self.profiles.iter().filter(|profile| self.role(&profile.role).is_none());
        for arn in orphans.map(|profile| profile.entity.arn.clone()).collect::<Vec<_>>() {
            self.skip(&arn, "it holds no role that is imported");
        }
    }

    /// The policies on each target, by its ARN.
    pub(crate) fn attachments_by_target(&self) -> BTreeMap<&str, (PrincipalKind, BTreeSet<&String>)> {
        let mut targets = BTreeMap::new();
        for Attachment { kind, target, policy, .. } in &self.attachments {
            targets.entry(target.as_str()).or_insert((*kind, BTreeSet::new())).1.insert(policy);
        }
        targets
    }

    /// The entries that the spec will have.
    pub(crate) fn count(&self) -> usize {
        self.entities().count() + self.attachments_by_target().len()
    }

    /// The one account that everything is in. IAM has no regions, so any region will do.
    pub(crate) fn account(&self) -> Result<Account, Refusal> {
        let arns = self.entities().map(|entity| &entity.arn).chain(self.attachments.iter().map(|it| &it.target));
        let accounts: BTreeSet<_> =
            arns.filter_map(|arn| Arn::parse(arn)).map(|arn| (arn.partition, arn.account)).collect();
        match Vec::from_iter(accounts)[..] {
            [(partition, id)] => Ok(Account { partition: partition.into(), id: id.into(), ..Account::placeholder() }),
            [] => {
                let about_iam =
                    self.skipped.iter().filter(|it| it.address.contains("aws_iam_") || it.address.starts_with("arn:"));
                let reasons: Vec<_> = about_iam.take(5).map(|it| format!("{}: {}", it.address, it.reason)).collect();
                let hint = if reasons.is_empty() {
                    "it takes IAM roles, policies, instance profiles and attachments".into()
                } else {
                    reasons.join("; ")
                };
                Err(Refusal::new("there is nothing to import", hint))
            }
            ref several => {
                let ids: Vec<_> = several.iter().map(|(_, id)| *id).collect();
                let message =
                    format!("these resources are in the accounts {}, and a deployment is in one", ids.join(" and "));
                Err(Refusal::new(message, "import each account's with --select"))
            }
        }
    }
}
