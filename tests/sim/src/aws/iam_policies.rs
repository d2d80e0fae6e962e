//! IAM's managed policies, their versions, and who has them attached.

use std::{collections::BTreeMap, sync::Arc};

use settle_core::ports::{AwsResult, NewEntity, PolicyVersion, PolicyView};
use settle_spec::{PolicyDocument, Principal, PrincipalKind, Tags};

use super::{Aws, Millis, documents::reordered, folded, refuse};

const MAX_VERSIONS: usize = 5;

#[derive(Clone)]
pub struct Policy {
    pub arn: String,
    pub description: String,
    pub versions: BTreeMap<u32, Arc<PolicyDocument>>,
    pub default: u32,
    /// Version numbers are never used twice.
    pub issued: u32,
    pub tags: Tags,
}

impl Policy {
    pub fn new(arn: String, description: &str, document: &PolicyDocument, tags: Tags) -> Self {
        let versions = BTreeMap::from([(1, Arc::new(PolicyDocument(reordered(&document.0))))]);
        Self { arn, description: description.into(), versions, default: 1, issued: 1, tags }
    }

    pub fn document(&self) -> &PolicyDocument {
        &self.versions[&self.default]
    }

    fn number(&self, version: &str) -> AwsResult<u32> {
        let number = version.strip_prefix('v').and_then(|digits| digits.parse().ok());
        let message = || format!("Policy {} version {version} does not exist or is not attachable.", self.arn);
        number.filter(|it| self.versions.contains_key(it)).map_or_else(|| refuse(404, "NoSuchEntity", message()), Ok)
    }
}

impl Aws {
    pub fn create_policy(&mut self, policy: &NewEntity, description: &str, document: &PolicyDocument) -> AwsResult<()> {
        let NewEntity { name, path, tags } = policy;
        if self.policies.get(&folded(name)).is_some() {
            let message = format!("A policy called {name} already exists. Duplicate names are not allowed.");
            return refuse(409, "EntityAlreadyExists", message);
        }
        let created = Policy::new(self.iam_arn("policy", path, name), description, document, tags.clone());
        self.policies.set(folded(name), self.now, Some(created));
        Ok(())
    }

    pub fn get_policy(&mut self, arn: &str) -> AwsResult<PolicyView> {
        let moment = self.seen_by_iam();
        let policy = self.policy_at(arn, moment)?;
        Ok(PolicyView {
            arn: policy.arn.clone(),
            description: policy.description.clone(),
            default_version: format!("v{}", policy.default),
            tags: policy.tags.clone(),
        })
    }

    pub fn customer_policies(&mut self) -> Vec<String> {
        let moment = self.seen_by_iam();
        let arns = self.policies.all_at(moment).map(|(_, policy)| &policy.arn);
        arns.filter(|arn| arn.contains(&self.account.id)).cloned().collect()
    }

    pub fn delete_policy(&mut self, arn: &str) -> AwsResult<()> {
        for moment in [self.now, self.seen_by_iam()] {
            let versions = self.policy_at(arn, moment)?.versions.len();
            if !self.holders_at(arn, moment).is_empty() {
                return refuse(409, "DeleteConflict", "Cannot delete a policy attached to entities.");
            }
            if versions > 1 {
                let message = "This policy has more than one version. Before you delete a policy, you must delete the \
                               policy's versions. The default version is deleted with the policy.";
                return refuse(409, "DeleteConflict", message);
            }
        }
        self.policies.set(folded(arn), self.now, None);
        Ok(())
    }

    pub fn policy_versions(&mut self, arn: &str) -> AwsResult<Vec<PolicyVersion>> {
        let moment = self.seen_by_iam();
        let policy = self.policy_at(arn, moment)?;
        let version = |number: &u32| PolicyVersion { id: format!("v{number}"), is_default: *number == policy.default };
        Ok(policy.versions.keys().rev().map(version).collect())
    }

    pub fn get_policy_version(&mut self, arn: &str, version: &str) -> AwsResult<PolicyDocument> {
        let moment = self.seen_by_iam();
        let policy = self.policy_at(arn, moment)?;
        Ok(policy.versions[&policy.number(version)?].as_ref().clone())
    }

    pub fn create_policy_version(&mut self, arn: &str, document: &PolicyDocument) -> AwsResult<String> {
        let policy = self.policy_at(arn, self.now)?;
        if policy.versions.len() >= MAX_VERSIONS {
            let message = "A managed policy can have up to 5 versions. Before you create a new version, you must \
                           delete an existing version.";
            return refuse(409, "LimitExceeded", message);
        }
        let number = policy.issued + 1;
        self.edit_policy(arn, |policy| {
            policy.versions.insert(number, Arc::new(PolicyDocument(reordered(&document.0))));
            (policy.default, policy.issued) = (number, number);
        })?;
        Ok(format!("v{number}"))
    }

