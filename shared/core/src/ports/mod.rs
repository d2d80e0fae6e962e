//! The narrow traits through which the core reaches AWS, and the values that pass through them.
//!
//! An adapter translates and nothing more: it reads all pages of a list, never retries a write to a deployment's
//! resources, and returns every error raw, "not found" included.
//!
//! Each service of those resources has a reader, which is all that a plan needs. A function that is given only the reader
//! cannot write.
//!
//! A method that was added after the first release has a body that fails, so that others' adapters still compile.

mod autoscaling;
mod cloudwatch;
mod ec2;
mod ecs;
mod iam;
mod kms;
mod lambda;
mod messaging;
mod platform;
mod s3;
mod table;

pub use autoscaling::*;
pub use cloudwatch::*;
pub use ec2::*;
pub use ecs::*;
pub use iam::*;
pub use kms::*;
pub use lambda::*;
pub use messaging::*;
pub use platform::*;
pub use s3::*;
pub use table::*;

pub use crate::model::aws::*;
