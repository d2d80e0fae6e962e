//! Reads roles from IAM with the caller's own credentials, together with their policies and profiles.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_iam::{
    Client,
    config::{Builder, retry::RetryConfig},
    error::{DisplayErrorContext, ProvideErrorMetadata},
    types::Tag,
};
use settle_core::Kind;
use settle_import::{Entity, Found, Policy, Profile, Role};
use settle_spec::{PolicyDocument, name_in_arn};

use crate::{args::Target, failure::Failure};

/// IAM throttles a burst of reads.
const ATTEMPTS: u32 = 8;

struct Reader<'a> {
    iam: Client,
    deployment: &'a str,
    found: Found,
}

/// Each of `roles` is a name or an ARN.
pub async fn read(roles: &[String], deployment: &str, target: &Target) -> Result<Found, Failure> {
    let config = settle_client::load_aws_config(&target.into()).await?;
    let config = Builder::from(&config).retry_config(RetryConfig::standard().with_max_attempts(ATTEMPTS));
    let mut reader = Reader { iam: Client::from_conf(config.build()), deployment, found: Found::default() };
    for role in roles {
        if reader.found.role(name_in_arn(role)).is_none() {
            reader.add_role(role).await?;
        }
    }
    let policies: BTreeSet<_> = reader.found.roles.iter().flat_map(|role| role.policies.clone()).collect();
    for arn in policies {
        reader.add_policy(&arn).await?;
    }
    Ok(reader.found)
}

impl Reader<'_> {
    async fn add_role(&mut self, name_or_arn: &str) -> Result<(), Failure> {
        let (iam, name) = (&self.iam, name_in_arn(name_or_arn));
        let role = iam.get_role().role_name(name).send().await.or_fail(name)?.role.ok_or_else(|| unreadable(name))?;
        if name != name_or_arn && !role.arn.eq_ignore_ascii_case(name_or_arn) {
            let fault = Kind::Invalid.fault(format!("these credentials find {}, and not {name_or_arn}", role.arn));
            return Err(Failure::refused(
                fault.hint("check the account and the path, or name a profile with --profile"),
            ));
        }
        let entity = self.entity(&role.arn, role.tags());
        if let Some(reason) = entity.obstacle() {
            self.found.note_skipped(&role.arn, reason);
            return Ok(());
        }
        let attached = iam
            .list_attached_role_policies()
            .role_name(name)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fail(name)?;
        let mut inline_policies = BTreeMap::new();
        for policy in iam
            .list_role_policies()
            .role_name(name)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fail(name)?
        {
            let text =
                iam.get_role_policy().role_name(name).policy_name(&policy).send().await.or_fail(name)?.policy_document;
            inline_policies.insert(policy, document(Some(&text), name)?);
        }
        let profiles = iam
            .list_instance_profiles_for_role()
            .role_name(name)
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fail(name)?;
        for listed in profiles {
            // A list leaves the tags out.
            let profile = iam
                .get_instance_profile()
                .instance_profile_name(&listed.instance_profile_name)
                .send()
                .await
                .or_fail(&listed.arn)?;
            let entity = self.entity(&listed.arn, profile.instance_profile().map_or(&[], |it| it.tags()));
            match entity.obstacle() {
                Some(reason) => self.found.note_skipped(&listed.arn, reason),
                None => self.found.profiles.push(Profile { entity, role: name.into() }),
            }
        }
        self.found.roles.push(Role {
            entity,
            trust: document(role.assume_role_policy_document(), name)?,
            description: role.description.unwrap_or_default(),
            max_session_duration: role.max_session_duration.map(i32::unsigned_abs),
            boundary: role.permissions_boundary.and_then(|boundary| boundary.permissions_boundary_arn),
            policies: attached.into_iter().filter_map(|policy| policy.policy_arn).collect(),
            inline_policies,
        });
        Ok(())
    }

    /// A policy is imported only if nothing else uses it. Otherwise the roles name it by its ARN.
    async fn add_policy(&mut self, arn: &str) -> Result<(), Failure> {
        let policy =
            self.iam.get_policy().policy_arn(arn).send().await.or_fail(arn)?.policy.ok_or_else(|| unreadable(arn))?;
        let version = self.iam.get_policy_version().policy_arn(arn).set_version_id(policy.default_version_id.clone());
        let version = version.send().await.or_fail(arn)?.policy_version;
        let document = document(version.as_ref().and_then(|version| version.document()), arn)?;
        if arn.contains(":iam::aws:") {
            self.found.other_policies.insert(arn.into(), document);
            return Ok(());
        }
        let (entity, roles) = (self.entity(arn, policy.tags()), &self.found.roles);
        let holders = roles.iter().filter(|role| role.policies.contains(arn)).count();
        let is_boundary = policy.permissions_boundary_usage_count > Some(0)
            || roles.iter().any(|role| role.boundary.as_deref() == Some(arn));
        let is_shared = is_boundary || policy.attachment_count.unwrap_or_default().unsigned_abs() as usize > holders;
        let obstacle =
            entity.obstacle().or(is_shared.then_some("something else uses it too, so the spec names it by its ARN"));
        self.found.policies.push(Policy { entity, description: policy.description.unwrap_or_default(), document });
        if let Some(reason) = obstacle {
            self.found.skip(arn, reason);
        }
        Ok(())
    }

    fn entity(&self, arn: &str, tags: &[Tag]) -> Entity {
        let name = name_in_arn(arn);
        let short = name.strip_prefix(&format!("{}-", self.deployment)).unwrap_or(name);
        let tags = tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect();
        Entity { address: arn.into(), arn: arn.into(), key_choices: vec![short.into(), name.into()], tags }
    }
}

fn document(encoded: Option<&str>, owner: &str) -> Result<PolicyDocument, Failure> {
    PolicyDocument::from_aws(encoded.unwrap_or_default()).map_err(|_| unreadable(owner))
}

fn unreadable(what: &str) -> Failure {
    Failure::failed(Kind::Internal.fault(format!("cannot make sense of IAM's answer about {what}")))
}

trait OrFail<T> {
    /// `what` is the role, policy or profile that was asked about.
    fn or_fail(self, what: &str) -> Result<T, Failure>;
}

impl<T, E: ProvideErrorMetadata + std::error::Error> OrFail<T> for Result<T, E> {
    fn or_fail(self, what: &str) -> Result<T, Failure> {
        self.map_err(|error| {
            let cause = error.message().map_or_else(|| DisplayErrorContext(&error).to_string(), str::to_owned);
            let message = format!("cannot read {what}: {cause}");
            match error.code() {
                Some("NoSuchEntity") => {
                    Failure::refused(Kind::Invalid.fault(message).hint("check the name and the account"))
                }
                Some("AccessDenied") => {
                    Failure::failed(Kind::Denied.fault(message).hint("the import needs iam:Get* and iam:List*"))
                }
                _ => Failure::failed(Kind::Internal.fault(message)),
            }
        })
    }
}
