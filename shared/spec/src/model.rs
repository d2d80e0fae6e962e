//! A spec after reading: variables substituted, defaults filled in, every reference known to resolve.
//!
//! These types are stored as JSON with every run, so their serde form may only grow.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Address, Document, Section};

pub type Tags = BTreeMap<String, String>;
pub type Seconds = u32;

/// A named set of resources. Maps are keyed by the user's keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Spec {
    pub name: String,
    pub tags: Tags,
    pub options: Options,
    pub policies: BTreeMap<String, Policy>,
    pub roles: BTreeMap<String, Role>,
    pub instance_profiles: BTreeMap<String, InstanceProfile>,
    pub instances: BTreeMap<String, Instances>,
    pub functions: BTreeMap<String, Function>,
    pub attachments: BTreeMap<String, Attachment>,
    pub associations: BTreeMap<String, Association>,
    pub bucket_grants: BTreeMap<String, BucketGrant>,
}

impl Spec {
    /// Every policy, role and instance profile.
    pub fn entities(&self) -> impl Iterator<Item = (Address, &Entity)> {
        let policies = self.policies.iter().map(|(key, policy)| (Section::Policies.at(key), &policy.entity));
        let roles = self.roles.iter().map(|(key, role)| (Section::Roles.at(key), &role.entity));
        let profiles = self.instance_profiles.iter().map(|(key, it)| (Section::InstanceProfiles.at(key), &it.entity));
        policies.chain(roles).chain(profiles)
    }

