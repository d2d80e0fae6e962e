//! The core of `settle`: the front desk, the planner, the steps and the rules for faults.
//!
//! It knows no SDK, clock or randomness. Everything comes through [`ports`], so the same code runs on Lambda and
//! in the seeded simulation.

pub mod desk;
pub mod drift;
pub mod engine;
pub mod ports;
pub mod query;
pub mod reaper;
pub mod stack;

mod classify;
mod env;
mod kinds;
mod model;
mod observe;
mod planner;
mod store;
mod toolkit;

pub use classify::{Class, classify};
pub use env::{Env, Installation};
pub use fault::{Fault, FaultDetail, Kind};
pub use model::{api, limits, protocol};
use model::{digest, fault, inventory, op, plan, target, time};
pub use time::Time;
