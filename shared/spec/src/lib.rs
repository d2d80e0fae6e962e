//! The spec: reading, checking and comparing. No AWS, clock or randomness.
//!
//! Bytes become text (`text`), text a tree that remembers its lines (`tree`), and the tree a [`Spec`] (`read`).

mod address;
mod arn;
mod canonical;
mod document;
mod form;
mod guardrails;
pub mod limits;
mod model;
mod problem;
mod read;
mod text;
mod tree;
mod write;

pub use address::*;
pub use arn::{Arn, name_in_arn, wildcard_match};
pub use document::{Document, PolicyDocument};
pub use form::schema;
pub use guardrails::{GuardList, Guardrails};
pub use model::*;
pub use problem::{is_unprintable, shortened};
pub use read::{Context, check_name, parse, parse_value};
pub use text::decode;

/// What `settle init` writes.
pub const STARTER: &str = include_str!("starter.yaml");
