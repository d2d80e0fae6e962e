//! Turns roles that exist, in Terraform's state or in an account, into a spec. It reads and writes nothing itself.
//!
//! A reader fills a [`Found`], and [`Import::of`] makes the files from that.

mod boundary;
mod found;
mod import;
mod keys;
mod mode;
mod parameters;
mod refusal;
mod spec_text;
pub mod terraform;
mod trust;

pub use boundary::Loss;
pub use found::{Attachment, Entity, Found, Policy, Profile, Role, Skipped};
pub use import::Import;
pub use mode::Mode;
pub use refusal::Refusal;
pub use spec_text::SPEC_FILE;
