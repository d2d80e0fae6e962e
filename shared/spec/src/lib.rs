//! The spec: reading, checking and comparing. No AWS, clock or randomness.

mod address;
mod arn;
mod canonical;
mod document;
mod guardrails;
pub mod limits;
mod model;
mod problem;

pub use address::*;
pub use arn::{Arn, name_in_arn, wildcard_match};
pub use document::{Document, PolicyDocument};
pub use guardrails::{GuardList, Guardrails};
pub use model::*;
