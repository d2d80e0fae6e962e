//! The core of `settle`: the front desk, the planner, the steps and the rules for faults.
//!
//! It knows no SDK, clock or randomness. Everything comes through [`ports`], so the same code runs on Lambda and
//! in the seeded simulation.

pub mod api;
pub mod desk;
pub mod drift;
pub mod engine;
pub mod limits;
pub mod ports;
pub mod protocol;
pub mod query;
pub mod reaper;
pub mod stack;

mod classify;
mod digest;
mod env;
mod fault;
mod inventory;
mod observe;
mod op;
mod plan;
mod planner;
mod steps;
mod store;
mod target;
mod time;

pub use classify::{Class, classify};
pub use env::{Env, Installation};
pub use fault::{Fault, FaultDetail, Kind};
pub use time::Time;
