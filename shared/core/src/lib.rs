//! The core of `settle`: the front desk, the planner, the steps and the rules for faults.
//!
//! It knows no SDK, clock or randomness. Everything comes through [`ports`], so the same code runs on Lambda and
//! in the seeded simulation. The modules form layers, which `docs/architecture.md` lists.

// A new kind of resource must not compile until every match has decided what to do with it.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

pub mod desk;
pub mod drift;
pub mod engine;
pub mod history;
pub mod ports;
pub mod query;
pub mod reaper;
pub mod stack;

mod access;
mod classify;
mod env;
mod kinds;
mod model;
mod observe;
mod planner;
mod scopes;
mod store;
mod toolkit;

pub use classify::{Class, classify};
pub use env::{Caller, Connector, Env, Installation, Reach};
pub use model::{
    Fault, FaultDetail, Kind, MEMBER_STACK_VERSION, ReadProgress, SETTINGS_POLICY, Time, api, limits, member_role_name,
    protocol,
};
