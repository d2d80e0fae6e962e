//! The values that pass through the ports.

mod autoscaling;
mod cloudwatch;
mod ec2;
mod ecs;
mod error;
mod iam;
mod kms;
mod lambda;
mod secret_url;

pub use autoscaling::*;
pub use cloudwatch::*;
pub use ec2::*;
pub use ecs::*;
pub use error::*;
pub use iam::*;
pub use kms::*;
pub use lambda::*;
pub use secret_url::*;

/// The number in `v3` or `3`; zero for `$LATEST`.
pub fn version_number(version: &str) -> u64 {
    version.trim_start_matches('v').parse().unwrap_or(0)
}
