//! The spec: reading, checking and comparing. No AWS, clock or randomness.
//!
//! Bytes become text (`text`), text a tree that remembers its lines (`tree`), and the tree a [`Spec`] (`spec`). Each
//! section has a file in `sections`, which is built from the parts in `form`, `read`, `write` and `guardrails`.

// A new variant must not compile until every match has decided what to do with it.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod address;
mod arn;
mod assertion;
mod canonical;
mod document;
mod finding;
mod form;
mod guardrails;
mod inputs;
pub mod limits;
mod model;
mod options;
mod path;
mod place;
mod problem;
mod read;
mod sections;
mod shorten;
mod source_notes;
mod sources;
mod spec;
mod text;
mod tree;
mod write;

pub use address::{Address, Section};
pub use arn::{Arn, is_account_id, name_in_arn, wildcard_match};
pub use assertion::Assertion;
pub use canonical::texts;
pub use document::{Document, PolicyDocument};
pub use finding::{Finding, FindingCode};
pub use guardrails::{GuardList, Guardrails};
pub use inputs::{Inputs, ReadFile, VarValue, VarValues, parse_var_maps, parse_vars, vars_from_value};
pub use limits::Seconds;
pub use model::{Account, Entity, Lifecycle, Naming, Reference, Tags};
pub use options::{Bake, OnDrift, Options, Retire};
pub use place::Place;
pub use problem::{Problem, escape_unprintable_in_json, is_unprintable};
pub use read::{Context, policy::is_action};
pub use sections::{
    associations::Association,
    attachments::{Attachment, Principal, PrincipalKind},
    auto_scaling_groups::{AutoScalingGroup, group_arn},
    bucket_grants::BucketGrant,
    functions::Function,
    instance_profiles::InstanceProfile,
    instances::{HIDDEN_USER_DATA, HttpTokens, Instances, LaunchTemplate, MetadataOptions, RootVolume, WaitFor},
    key_grants::KeyGrant,
    policies::Policy,
    queue_grants::QueueGrant,
    roles::Role,
    services::{ECS_TASKS, Service},
    topic_grants::TopicGrant,
};
pub use shorten::shortened;
pub use source_notes::SourceNotes;
pub use spec::{
    Spec,
    read::{check_name, parse, parse_value, parse_value_with, parse_with, render},
    schema::schema,
};
pub use text::decode;

/// What `settle init` writes.
pub const STARTER: &str = include_str!("starter.yaml");
