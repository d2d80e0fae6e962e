//! The Lambda functions: wiring, and translation between AWS's events and the core.
//!
//! The functions share a few [`programs`]. At its start, a program learns from Lambda which function it is, and finds
//! that function's services in the table of `settle_catalog`.

pub mod doors;
pub mod programs;
pub mod services;
pub mod tasks;
pub mod watchers;

mod connector;
#[cfg(test)]
mod fakes;
mod host;
mod logs;
mod runtime;
mod settings;

pub use runtime::serve;
