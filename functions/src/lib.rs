//! The Lambda functions: wiring, and translation between AWS's events and the core.
//!
//! Each binary names its handler and the services that it calls; the linker drops all the rest.

pub mod doors;
pub mod services;
pub mod tasks;
pub mod watchers;

#[cfg(test)]
mod fakes;
mod host;
mod logs;
mod runtime;
mod settings;

pub use runtime::serve;
