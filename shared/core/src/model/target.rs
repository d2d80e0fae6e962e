//! One spelling for each thing in AWS, for leases, claims and indexes.

use std::fmt;

use serde::{Deserialize, Serialize};
use settle_spec::{Arn, Principal, name_in_arn};

use super::aws::ServiceName;

/// `role/shop-app`. IAM's names are unique whatever their case or path, so neither is part of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target(String);

impl Target {
    fn iam(kind: &str, name_or_arn: &str) -> Self {
        Self(format!("{kind}/{}", name_in_arn(name_or_arn).to_ascii_lowercase()))
    }

    pub fn role(name_or_arn: &str) -> Self {
        Self::iam("role", name_or_arn)
    }

    /// A role of another account, which must not pass for its namesake in this one.
    pub fn role_elsewhere(arn: &str) -> Self {
        Self(arn.to_ascii_lowercase())
    }

    /// IAM is one for all of an account's regions.
    pub fn is_in_iam(&self) -> bool {
        let kind = self.0.split(['/', ':']).next().unwrap_or_default();
        matches!(kind, "role" | "user" | "group" | "policy" | "aws-policy" | "instance-profile" | "arn")
    }

    /// A bucket's name is one for all accounts and regions.
    pub fn is_bucket(&self) -> bool {
        self.0.starts_with("bucket/")
    }

    pub fn is_aws_policy(&self) -> bool {
        self.0.starts_with("aws-policy/")
    }

    pub fn policy(name_or_arn: &str) -> Self {
        let from_aws = Arn::parse(name_or_arn).is_some_and(|arn| arn.account == "aws");
        Self::iam(if from_aws { "aws-policy" } else { "policy" }, name_or_arn)
    }

    pub fn profile(name_or_arn: &str) -> Self {
        Self::iam("instance-profile", name_or_arn)
    }

    pub fn principal(principal: &Principal) -> Self {
        Self::iam(principal.kind.as_str(), &principal.name)
    }

    pub fn function(name: &str) -> Self {
        Self(format!("function/{name}"))
    }

    pub fn instance(id: &str) -> Self {
        Self(format!("instance/{id}"))
    }

    pub fn bucket(name: &str) -> Self {
        Self(format!("bucket/{name}"))
    }

    pub fn queue(name: &str) -> Self {
        Self(format!("queue/{name}"))
    }

    pub fn topic(name: &str) -> Self {
        Self(format!("topic/{name}"))
    }

    pub fn key(id: &str) -> Self {
        Self(format!("key/{id}"))
    }

    pub fn service(service: &ServiceName) -> Self {
        Self(format!("service/{service}"))
    }

    /// `group/` is IAM's.
    pub fn auto_scaling_group(name: &str) -> Self {
        Self(format!("auto-scaling-group/{name}"))
    }

    pub fn launch_template(id: &str) -> Self {
        Self(format!("launch-template/{id}"))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
