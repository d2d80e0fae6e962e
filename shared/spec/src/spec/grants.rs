//! What the sections of grants give to one role.

use serde_json::Value;

use super::Spec;
use crate::{
    address::{Address, Section},
    model::{Account, Reference},
};

impl Spec {
    /// Each grant to the role that has this key and this ARN, as the statements of a resource policy.
    pub fn grants_to(&self, key: &str, arn: &str, account: &Account) -> Vec<(Address, Vec<Value>)> {
        let is_it = |role: &Reference| match role {
            Reference::Key(other) => other == key,
            Reference::Arn(other) => other == arn,
        };
        let mut grants = Vec::new();
        for (key, grant) in self.bucket_grants.iter().filter(|(_, grant)| is_it(&grant.role)) {
            grants.push((Section::BucketGrants.at(key), grant.statements(arn, "", &account.partition)));
        }
        for (key, grant) in self.queue_grants.iter().filter(|(_, grant)| is_it(&grant.role)) {
            grants.push((Section::QueueGrants.at(key), grant.statements(arn, "", account)));
        }
        for (key, grant) in self.topic_grants.iter().filter(|(_, grant)| is_it(&grant.role)) {
            grants.push((Section::TopicGrants.at(key), grant.statements(arn, "", account)));
        }
        for (key, grant) in self.key_grants.iter().filter(|(_, grant)| is_it(&grant.role)) {
            grants.push((Section::KeyGrants.at(key), grant.statements(arn, account)));
        }
        grants
    }
}