    pub fn set_default_policy_version(&mut self, arn: &str, version: &str) -> AwsResult<()> {
        let number = self.policy_at(arn, self.now)?.number(version)?;
        self.edit_policy(arn, |policy| policy.default = number)
    }

    pub fn delete_policy_version(&mut self, arn: &str, version: &str) -> AwsResult<()> {
        let policy = self.policy_at(arn, self.now)?;
        let number = policy.number(version)?;
        if number == policy.default {
            return refuse(409, "DeleteConflict", "Cannot delete the default version of a policy.");
        }
        self.edit_policy(arn, |policy| drop(policy.versions.remove(&number)))
    }

    pub fn attach_policy(&mut self, principal: &Principal, arn: &str) -> AwsResult<()> {
        for moment in [self.now, self.seen_by_iam()] {
            self.principal_at(principal, moment)?;
            if self.policy_at(arn, moment).is_err() {
                return refuse(404, "NoSuchEntity", format!("Policy {arn} does not exist or is not attachable."));
            }
        }
        let (noun, quota) = match principal.kind {
            PrincipalKind::Role => ("Role", self.quotas.policies_per_role),
            PrincipalKind::User => ("User", self.quotas.policies_per_user),
            PrincipalKind::Group => ("Group", self.quotas.policies_per_group),
        };
        let mut policies = self.attached.get(&key(principal)).cloned().unwrap_or_default();
        policies.insert(arn.into());
        if policies.len() > quota {
            return refuse(409, "LimitExceeded", format!("Cannot exceed quota for PoliciesPer{noun}: {quota}"));
        }
        self.attached.set(key(principal), self.now, Some(policies));
        Ok(())
    }

    pub fn detach_policy(&mut self, principal: &Principal, arn: &str) -> AwsResult<()> {
        self.principal_at(principal, self.now)?;
        // IAM may not yet see an attachment that it has just made.
        for moment in [self.now, self.seen_by_iam()] {
            if !self.attached.at(&key(principal), moment).is_some_and(|policies| policies.contains(arn)) {
                return refuse(404, "NoSuchEntity", format!("Policy {arn} was not found."));
            }
        }
        self.attached.edit(&key(principal), self.now, |policies| policies.retain(|other| other != arn));
        Ok(())
    }

    pub fn attached_policies(&mut self, principal: &Principal) -> AwsResult<Vec<String>> {
        let moment = self.seen_by_iam();
        self.principal_at(principal, moment)?;
        Ok(self.attached.at(&key(principal), moment).into_iter().flatten().cloned().collect())
    }

    pub fn policy_holders(&mut self, arn: &str) -> AwsResult<Vec<Principal>> {
        let moment = self.seen_by_iam();
        self.policy_at(arn, moment)?;
        Ok(self.holders_at(arn, moment))
    }

    /// IAM finds a policy by its ARN in any letter case, and lists it in its own.
    pub fn policy_arn(&self, arn: &str) -> String {
        self.policy_at(arn, self.now).map_or(arn, |policy| &policy.arn).into()
    }

    pub fn is_attached(&self, principal: &Principal, arn: &str) -> bool {
        self.attached.get(&key(principal)).is_some_and(|policies| policies.contains(arn))
    }

    pub(super) fn edit_policy(&mut self, arn: &str, change: impl FnOnce(&mut Policy)) -> AwsResult<()> {
        self.policy_at(arn, self.now)?;
        self.policies.edit(&folded(arn), self.now, change);
        Ok(())
    }

    fn policy_at(&self, arn: &str, moment: Millis) -> AwsResult<&Policy> {
        let policy = self.policies.at(&folded(arn), moment).filter(|policy| policy.arn.eq_ignore_ascii_case(arn));
        policy.map_or_else(|| refuse(404, "NoSuchEntity", format!("Policy {arn} was not found.")), Ok)
    }

    fn holders_at(&self, arn: &str, moment: Millis) -> Vec<Principal> {
        self.attached.all_at(moment).filter(|(_, all)| all.contains(arn)).map(|(holder, _)| holder.clone()).collect()
    }
}

fn key(principal: &Principal) -> Principal {
    Principal { kind: principal.kind, name: folded(&principal.name) }
}