    /// Every reference outside documents, with the entry that makes it.
    pub(crate) fn references(&self) -> impl Iterator<Item = (Address, &Reference)> {
        fn of<T>(
            section: Section,
            entries: &BTreeMap<String, T>,
            made: fn(&T) -> &[Reference],
        ) -> impl Iterator<Item = (Address, &Reference)> {
            entries.iter().flat_map(move |(key, entry)| made(entry).iter().map(move |to| (section.at(key), to)))
        }
        use std::slice::from_ref;
        of(Section::Roles, &self.roles, |role| &role.policies)
            .chain(of(Section::InstanceProfiles, &self.instance_profiles, |profile| from_ref(&profile.role)))
            .chain(of(Section::Instances, &self.instances, |group| group.instance_profile.as_slice()))
            .chain(of(Section::Functions, &self.functions, |function| from_ref(&function.role)))
            .chain(of(Section::Attachments, &self.attachments, |attachment| &attachment.policies))
            .chain(of(Section::Associations, &self.associations, |it| from_ref(&it.instance_profile)))
            .chain(of(Section::BucketGrants, &self.bucket_grants, |grant| from_ref(&grant.role)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    pub deadline: Seconds,
    pub settle: Seconds,
    /// `None` is `auto`: the function's timeout.
    pub drain: Option<Seconds>,
    pub retire: Retire,
    pub allow_gap: bool,
    pub on_drift: OnDrift,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            deadline: 600,
            settle: 8,
            drain: None,
            retire: Retire::Auto,
            allow_gap: false,
            on_drift: OnDrift::Report,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Retire {
    #[default]
    Auto,
    Manual,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OnDrift {
    #[default]
    Report,
    Repair,
    Ignore,
}

/// What roles, policies and profiles have in common.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Entity {
    pub naming: Naming,
    /// Below the installation's path; starts and ends with `/`. `None` is `/`.
    pub path: Option<String>,
    /// Its own tags, without the spec's.
    pub tags: Tags,
    pub lifecycle: Lifecycle,
    /// Only with [`Naming::Fixed`].
    pub adopt: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Naming {
    /// `<deployment>-<key>-<suffix>`, cut to fit.
    #[default]
    Generated,
    /// Leaves room for [`Naming::SUFFIX_LENGTH`] characters.
    Prefix(String),
    Fixed(String),
}

impl Naming {
    pub const SUFFIX_LENGTH: usize = 8;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lifecycle {
    pub retain: bool,
    pub protect: bool,
}

/// A key of this spec, or the ARN of something that exists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reference {
    Key(String),
    Arn(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub entity: Entity,
    pub description: Option<String>,
    pub document: Document,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Role {
    pub entity: Entity,
    /// The `trust` shorthand is already expanded.
    pub trust: Document,
    /// No repeats.
    pub policies: Vec<Reference>,
    pub inline_policies: BTreeMap<String, Document>,
    pub description: Option<String>,
    pub max_session_duration: Option<Seconds>,
    /// An ARN. `None` is the installation's own boundary.
    pub permissions_boundary: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstanceProfile {
    pub entity: Entity,
    pub role: Reference,
}

/// A group of like instances.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Instances {
    pub count: u32,
    pub instance_profile: Option<Reference>,
    /// Absent only with a launch template.
    pub image_id: Option<String>,
    /// Tried in order. Empty only with a launch template.
    pub instance_types: Vec<String>,
    pub subnet_ids: Vec<String>,
    pub security_group_ids: Vec<String>,
    pub key_name: Option<String>,
    /// Plain text.
    pub user_data: Option<String>,
    pub root_volume: Option<RootVolume>,
    pub launch_template: Option<LaunchTemplate>,
    pub metadata_options: MetadataOptions,
    pub wait_for: WaitFor,
    pub tags: Tags,
    pub lifecycle: Lifecycle,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RootVolume {
    /// GiB.
    pub size: Option<u32>,
    #[serde(rename = "type")]
    pub volume_type: Option<String>,
    pub iops: Option<u32>,
    pub throughput: Option<u32>,
    pub encrypted: Option<bool>,
    pub kms_key_id: Option<String>,
    /// `None` is the image's root device; required when `imageId` is not a plain `ami-` id.
    pub device_name: Option<String>,
}

/// Has exactly one of `id` and `name`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LaunchTemplate {
    pub id: Option<String>,
    pub name: Option<String>,
    pub version: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MetadataOptions {
    pub http_tokens: HttpTokens,
    pub hop_limit: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HttpTokens {
    /// IMDSv2 only.
    #[default]
    Required,
    Optional,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitFor {
    #[default]
    Running,
    StatusOk,
}

/// An existing function whose execution role is managed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Function {
    /// A bare name, even when the user gave an ARN.
    pub function_name: String,
    pub role: Reference,
    pub aliases: Vec<String>,
    /// The payload of `check`, as JSON text.
    pub check: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    pub target: Principal,
    pub policies: Vec<Reference>,
}

/// Something that policies attach to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Principal {
    pub kind: PrincipalKind,
    /// A bare name, even when the user gave an ARN.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PrincipalKind {
    Role,
    User,
    Group,
}

impl PrincipalKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Role => "role",
            Self::User => "user",
            Self::Group => "group",
        }
    }
}

impl Principal {
    pub fn role(name: impl Into<String>) -> Self {
        Self { kind: PrincipalKind::Role, name: name.into() }
    }
}

impl std::fmt::Display for Principal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind.as_str(), self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Association {
    pub instance_ids: Vec<String>,
    pub instance_profile: Reference,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BucketGrant {
    pub bucket: String,
    pub role: Reference,
    pub actions: Vec<String>,
    /// Empty is the whole bucket.
    pub prefixes: Vec<String>,
}

/// Something wrong with a spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    /// Such as `roles.app.policies[2]`; empty for the whole document.
    pub path: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
}

impl Problem {
    pub fn at(address: &Address, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { path: address.to_string(), message: message.into(), hint: Some(hint.into()), place: None }
    }
}

/// Line and column count from 1; `offset` and `length` are bytes of the decoded text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub line: usize,
    pub column: usize,
    pub offset: usize,
    pub length: usize,
}

/// Where an installation lives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub id: String,
    pub region: String,
    pub partition: String,
}
